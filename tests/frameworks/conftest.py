"""Real frameworks, each in an environment of its own under .venvs, which is kept."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parents[1] / ".venvs"


@pytest.fixture(scope="session")
def framework_python():
    def build(name):
        """Each line of the requirements is one `pip install`, so torch can go first and alone."""
        wanted = (HERE / "requirements" / f"{name}.txt").read_text()
        folder = ENVIRONMENTS / name
        python, stamp = folder / "bin" / "python", folder / "installed.txt"
        if not (stamp.exists() and stamp.read_text() == wanted):
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            for words in filter(None, (shlex.split(row, True) for row in wanted.splitlines())):
                subprocess.run([python, "-m", "pip", "install", "--quiet", *words], check=True)
            stamp.write_text(wanted)
        return python

    return build
