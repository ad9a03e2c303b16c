"""Downloads the files of pinned releases, which tests read and never install."""

import re
import subprocess
import sys
from pathlib import Path

_REQUIREMENTS = Path(__file__).parents[1] / "frameworks/requirements"
_FOLDER = Path(__file__).parents[2] / ".venvs/advice-files"
_TAGS = ("manylinux1", "manylinux2014", "manylinux_2_27", "manylinux_2_28", "manylinux_2_34")
_WITHOUT_WHEEL = {"deepspeed"}


def pins_in(name):
    return re.findall(r"^(\w+)==(\S+)", (_REQUIREMENTS / name).read_text(), re.MULTILINE)


def release_file(package, version):
    """Returns its wheel, or its source archive. It is downloaded once."""
    name = f"{package}-{version}" + (".tar.gz" if package in _WITHOUT_WHEEL else "-*.whl")
    if not any(_FOLDER.glob(name)):
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        if package not in _WITHOUT_WHEEL:
            # Any wheel will do for reading, so the same ones are taken on every machine.
            command += ["--python-version=3.12", *(f"--platform={tag}_x86_64" for tag in _TAGS)]
        subprocess.run([*command, "--dest", _FOLDER, f"{package}=={version}"], check=True)
    return next(_FOLDER.glob(name))
