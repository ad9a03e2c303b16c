import configparser
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from support.command_line import EXECUTABLE, trainmedic

CHECKOUT = Path(__file__).parents[3]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())


def test_the_version_is_the_projects():
    assert trainmedic("--version").out == f"trainmedic {PROJECT['project']['version']}\n"


def test_bash_completes_subcommands_and_their_flags():
    ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _shtab_trainmedic; echo "${COMPREPLY[@]}"'
    script = f"{trainmedic('completion', 'bash').out}\n{ask}"
    for words, expected in ((["diag"], "diagnose"), (["run", "--swe"], "--sweep")):
        assert subprocess.check_output(
            ["bash", "-c", script, "-", "trainmedic", *words], text=True
        ).split() == [expected]


def test_the_desktop_entry_starts_this_installation(tmp_path):
    trainmedic("desktop-entry", env={"XDG_DATA_HOME": str(tmp_path)})
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(tmp_path / "applications/trainmedic.desktop")
    assert entry["Desktop Entry"]["Exec"] == f'"{EXECUTABLE}" window %f'
    assert (tmp_path / "icons/hicolor/scalable/apps/trainmedic.svg").is_file()


@pytest.mark.parametrize(
    ("display", "complaint"), [("", "no display to open"), (":4093", "window cannot be opened")]
)
def test_without_a_display_it_points_to_the_subcommands(display, complaint):
    platform = "xcb" if display else ""
    env = {"DISPLAY": display, "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": platform}
    result = trainmedic(env=env)
    assert (result.status, result.out) == (2, "")
    assert complaint in result.err
    assert "trainmedic --help" in result.err


def test_every_folder_of_source_is_a_package_and_so_goes_into_the_wheel():
    tops = ("app", "launcher", "triage")
    folders = {path.parent for top in tops for path in CHECKOUT.glob(f"{top}/**/*.py")}
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []


def test_the_manual_names_every_subcommand_and_flag():
    from trainmedic.app.cli.arguments import build_parser

    manual = (CHECKOUT / "docs/command-line.md").read_text()
    parser, subcommands = build_parser()
    helps = (sub.format_help() for sub in parser._subparsers._group_actions[0].choices.values())
    flags = {
        flag for text in helps for flag in re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", text)
    } - {"--help"}
    assert [word for word in (*subcommands, *flags) if word not in manual] == []
