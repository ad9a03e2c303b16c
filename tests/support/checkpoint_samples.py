"""Checkpoints that real torch, NumPy and safetensors write, once for all tests."""

import atexit
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent


@cache
def samples():
    """Returns the folder. Tests copy what they want to change."""
    folder = Path(tempfile.mkdtemp(prefix="checkpoints-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    subprocess.run([sys.executable, HERE / "write_checkpoints.py"], cwd=folder, check=True)
    with_numpy_1_names(folder / "rng_state.pth", folder / "rng_numpy_1.pth")
    return folder


def marker():
    """Returns what the dangerous samples would create, if anything ran them."""
    return samples() / "marker"


def copy(name, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(samples() / name, target))


def rewritten(source, target, edit, compression=zipfile.ZIP_STORED):
    """`edit` maps a member's name and data to new data, or to None to drop it."""
    with zipfile.ZipFile(source) as old:
        members = {name: edit(name, old.read(name)) for name in old.namelist()}
    with zipfile.ZipFile(target, "w", compression) as new:
        for name, data in members.items():
            if data is not None:
                new.writestr(name, data)
    return target


def with_numpy_1_names(source, target):
    return rewritten(source, target, lambda _, data: data.replace(b"numpy._core", b"numpy.core"))


def ask_python(program, question, **options):
    """Runs a program that has `question` and prints JSON, so that the tests need no torch."""
    prelude = "import json, sys\nquestion = json.load(sys.stdin)\n"
    command = [sys.executable, "-W", "ignore", "-c", prelude + program]
    return json.loads(
        subprocess.check_output(command, input=json.dumps(question).encode(), **options)
    )
