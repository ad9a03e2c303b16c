"""Tests real Ray on loopback: two runs side by side, and jobs on a head with a dashboard."""

import signal
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import preset
from support.command_line import trainmedic
from support.ray_head import TOKEN, ray_head
from support.shell_runs import ended, eventually, status_of

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.resume import resume_launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.backends.ray.jobs import Jobs, ServerError
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.process_ids import family
from trainmedic.launcher.monitoring.metrics.progress import latest_step
from trainmedic.launcher.runs.record import Run
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.supervision.reattach import reattach
from trainmedic.launcher.supervision.stop import stop
from trainmedic.triage.core.errors import UserError


@pytest.mark.slow
def test_stopping_one_of_two_ray_runs_spares_the_other_and_it_resumes():
    changes = {"steps": "100000", "workers": "1", "save-every": "3"}
    one, other = (start(Launch(preset("demo", changes=changes))) for _ in range(2))
    eventually(lambda: all((latest_step(run) or 0) > 3 for run in (one, other)), 180)
    assert (stop(one).status, family([], one.id)) == ("stopped", set())
    reached = latest_step(other)
    eventually(lambda: latest_step(other) > reached + 2)
    stop(other)
    resumed = start(resume_launch(Run.load(one.folder)))
    assert resumed.start.startswith("Resumes step ")
    eventually(lambda: "Resumed after step" in resumed.log.read_text(), 180)


@pytest.fixture
def head(tmp_path):
    """Returns the address of its dashboard."""
    with ray_head(tmp_path) as (address, _):
        yield address


class Link(socketserver.ThreadingTCPServer):
    """Passes connections on to a port, unless it is down."""

    daemon_threads = True
    is_up = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port = port
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, near, _):
        def pass_on(source, sink):
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)

        if self.is_up:
            with socket.create_connection(("127.0.0.1", self.port)) as far:
                threading.Thread(target=pass_on, args=(near, far), daemon=True).start()
                pass_on(far, near)


COUNTER = (
    "import itertools, time\nfor n in itertools.count(): print('line', n, 'é'); time.sleep(0.05)"
)
JOB = """import os, sys
print(os.environ["GREETING"], open("uploaded.txt").read())
if "tensor_model_parallel_size=1" not in str(sys.argv):
    raise AssertionError("rollout world_size: 1 is not divisible by infer_tp: 2")"""


@pytest.mark.slow
def test_jobs_on_a_cluster(head, tmp_path):
    """This is one test, since a head takes long to start."""
    settings = Settings(
        (sys.executable, "-c", COUNTER),
        str(tmp_path),
        env={"RAY_AUTH_TOKEN": TOKEN},
        ray_address=head,
    )
    with pytest.raises(UserError, match="refuses the token"):
        start(Launch(replace(settings, env={"RAY_AUTH_TOKEN": "wrong"})))

    with Link(int(head.rpartition(":")[2])) as link:
        run = start(Launch(replace(settings, ray_address=f"127.0.0.1:{link.server_address[1]}")))

        def grows():
            size = run.log.stat().st_size
            eventually(lambda: run.log.stat().st_size > size and "line" in run.log.read_text(), 120)

        grows()
        link.is_up = False
        eventually(
            lambda: (
                [item.id for item in diagnose_run(Run.load(run.folder))] == ["cluster-unreachable"]
            )
        )
        link.is_up = True
        grows()
        run.state.trainer.send(signal.SIGKILL)
        grows()
        state = Run.load(run.folder).state
        for process in (state.supervisor, state.trainer):
            process.send(signal.SIGKILL)
        eventually(lambda: status_of(run) == "lost")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RAY_AUTH_TOKEN", TOKEN)
            reattach()
        grows()
        assert stop(run).status == "stopped"
        link.shutdown()
    assert Jobs(head, TOKEN).ask("GET", f"/api/jobs/trainmedic-{run.id}")["status"] == "STOPPED"
    numbers = [
        int(line.split()[1])
        for line in run.log.read_text().splitlines()
        if line.startswith("line ")
    ]
    assert numbers == list(range(len(numbers)))
    assert TOKEN not in (run.folder / "run.json").read_text()

    (tmp_path / "code").mkdir()
    (tmp_path / "code/uploaded.txt").write_text("from here")
    (tmp_path / "code/job.py").write_text(JOB)
    flags = (
        "--json",
        "--wait",
        "--force",
        "--ray",
        head,
        "--runtime-env",
        '{"working_dir": "code", "env_vars": {"GREETING": "hello"}}',
    )
    command = (sys.executable, "job.py", "-m", "verl.trainer.main_ppo", "trainer.n_gpus_per_node=1")
    failed = trainmedic(
        "run", *flags, "--", *command, env={"RAY_AUTH_TOKEN": TOKEN}, cwd=tmp_path
    ).json
    assert (failed["status"], failed["findings"][0]["kind"]) == ("failed", "parallel-divisibility")
    fixed = trainmedic("fix", "--json", "--force", "last", env={"RAY_AUTH_TOKEN": TOKEN}).json
    assert ended(RunStore().find(fixed["id"])).status == "succeeded"
    assert "hello from here" in Path(fixed["log"]).read_text()

    # From the invalid byte on, Ray's own endpoint for the log answers 500.
    printing = (
        r"printf 'bar\rbefore\r\n'; until [ -e go ]; do sleep 0.1; done; printf '\377\n'; "
        "seq 2000; exit 3"
    )
    invalid = start(Launch(replace(settings, command=("bash", "-c", printing))))
    eventually(lambda: b"\nbefore\n" in invalid.log.read_bytes(), 120)
    (tmp_path / "go").touch()
    assert (ended(invalid).status, ended(invalid).exit_code) == ("failed", 3)
    rest = "".join(f"{number}\n" for number in range(1, 2001)).encode()
    log = invalid.log.read_bytes()  # Ray may write a line of its own between the two parts
    assert log.count(b"\nbar\nbefore\n") == 1 and log.endswith(b"\n\xff\n" + rest)
    with pytest.raises(ServerError):
        Jobs(head, TOKEN).ask("GET", f"/api/jobs/trainmedic-{invalid.id}/logs")
