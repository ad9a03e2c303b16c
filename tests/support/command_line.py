"""Runs the installed `trainmedic` executable."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

EXECUTABLE = Path(sys.executable).with_name("trainmedic")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def trainmedic(*arguments, stdin=b"", env=None, cwd=None, timeout=300, through=()):
    """In `env`, None removes a variable. `through` is a command that starts it."""
    variables = {**os.environ, **(env or {})}
    process = subprocess.run(
        [*through, EXECUTABLE, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env={name: value for name, value in variables.items() if value is not None},
        cwd=cwd,
        timeout=timeout,
        check=False,
    )
    return Result(process.returncode, process.stdout.decode(), process.stderr.decode())
