"""Imports a script's text, and has real bash say what it would pass to `torchrun`."""

import os
import subprocess

from trainmedic.launcher.scripts import importer
from trainmedic.launcher.settings.script_inputs import ScriptInputs

RECORDER = """#!/bin/sh\nprintf '%s\\0' "$@" END >> "$SEEN"\n"""


def import_text(text, folder=".", **inputs):
    return importer.import_text(text, ScriptInputs(str(folder), **inputs))


def bash_passes(text, folder, *arguments, env=None):
    """Returns the arguments of each call of `torchrun`."""
    programs = folder / "programs"
    programs.mkdir(exist_ok=True)
    (programs / "torchrun").write_text(RECORDER)
    (programs / "torchrun").chmod(0o755)
    (seen := programs / "seen").write_text("")
    path = f"{programs}:{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-c", text, "bash", *arguments],
        cwd=folder,
        env={**os.environ, **(env or {}), "PATH": path, "SEEN": str(seen)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return [call.split("\0")[:-1] for call in seen.read_text().split("END\0")[:-1]]
