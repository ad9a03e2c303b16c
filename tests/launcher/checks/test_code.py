"""Tests the checks of a run's Python code. What is called certain is held against Python itself."""

import shlex
import subprocess
import sys

import pytest
from support.checking import preset, write_files

from trainmedic.launcher.checks.code import walk
from trainmedic.launcher.checks.code.problems import code_findings
from trainmedic.launcher.checks.code.scan import Entry
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import Settings

HELPERS = {
    "helpers.py": "def broken(): return typo\ndef sound(): ...\nif __name__ == '__main__': other",
    "time.py": "",
    "psutil/_common.py": "",
    "package/__init__.py": "",
    "package/part.py": "from . import inner\ndef start(): inner.run()",
    "package/inner.py": "def run(): typo",
}
CERTAIN = [
    "typo",
    "def main():\n    with open(__file__):\n        typo.save()\nif __name__ == '__main__':\n    main()",
    "import sys\ndef main():\n    if sys.argv[1:]:\n        sys.exit('usage')\n    typo\nsys.exit(main())",
    "class Model:\n    def __init__(self): typo\nModel()",
    "def f(x: typo): ...",
    "try:\n    typo\nexcept KeyboardInterrupt:\n    pass",
    "from helpers import broken\nbroken()",
    "import helpers as h\nh.broken()",
    "from package.part import start\nstart()",
    "step = 0\ndef main():\n    step = step + 1\nmain()",
    "from helpers import borken",
    "import package.prat",
]
POSSIBLE = [
    "def unused(): typo",
    "import sys\nif sys.argv[1:]:\n    typo",
    "for row in []:\n    typo",
    "def main():\n    if True:\n        return\n    typo\nmain()",
    "import sys\nif not sys.argv[1:]:\n    sys.exit()\ntypo",
    "try:\n    typo\nexcept Exception:\n    pass",
    "import contextlib\nwith contextlib.suppress(NameError):\n    typo",
    "True or typo",
    "[typo for _ in ()]",
    "def rows():\n    typo\n    yield\nrows()",
    "def main(): typo\ndef main(): ...\nmain()",
    "exec('made = 1')\nmade",
    "import builtins\nbuiltins.made = 1\nmade",
]
SOUND = [
    "from time import sleep",
    "from psutil._common import bytes2human",
    "from os.path import *\njoin('a')",
    "from __future__ import annotations\ndef f(x: Later) -> Absent: ...",
    "def f(x: 'Absent'):\n    y: Absent = 1\nf(1)",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import absent\n    typo",
    "try:\n    unicode\nexcept NameError:\n    unicode = str",
    "def fill():\n    global made\n    made = 1\nfill()\nmade",
    "try:\n    import absent\nexcept ImportError:\n    pass",
]


def settings_for(folder, command="python train.py", **more):
    words = (sys.executable if word == "python" else word for word in shlex.split(command))
    return Settings(tuple(words), str(folder), **more)


def findings_of(settings, has_gpu=True):
    return code_findings(resolve(settings, "command"), (), has_gpu=has_gpu)


def summary(settings, has_gpu=True):
    return [(item.id, item.severity) for item in findings_of(settings, has_gpu)]


def certainties(folder, source):
    """Returns whether each problem is certain, and whether the script really fails."""
    write_files(folder, HELPERS | {"train.py": source})
    scan = walk.Walk(Entry(str(folder / "train.py"), (str(folder),), is_script=True)).scan
    absent = [spot for spot in scan.foreign_imports if spot.subject == "absent"]
    ran = subprocess.run([sys.executable, "-B", "train.py"], cwd=folder, capture_output=True)
    spots = (*scan.undefined, *scan.broken_imports, *absent)
    return {spot.is_certain for spot in spots}, ran.returncode != 0


@pytest.mark.parametrize("source", CERTAIN)
def test_what_is_called_certain_really_fails(tmp_path, source):
    found, fails = certainties(tmp_path, source)
    assert (True in found, fails) == (True, True)


@pytest.mark.parametrize("source", POSSIBLE)
def test_code_that_may_never_fail_is_uncertain(tmp_path, source):
    assert certainties(tmp_path, source) == ({False}, False)


@pytest.mark.parametrize("source", SOUND)
def test_sound_code_has_no_problem(tmp_path, source):
    assert certainties(tmp_path, source) == (set(), False)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_a_finding_has_the_file_and_line_and_goes_with_the_edit(tmp_path, start):
    write_files(tmp_path, {"train.py": "import model"})
    (tmp_path / "model.py").write_bytes(start + b"size = 1\r\n\r\nprint(szie)\r\n")
    (error,) = findings_of(settings_for(tmp_path))
    assert (error.id, error.kind, error.severity) == ("undefined-name", "user-code", "error")
    assert (error.evidence.file, error.evidence.line) == (str(tmp_path / "model.py"), 3)
    assert error.evidence.text == "print(szie)"
    (tmp_path / "model.py").write_text("size = 1\nreturn size\n")
    (error,) = findings_of(settings_for(tmp_path))
    assert (error.id, error.severity, error.evidence.line) == ("syntax-error", "error", 2)
    (tmp_path / "model.py").write_text("size = 1\n")
    assert findings_of(settings_for(tmp_path)) == []


def test_nothing_is_executed(tmp_path):
    mark = "open('ran', 'w')\n"
    write_files(tmp_path, {"train.py": mark + "import own, far.sub", "own.py": mark})
    write_files(tmp_path, {"site/far/__init__.py": mark, "site/far/sub.py": ""})
    assert findings_of(settings_for(tmp_path, env={"PYTHONPATH": "site"})) == []
    assert not (tmp_path / "ran").exists()


def test_the_runs_interpreter_judges_the_syntax(tmp_path):
    # This stands for a newer Python: its `compile` takes what ours refuses.
    newer = """
        import builtins
        real = builtins.compile
        builtins.compile = lambda text, name, *a, **k: real("" if "train" in name else text, name, *a, **k)
        """
    write_files(tmp_path, {"train.py": "x = 1 ?? 2", "site/sitecustomize.py": newer})
    assert summary(settings_for(tmp_path)) == [("syntax-error", "error")]
    with_newer = settings_for(tmp_path, env={"PYTHONPATH": str(tmp_path / "site")})
    assert summary(with_newer) == [("unchecked-code", "info")]
    wrapped = settings_for(tmp_path, "uv run python train.py")
    assert summary(wrapped) == [("syntax-error", "warning")]


def test_missing_packages_get_one_fix_that_installs_only_known_names(tmp_path):
    write_files(tmp_path, {"train.py": "import os, einops\nfrom sklearn import svm\nimport einosp"})
    (error,) = findings_of(settings_for(tmp_path))
    assert (error.id, error.kind, error.severity) == ("missing-import", "dependency", "error")
    assert error.title == "The interpreter has no einops, sklearn, einosp"
    assert error.fixes[0].packages == ("einops", "scikit-learn")
    config = resolve(settings_for(tmp_path), "command")
    assert code_findings(config, {"einops", "scikit-learn", "einosp"}, has_gpu=True) == []


@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("import sys\nsys.path.append('elsewhere')\nimport einops", {}),
        ("import os\nos.system('pip install einops')\nimport einops", {}),
        ("def later():\n    import einops", {}),
        ("import einops", {"pre_command": "module load python"}),
        ("import einops", {"trusted": "interpreter"}),
    ],
)
def test_a_package_that_may_still_arrive_is_a_warning(tmp_path, source, more):
    write_files(tmp_path, {"train.py": source})
    assert summary(settings_for(tmp_path, **more)) == [("missing-import", "warning")]


def test_a_script_in_a_subfolder_is_offered_the_projects_folder(tmp_path):
    write_files(tmp_path, {"scripts/train.py": "import mine.model", "mine/model.py": ""})
    settings = settings_for(tmp_path, "python scripts/train.py")
    (error,) = findings_of(settings)
    assert (error.severity, error.fixes[0].safety) == ("error", "safe")
    assert findings_of(applied(settings, error.fixes[0])) == []
    assert findings_of(settings_for(tmp_path, "python -m scripts.train")) == []
    assert findings_of(settings_for(tmp_path, "env PYTHONPATH=. python scripts/train.py")) == []
    behind_env = settings_for(tmp_path, "env A=B python scripts/train.py")
    assert summary(behind_env) == [("missing-import", "error")]


def test_a_module_that_is_started_must_exist(tmp_path):
    write_files(tmp_path, {"mine/__init__.py": "", "mine/__main__.py": "typo"})
    assert summary(settings_for(tmp_path, "python -m mien")) == [("missing-import", "error")]
    assert summary(settings_for(tmp_path, "python -m mine.trian")) == [("broken-import", "error")]
    assert summary(settings_for(tmp_path, "python -m mine")) == [("undefined-name", "error")]


def test_a_line_that_needs_a_gpu_is_an_error_only_without_one(tmp_path):
    source = "import torch\nif torch.cuda.is_available():\n    torch.ones(1).cuda()\n"
    write_files(tmp_path, {"train.py": source, "always.py": source + "torch.ones(1).to('cuda:0')"})
    assert findings_of(settings_for(tmp_path), has_gpu=False) == []
    always = settings_for(tmp_path, "python always.py")
    (error,) = findings_of(always, has_gpu=False)
    assert (error.id, error.kind, error.evidence.line) == ("no-gpu", "resources", 4)
    assert findings_of(always) == []


def test_limits_are_stated(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "MOST_FILES", 2)
    files = {"train.py": "import a, b", "a.py": "", "b.py": "typo", "big.py": "#" * (1 << 20)}
    write_files(tmp_path, files | {"deep.py": "x = " + "1 + " * 2000 + "1"})
    for script in ("train.py", "big.py", "deep.py"):
        assert summary(settings_for(tmp_path, f"python {script}")) == [("unchecked-code", "info")]


def test_rllibs_environment_class_is_checked(tmp_path):
    write_files(tmp_path, {"maze.py": "class Maze:\n    def __init__(self): ..."})
    for name, expected in (("Maze", []), ("Mase", [("broken-import", "error")]), ("Maze-v0", [])):
        assert (
            summary(preset("rllib", None, {"env": f"maze:{name}"}, folder=str(tmp_path)))
            == expected
        )
