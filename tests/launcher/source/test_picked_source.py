"""Tests a paste from another machine, with a picked project or environment."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support.command_line import trainmedic
from support.crashing import changes, printed_by, write_program
from support.shell_runs import ended

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.launcher.diagnosis.picked import pick
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.errors import UserError
from trainmedic.triage.reading.files import read_text

LIBRARY = """\
def split(rows, parts):
    # Every part must be as long as the others.
    assert rows % parts == 0
"""
PROGRAM = "from splitter.core import split\nsplit(args.batch, args.micro)\n"


class Machine:
    """Is a project and an environment with one package, and the traceback that they give."""

    def __init__(self, folder):
        self.project, self.python = folder / "project", str(folder / "env/bin/python")
        venv.create(folder / "env", symlinks=True)
        (self.packages,) = folder.glob("env/lib/python3*/site-packages")
        (self.packages / "splitter").mkdir()
        (self.packages / "splitter/__init__.py").write_text("open('was-imported', 'w').close()")
        (self.packages / "splitter/core.py").write_text(LIBRARY)
        write_program(self.project, PROGRAM)
        self.command = (self.python, "train.py", "--batch", "30")
        self.text = printed_by(self.project, *self.command[1:], python=self.python)
        (self.project / "was-imported").unlink()

    def paste(self, packages="/opt/conda/lib/python3.10/site-packages", project="/home/ann/work"):
        return self.text.replace(str(self.packages), packages).replace(str(self.project), project)

    def launch(self, *command):
        return ended(
            start(Launch(Settings(command or self.command, str(self.project)), "last-try"))
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def diagnosed(text, project=None, python=None):
    return diagnose_log(read_text(text), picked=pick(project and str(project), python))


def test_foreign_paths_are_read_in_the_environment_and_nothing_is_imported(machine):
    pastes = [
        machine.paste(),
        machine.paste("/usr/local/lib/python3.12/dist-packages"),
        machine.paste("/workspace/splitter-main"),
        machine.paste("C:/Users/Ann/env/Lib/site-packages", "D:/work").replace("/", "\\"),
    ]
    for text in pastes:
        cause = diagnosed(text, machine.project, machine.python).findings[0]
        assert cause.raising_source.path == str(machine.packages / "splitter/core.py")
        assert cause.raising_source.comment == "Every part must be as long as the others."
    assert not (machine.project / "was-imported").exists()


def test_only_what_was_picked_is_read(machine, tmp_path, monkeypatch):
    monkeypatch.chdir(machine.project)
    assert diagnosed(machine.text).findings[0].raising_source is None

    cause = diagnosed(machine.text, machine.project).findings[0]
    assert cause.raising_source is None
    assert "is not in the project or environment that you picked" in cause.explanation

    (tmp_path / "private.py").write_text("assert False\nPASSWORD = 'x'\n")
    (machine.project / "link.py").symlink_to(tmp_path / "private.py")
    ways = ("../private.py", "link.py", "splitter/../../../../../private.py")
    for path in (tmp_path / "private.py", *ways, *(machine.packages / way for way in ways)):
        text = f'  File "{path}", line 1, in <module>\n    assert False\nAssertionError\n'
        report = diagnosed(text, machine.project, machine.python)
        assert report.findings[0].raising_source is None


def test_fixes_apply_to_the_projects_last_settings_and_work(machine):
    run = machine.launch()
    result = trainmedic(
        "diagnose", "--project", machine.project, "-", stdin=machine.paste().encode()
    )
    assert "`rows` is the option `batch`." in " ".join(result.out.split())
    assert f"The fixes apply to the settings of {run.name}" in result.out

    report = diagnosed(machine.paste(), machine.project)
    cause = report.findings[0]
    assert changes(cause)[0] == {"batch": "28"}
    fixed = applied(report.settings, cause.fixes[0])
    assert fixed.command == cause.fixes[0].command == (*machine.command[:-1], "28")
    subprocess.run(fixed.command, cwd=fixed.folder, check=True)


def test_a_script_that_ran_as_it_is_gets_a_patch(machine):
    (machine.project / "run.sh").write_text(" ".join(machine.command) + "\n")
    machine.launch("bash", "run.sh")
    fix = diagnosed(machine.paste(), machine.project).findings[0].fixes[0]
    assert f"+{machine.python} train.py --batch 28" in fix.patch


def test_settings_that_do_not_fail_get_no_fix(machine):
    machine.launch(machine.python, "train.py", "--batch", "32")
    cause = diagnosed(machine.paste(), machine.project).findings[0]
    assert "These settings would get past that" in cause.explanation
    assert changes(cause) == []


def test_a_project_without_a_run_says_so(machine):
    report = diagnosed(machine.paste(), machine.project, machine.python)
    assert report.settings is None
    assert report.findings[-1].id == "no-project-settings"
    assert f"no run in `{machine.project}`" in report.findings[-1].explanation


def test_another_frameworks_log_keeps_its_own_command(machine):
    machine.launch()
    text = (Path(__file__).parents[2] / "app/window/verl_failure.log").read_text()
    report = diagnosed(text, machine.project)
    assert "verl.trainer.main_ppo" in report.settings.command
    assert "but the log is from verl" in report.findings[-1].explanation


@pytest.mark.parametrize(
    ("project", "python", "complaint"),
    [
        ("/no/such/folder", None, "does not exist"),
        ("", None, "does not exist"),
        ("a\0b", None, "does not exist"),
        (sys.executable, None, "is a file"),
        (None, "/no/such/python", "does not exist"),
        (None, "", "is not the path of an interpreter"),
        (None, "true", "does not work as a Python interpreter"),
    ],
)
def test_a_bad_choice_is_refused(project, python, complaint):
    with pytest.raises(UserError, match=complaint):
        pick(project, python)
