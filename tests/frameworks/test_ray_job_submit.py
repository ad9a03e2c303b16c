"""Runs `ray job submit` against a real head: imported, typed, and inside a script as it is."""

import http.server
import sys
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.checking import write_files
from support.command_line import trainmedic
from support.ray_head import RAY, TOKEN, ray_head

from trainmedic.launcher.backends.ray.jobs import Jobs

OUT_OF_MEMORY = """
import os, tool, single
print("found", os.environ["JUDGE"], sorted(os.listdir()), os.listdir("verl/models"))
raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
"""
SCRIPT = """
{ray} job submit --no-wait --address {address} --runtime-env code/env.yaml --working-dir code \\
    --entrypoint-num-cpus 0.5 -- {python} {program}
echo submitted
"""
RUNTIME_ENV = """
excludes: [/models/, "*.yaml"]
py_modules: [libraries/tool, libraries/single.py]
env_vars: {JUDGE: strict}
"""


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with ray_head(tmp_path_factory.mktemp("head")) as found:
        yield found


@pytest.fixture
def run(head, tmp_path):
    """Returns a function that runs to the end in a project, and gives the run's JSON."""
    address, variables = head
    files = {
        "code/job.py": OUT_OF_MEMORY,
        "code/env.yaml": RUNTIME_ENV,
        "code/.gitignore": ".env\n",
        "go.sh": SCRIPT.format(ray=RAY, address=address, python=sys.executable, program="job.py"),
    }
    empty = (
        "code/.env code/models/a code/verl/models/b libraries/tool/__init__.py libraries/single.py"
    )
    write_files(tmp_path, files | dict.fromkeys(empty.split(), ""))
    env = variables | {"RAY_ADDRESS": None, "no_proxy": "127.0.0.1"}
    return lambda *words: trainmedic("run", "--json", "--wait", *words, env=env, cwd=tmp_path).json


def test_an_imported_job_fails_as_it_does_on_the_cluster(run, head):
    result = run("--script", "go.sh")
    assert (result["status"], result["findings"][0]["kind"]) == ("failed", "gpu-memory")
    assert "found strict ['.gitignore', 'job.py', 'verl'] ['b']" in Path(result["log"]).read_text()
    job = Jobs(head[0], TOKEN).ask("GET", f"/api/jobs/trainmedic-{result['id']}")
    assert job["status"] == "FAILED"


def test_a_typed_job_is_a_cluster_run(run, head):
    result = run("--", "ray", "job", "submit", "--no-wait", f"--address={head[0]}", "--", "false")
    assert (result["status"], result["ray_address"]) == ("failed", head[0])


def test_a_script_that_is_run_as_it_is_reaches_its_cluster_and_is_handed_off(run, head, tmp_path):
    (tmp_path / "code/env.yaml").write_text("env_vars: {JUDGE: strict}")
    result = run("--", "bash", "go.sh")
    finding = result["findings"][0]
    assert (result["status"], finding["id"]) == ("lost", "handed-off")
    job_id = finding["title"].rpartition(" ")[2]
    assert Jobs(head[0], TOKEN).ask("GET", f"/api/jobs/{job_id}")["entrypoint"].endswith("job.py")


def test_a_script_that_follows_its_job_to_a_good_end_has_succeeded(run, head, tmp_path):
    submit = f"{RAY} job submit --address {head[0]} --no-wait --submission-id mine -- true"
    (tmp_path / "go.sh").write_text(f"{submit}\n{RAY} job logs --address {head[0]} --follow mine")
    assert run("--", "bash", "go.sh")["status"] == "succeeded"


def test_a_program_that_asks_for_auto_joins_the_running_cluster(run, head, tmp_path):
    (tmp_path / "a.py").write_text("import ray\nprint(ray.init(address='auto').dashboard_url)")
    result = run("--", sys.executable, "a.py")
    assert head[0].removeprefix("http://") in Path(result["log"]).read_text().splitlines()


@contextmanager
def failing_at(address, is_failing):
    """Yields the address of a proxy for the dashboard, which answers some requests with 500."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            request = urllib.request.Request(address + self.path, body, dict(self.headers))
            status, data = 500, b"It broke"
            if not is_failing(self.command, self.path):
                try:
                    answer = opener.open(request)
                except urllib.error.HTTPError as error:
                    answer = error
                with answer:
                    status, data = answer.status, answer.read()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_job_ends_truly_where_no_endpoint_gives_its_log(run, head):
    with failing_at(head[0], lambda _, path: "logs" in path) as address:
        result = run("--ray", address, "--", "bash", "-c", "echo last words; exit 3")
    assert (result["status"], result["exit_code"]) == ("failed", 3)
    assert "last words" in Path(result["log"]).read_text().splitlines()


def test_a_job_that_the_cluster_never_takes_fails(run, head):
    with failing_at(head[0], lambda method, _: method == "POST") as address:
        result = run("--ray", address, "--", "true")
    assert (result["status"], "It broke" in Path(result["log"]).read_text()) == ("failed", True)
