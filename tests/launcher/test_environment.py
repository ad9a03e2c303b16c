import json
import os
import subprocess
import sys
import venv

import pytest
from support.checking import write_files
from support.shell_runs import ended, start_script

from trainmedic.launcher.host.environment import activated, additions, require_startable
from trainmedic.launcher.host.interpreters import find_interpreters
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.variables import ALLOW_GLOBALS
from trainmedic.triage.core.errors import UserError

DEFAULTS = {
    "PYTHONUNBUFFERED": "1",
    "HYDRA_FULL_ERROR": "1",
    "RAY_DEDUP_LOGS": "0",
    "RAY_ADDRESS": "local",
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    "RAY_TMPDIR": "/short",
    "MASTER_PORT": "1234",
}


@pytest.fixture(autouse=True)
def plain_shell(monkeypatch):
    for name in DEFAULTS:
        monkeypatch.delenv(name, raising=False)


def conda_python(prefix, script):
    for folder in ("bin", "conda-meta", "etc/conda/activate.d"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "etc/conda/activate.d/mine.sh").write_text(script)
    (prefix / "bin/python").symlink_to(sys.executable)
    return str(prefix / "bin/python")


def test_a_virtual_environment_replaces_the_active_one(tmp_path, monkeypatch):
    prefix = tmp_path / ".venv"
    venv.create(prefix, symlinks=True)
    monkeypatch.setenv("VIRTUAL_ENV", "/other")
    monkeypatch.setenv("PATH", f"/other/bin:{os.environ['PATH']}")
    env = activated(Settings(("bash",), interpreter=str(prefix / "bin/python")))
    script = "python -c 'import sys; print(sys.prefix)'"
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == f"{prefix}\n"
    assert (env["VIRTUAL_ENV"], env["HOME"]) == (str(prefix), os.environ["HOME"])
    assert "/other/bin" not in env["PATH"]
    assert str(prefix / "bin/python") in [item.path for item in find_interpreters(str(tmp_path))]


def test_conda_scripts_are_sourced_and_the_form_wins(tmp_path):
    python = conda_python(tmp_path, 'echo noise; export CUDA_HOME="$CONDA_PREFIX/cuda" MINE=no')
    env = activated(Settings((python,), env={"MINE": "yes"}))
    assert (env["CUDA_HOME"], env["MINE"]) == (f"{tmp_path}/cuda", "yes")


def test_a_run_keeps_what_conda_scripts_set(tmp_path):
    python = conda_python(tmp_path, "export MASTER_PORT=4242 PYTHONPATH=/mine")
    script = "echo $MASTER_PORT $PYTHONPATH"
    run = start_script(script, tmp_path, interpreter=python, env={ALLOW_GLOBALS: "numpy.dtype"})
    port, search_path = ended(run).log.read_text().split()
    assert port == "4242"
    assert search_path.endswith("allow_list_hook:/mine")


def test_a_run_gets_the_variables_of_conda_env_config_vars(tmp_path, monkeypatch):
    """`state` is as conda 26.7 writes it. The variables of the active environment go."""
    python = conda_python(tmp_path / "new", 'export SEEN="$A"')
    state = {"A": "1", "B": 'x y"z', "C": "***unset***", "D": "$HOME/x", "PATH": "/nowhere"}
    files = {
        "new/conda-meta/state": {"env_vars": state},
        "new/etc/conda/env_vars.d/package.json": {"A": "0", "C": "0", "E": "5"},
        "old/conda-meta/state": {"env_vars": {"OLD": "1"}},
    }
    write_files(tmp_path, {name: json.dumps(content) for name, content in files.items()})
    for name, value in {"CONDA_PREFIX": f"{tmp_path}/old", "OLD": "1", "A": "shell"}.items():
        monkeypatch.setenv(name, value)
    script = 'echo "$A,$B,${C-none},$D,$E,$SEEN,${OLD-none}"'
    run = start_script(script, tmp_path, interpreter=python, env={"E": "form"})
    assert ended(run).log.read_text() == '1,x y"z,none,$HOME/x,form,1,none\n'

    (tmp_path / "new/conda-meta/state").write_text("{")
    with pytest.raises(UserError, match="conda-meta/state does not hold"):
        activated(Settings((python,)))


def test_a_failing_conda_script_is_named(tmp_path):
    with pytest.raises(UserError, match=r"activate\.d failed"):
        activated(Settings((conda_python(tmp_path, "exit 3"),)))


def test_defaults_give_way_to_the_shell_and_the_form(monkeypatch):
    assert additions(Settings(("t",)), "/short", "1234") == DEFAULTS
    monkeypatch.setenv("MASTER_PORT", "9")
    added = additions(Settings(("t",), env={"RAY_DEDUP_LOGS": "1"}), "/short", "1234")
    assert DEFAULTS.keys() - added.keys() == {"MASTER_PORT", "RAY_DEDUP_LOGS"}


def test_a_chosen_cluster_keeps_rays_usual_folder():
    added = additions(Settings(("t",), env={"RAY_ADDRESS": "auto"}), "/short", "1234")
    assert DEFAULTS.keys() - added.keys() == {"RAY_ADDRESS", "RAY_TMPDIR"}


@pytest.mark.parametrize(("gpus", "visible"), [((2, 0), "2,0"), ((), ""), (None, None)])
def test_chosen_gpus_become_visible_devices(gpus, visible):
    assert additions(Settings(("t",), gpus=gpus), "", "").get("CUDA_VISIBLE_DEVICES") == visible


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(()), "no command"),
        (Settings(("true", "a\0")), "NUL"),
        (Settings(("true",), "/no/such"), "folder /no/such does not exist"),
        (Settings(("no-such-program",)), "not on the PATH"),
        (Settings(("true",), interpreter="/no/python"), "interpreter /no/python does not exist"),
        (Settings((__file__,)), "not an executable file"),
    ],
)
def test_what_cannot_start_says_why(settings, message):
    with pytest.raises(UserError, match=message):
        require_startable(settings)
