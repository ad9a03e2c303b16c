"""Runs small programs until they fail, with the real recorder, and explains their tracebacks."""

import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace

from trainmedic.launcher.backends.value_recording import with_recorder
from trainmedic.launcher.diagnosis.crash_values import recorded_crashes, with_crash_values
from trainmedic.launcher.diagnosis.inferred import with_inferred_fixes
from trainmedic.launcher.diagnosis.source import SourceContext, SourceFiles, with_raising_source
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

PARSER = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=32)
parser.add_argument("--micro", type=int, default=4)
parser.add_argument("--repeats", type=int, default=1)
parser.add_argument("--schedule", default="linear")
parser.add_argument("--vocabulary")
parser.add_argument("--config")
args = parser.parse_args()
"""


def write_program(folder, code, name="train.py"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(PARSER + textwrap.dedent(code).lstrip("\n"))


def printed_by(folder, *words, python=sys.executable, env=None):
    """Returns the traceback of a program that must fail."""
    done = subprocess.run(
        [python, *words], cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode, done.stdout
    return done.stderr


def explained(folder, code, options="", *, recorded=False, edit=None):
    """Returns the cause of the program's failure. `edit` changes its text after the run."""
    write_program(folder, code)
    words = ("train.py", *options.split())
    env = with_recorder(os.environ, folder) if recorded else None
    text = printed_by(folder, *words, env=env)
    if edit:
        (folder / "train.py").write_text(edit((folder / "train.py").read_text()))
    (folder / "output.log").write_text(text)
    log, config = Log(read_text(text)), resolve(Settings((sys.executable, *words), str(folder)))
    crashes = recorded_crashes(SimpleNamespace(folder=folder, log=folder / "output.log"))
    findings = with_crash_values(diagnose([log], known_options(config)), log, crashes)
    context = SourceContext(SourceFiles.of_run(config), config)
    findings = with_raising_source(findings, [log], context)
    return with_inferred_fixes(findings, [log], config, context)[0]


def changes(finding):
    return [fix.changes for fix in finding.fixes if fix.safety != "manual"]
