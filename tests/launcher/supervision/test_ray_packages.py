"""Holds a cluster upload against the one that Ray's own client makes."""

import io
import zipfile

import pytest
from ray.dashboard.modules.dashboard_sdk import SubmissionClient
from ray.runtime_env import RuntimeEnv
from support.checking import write_files

from trainmedic.launcher.backends.ray.packages import for_the_cluster
from trainmedic.triage.core.errors import UserError

FILES = """train.py .env keep.log a.log models/big.bin verl/models/llama.py verl/a.pt wandb/run/a
.git/config venv/bin/python verl/__pycache__/a.pyc data/rows.jsonl data/keep.jsonl docs/a/b/c.md
docs/a.txt sub/local.txt sub/deep/local.txt sub/deep/top.txt top.txt 名前.py""".split()  # noqa: SIM905


@pytest.fixture
def project(tmp_path, monkeypatch):
    ignores = {
        ".gitignore": "# secrets\r\n.env\r\n*.log\r\n!keep.log\r\nwandb/\r\ndata/\r\n!data/keep.jsonl",
        ".rayignore": "docs/**/*.md\n",
        "sub/.gitignore": "/local.txt\ntop.txt\n",
        "requirements.txt": "# tools\nnumpy>=1\n\nrich\n",
        "conda.yaml": "dependencies: [pip, {pip: [rich]}]\n",
    }
    write_files(tmp_path / "code", {name: name for name in FILES})
    for name, text in ignores.items():
        (tmp_path / "code" / name).write_text(text, newline="")
    write_files(tmp_path, {"shared/tool.py": "", "shared/b.log": "", "one.py": ""})
    (tmp_path / "code/linked").symlink_to(tmp_path / "shared")
    (tmp_path / "code/broken").symlink_to(tmp_path / "absent")
    (tmp_path / "code/empty").mkdir()
    monkeypatch.chdir(tmp_path / "code")
    return tmp_path / "code"


def contents(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def ours(runtime_env, folder):
    uploads = []

    def upload(package):
        uploads.append(contents(package.packed()[1]))
        return "gcs://a.zip"

    return uploads, for_the_cluster(runtime_env, str(folder), upload)


class Recorder(SubmissionClient):
    """Is Ray's client, up to the request that it sends."""

    def __init__(self):
        self.uploads = []

    def _package_exists(self, _uri):
        return False

    def _do_request(self, _method, _endpoint, data):
        self.uploads.append(contents(data))
        return type("Answer", (), {"status_code": 200})


def rays(runtime_env):
    client, runtime_env = Recorder(), dict(runtime_env)
    client._upload_working_dir_if_needed(runtime_env)
    client._upload_py_modules_if_needed(runtime_env)
    return client.uploads


@pytest.mark.parametrize("variables", [{}, {"RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1"}])
@pytest.mark.parametrize("excludes", [[], ["/models/", "*.pt"], ["models", "sub/*", "!sub/deep"]])
def test_an_upload_is_the_one_that_ray_makes(project, excludes, variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with zipfile.ZipFile(project.parent / "tool-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool.py", "")
    modules = ["verl", "sub", "linked", "../tool-1-py3-none-any.whl"]
    runtime_env = {"working_dir": "./", "excludes": excludes, "py_modules": modules}
    uploads = ours(runtime_env, project)[0]
    assert uploads == rays(runtime_env)
    assert (".env" in uploads[0], "linked/tool.py" in uploads[0]) == (bool(variables), True)


@pytest.mark.parametrize(
    "runtime_env",
    [
        {"pip": "requirements.txt"},
        {"pip": {"packages": "requirements.txt", "pip_check": True}},
        {"uv": "requirements.txt"},
        {"conda": "conda.yaml"},
    ],
)
def test_a_file_of_packages_is_read_here_as_ray_reads_it(project, runtime_env, monkeypatch):
    ((key, expected),) = ((key, RuntimeEnv(**runtime_env)[key]) for key in runtime_env)
    monkeypatch.chdir("/")  # the cluster has no such file
    sent = RuntimeEnv(**ours(runtime_env, project)[1])[key]
    sent.pop("uv_pip_install_options", None)  # the default, which Ray spells out for a mapping
    assert sent == expected


def test_a_link_to_a_folder_above_ends_and_a_single_module_can_be_imported(project):
    before = ours({"working_dir": "."}, project)[0]
    (project / "verl/up").symlink_to(project)
    assert ours({"working_dir": "."}, project)[0] == before
    assert ours({"py_modules": ["../one.py"]}, project)[0] == [{"one.py": b""}]


@pytest.mark.parametrize(
    ("runtime_env", "why"),
    [
        ({"working_dir": "absent"}, "neither a folder nor an archive"),
        ({"working_dir": ".."}, "over 100 MiB"),
        ({"py_modules": ["top.txt"]}, "not a folder, a .py file or a wheel"),
        ({"pip": "absent.txt"}, "absent.txt, which is not a file"),
        ({"conda": "absent.yaml"}, "No such file"),
    ],
)
def test_what_cannot_be_uploaded_is_refused(project, runtime_env, why):
    with (project.parent / "weights").open("wb") as file:
        file.truncate(101 << 20)
    with pytest.raises(UserError, match=why):
        ours(runtime_env, project)
