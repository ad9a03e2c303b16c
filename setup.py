"""Lists the packages, since pyproject.toml cannot find them under another top name."""

from setuptools import find_packages, setup

FOLDERS = ("app", "launcher", "resources", "triage")

found = find_packages(include=[pattern for name in FOLDERS for pattern in (name, f"{name}.*")])
setup(
    packages=[f"trainmedic.{name}" for name in found],
    package_dir={f"trainmedic.{name}": name for name in FOLDERS},
)
