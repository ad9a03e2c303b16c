"""How the recorder of crash values gets into a process, beside other hooks and through Bash."""

import itertools
import os
import re
import shutil
import sys

import pytest
from support.checking import write_files
from support.recording import PYTHON, STEP, run_program, run_unchanged

from trainmedic.launcher.backends.value_recording import with_recorder
from trainmedic.resources import FOLDER

PRINTS_ITS_PATH = "import sys\nprint(sys.path)\n" + STEP + "step(6)"


def test_the_hooks_chain_in_any_order_and_the_users_own_runs_once(tmp_path):
    write_files(
        tmp_path,
        {"own/sitecustomize.py": "print('own')", "overlay/a.pth": "import sys; print('pth')"},
    )
    shutil.copy(FOLDER / "overlay_hook/sitecustomize.py", tmp_path / "overlay")
    hooks = [FOLDER / "values_hook", FOLDER / "allow_list_hook", tmp_path / "overlay"]
    source = (
        "import sys\nprint(sum('Serialization' in str(item) for item in sys.meta_path))"
        + STEP
        + "step(6)"
    )
    for count, order in enumerate(itertools.permutations(hooks), 1):
        path = os.pathsep.join(map(str, [*order, tmp_path / "own"]))
        run = run_program(tmp_path, source, ["env", f"PYTHONPATH={path}", PYTHON, "train.py"])
        assert run.output.startswith("pth\nown\n1\nTraceback"), order
        assert len(run.crashes) == count


@pytest.mark.parametrize(
    ("script", "is_recorded"),
    [
        ("export PYTHONPATH=/mine; PY", True),
        ("unset PYTHONPATH; main() { PY; }; main 2>&1 | cat", True),
        ("export PYTHONPATH=$PYTHONPATH:/mine; PY", True),
        ("PYTHONPATH=/mine:${PYTHONPATH} PY", True),
        ("export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}/mine; PY", True),
        ('[ -z "$PYTHONPATH" ] && echo empty; PY', True),
        ("sh -c 'PYTHONPATH=$PYTHONPATH:/mine PY'", True),
        ('export PYTHONPATH=/mine; echo "$PYTHONPATH"; PY', True),
        (
            'false | true; echo "${PIPESTATUS[@]}"; set -eux; echo a b; echo "$_"; false || echo $?; PY',
            True,
        ),
        ("export PYTHONPATH=/mine; main() { echo $PYTHONPATH/x; PY; }; main", False),
        ("PYTHONPATH=/mine PY", False),
        ("export TRAINMEDIC_RECORD_VALUES=0; PY", False),
    ],
)
def test_a_script_that_sets_pythonpath_keeps_its_own_search_path(tmp_path, script, is_recorded):
    (tmp_path / "run.sh").write_text(re.sub(r"\bPY\b", f"{PYTHON} train.py", script))
    run = run_unchanged(tmp_path, PRINTS_ITS_PATH, ["bash", "run.sh"])
    assert "uneven" in run.output
    assert bool(run.crashes) == is_recorded


def test_the_runs_own_bash_env_is_still_read(tmp_path):
    (tmp_path / "env.sh").write_text("greet() { echo hello; }")
    run = run_program(tmp_path, "", ["bash", "-c", "greet"], {"BASH_ENV": str(tmp_path / "env.sh")})
    assert run.output == "hello\n"
    assert with_recorder({"BASH_ENV": "$HOME/env.sh"}, tmp_path)["BASH_ENV"] == "$HOME/env.sh"


def test_an_isolated_interpreter_records_nothing(tmp_path):
    run = run_unchanged(tmp_path, STEP + "step(6)", [sys.executable, "-I", "train.py"])
    assert (run.status, run.crashes) == (1, ())
