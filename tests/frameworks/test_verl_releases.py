"""Holds what verl's file says of each release against that release's wheel."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml

from trainmedic.launcher.options.spec import framework_spec

WHEELS = Path(__file__).parents[2] / ".venvs/verl-releases"
VERSIONS = (
    *("0.1", "0.2", "0.2.0.post2", "0.3.0.post0", "0.3.0.post1", "0.4.0", "0.4.1", "0.5.0"),
    *("0.6.0", "0.6.1", "0.7.0", "0.7.1", "0.8.0", "0.9.0", "0.9.1"),
)


@cache
def wheel(version):
    if not list(WHEELS.glob(f"verl-{version}-*.whl")):
        command = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--dest",
            WHEELS,
        ]
        subprocess.run([*command, "--only-binary=:all:", f"verl=={version}"], check=True)
    with ZipFile(next(WHEELS.glob(f"verl-{version}-*.whl"))) as archive:
        names = (name for name in archive.namelist() if name.endswith((".py", ".yaml")))
        return {name: archive.read(name).decode() for name in names}


def has_place(version, place):
    path, _, function = place.partition(":")
    if path not in wheel(version) or not function:
        return path in wheel(version)
    nodes = ast.walk(ast.parse(wheel(version)[path]))
    return any(isinstance(node, ast.FunctionDef) and node.name == function for node in nodes)


@cache
def config_of(version):
    files, folder = wheel(version), "verl/trainer/config"
    composed = files.get(f"{folder}/_generated_ppo_trainer.yaml")
    return yaml.safe_load(composed or files[f"{folder}/ppo_trainer.yaml"])


def has_option(version, option):
    section = config_of(version)
    for key in option.split("."):
        if not isinstance(section, dict) or key not in section:
            return False
        section = section[key]
    return True


@pytest.mark.parametrize(
    "release", framework_spec("verl").releases, ids=lambda item: str(item.version)
)
def test_a_release_is_the_first_to_have_or_lack_its_marks(release):
    def number(version):
        return tuple(int(part) for part in version.split(".") if part.isdecimal())

    earlier = [version for version in VERSIONS if number(version) < release.version]
    later = VERSIONS[len(earlier) :]
    added = [(has_place, mark) for mark in release.added_places]
    added += [(has_option, mark) for mark in release.added_options]
    removed = [(has_place, mark) for mark in release.removed_places]
    removed += [(has_option, mark) for mark in release.removed_options]
    assert added
    for has, mark in added:
        assert [item for item in (*earlier, later[0]) if has(item, mark)] == [later[0]], mark
    for has, mark in removed:
        assert [item for item in (earlier[-1], *later) if has(item, mark)] == [earlier[-1]], mark
