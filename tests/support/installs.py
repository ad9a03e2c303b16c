"""Builds releases of Trainmedic, and installs them so that a test can replace them at any moment."""

import subprocess
import sys
import sysconfig
from pathlib import Path

FIRST_RELEASE = "1c7488a"
CHECKOUT = Path(__file__).parents[2]
_WORKING_FILES = (
    "git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T -"
)


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, words)], check=True)


def build_wheel(folder, commit=None):
    """Without a commit, it takes the files as they are now."""
    archive = f"git archive {commit}" if commit else _WORKING_FILES
    folder.mkdir(exist_ok=True)
    subprocess.run(f"{archive} | tar -x -C {folder}", shell=True, cwd=CHECKOUT, check=True)
    pip("wheel", "--no-deps", "--wheel-dir", folder / "dist", folder)
    return next((folder / "dist").iterdir())


def unpacked_release(folder, commit=None):
    """Returns a folder with the package in it."""
    pip("install", "--no-deps", "--target", folder / "packages", build_wheel(folder, commit))
    return folder / "packages"


def borrowing_environment(folder):
    """Makes an environment with this one's dependencies, and returns its folder of packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages


class SwitchableInstall:
    """Holds an environment whose Trainmedic can be removed or replaced in an instant."""

    def __init__(self, folder, release):
        self._link = folder / "current"
        (borrowing_environment(folder) / "trainmedic").symlink_to(self._link / "trainmedic")
        self.command = (folder / "bin/python", self._link / "bin/trainmedic")
        self.switch(release)

    def switch(self, release):
        """None leaves it uninstalled."""
        self._link.unlink(missing_ok=True)
        if release:
            self._link.symlink_to(release)
