"""Runs a program with the recorder of crash values, and reads what it recorded."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from trainmedic.launcher.backends.value_recording import VALUES_FOLDER, with_recorder
from trainmedic.launcher.diagnosis.crash_values import crashes_stored_in
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.parsing.crash_matching import values_of
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_file

# The tests that need only the standard library can be run with any supported Python.
PYTHON = os.environ.get("RECORDER_PYTHON", sys.executable)
STEP = """
def step(size):
    assert size % 4 == 0, "uneven"
"""


class Recorded(NamedTuple):
    status: int
    output: str
    folder: Path

    @property
    def files(self):
        return sorted((self.folder / VALUES_FOLDER).iterdir())

    @property
    def crashes(self):
        return crashes_stored_in(self.folder / VALUES_FOLDER)

    @property
    def log(self):
        return Log(read_file(self.folder / "output.log", built_in(), expect_text=False))

    def all_values(self, exception):
        """Returns the variables by name for each exception of that class that the log shows."""
        log, crashes = self.log, self.crashes
        printed = [raised for raised in log.exceptions if raised.type.endswith(exception)]
        assert printed, self.output
        return [by_name(values_of(raised, log, crashes)) for raised in printed]

    def summaries(self, exception):
        return {name: item.summary for name, item in self.all_values(exception)[-1].items()}


def by_name(frames):
    return {variable.name: variable for frame in frames for variable in frame.variables}


def run_program(folder, source, command=None, env=None, *, is_recorded=True):
    """Writes the source to train.py, and runs that unless a command is given."""
    (folder / "train.py").write_text(textwrap.dedent(source))
    variables = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"PYTHONUNBUFFERED": "1", **(env or {})}
    with (folder / "output.log").open("wb") as log:
        process = subprocess.run(
            command or [PYTHON, "train.py"],
            cwd=folder,
            env=with_recorder(variables, folder) if is_recorded else variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=600,
            check=False,
        )
    return Recorded(process.returncode, (folder / "output.log").read_text(), folder)


def run_unchanged(folder, source, command=None, env=None):
    """Runs it with and without the recorder, which must change neither output nor status."""
    plain = run_program(folder, source, command, env, is_recorded=False)
    recorded = run_program(folder, source, command, env)
    assert (recorded.status, recorded.output) == (plain.status, plain.output), (
        f"{plain.status}\n{plain.output}\n{recorded.status}\n{recorded.output}"
    )
    return recorded
