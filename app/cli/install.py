"""Implements `completion` and `desktop-entry`."""

import re
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import shtab
from platformdirs import user_data_path

from ...resources import FOLDER
from .arguments import build_parser
from .output import ALL_IS_WELL, Output

_ENTRY = """\
[Desktop Entry]
Type=Application
Name=Trainmedic
Comment=Launch, watch, diagnose and fix training runs
Exec="{program}" window %f
Icon=trainmedic
Categories=Development;
"""


def completion(arguments: Namespace, output: Output) -> int:
    script = shtab.complete(build_parser()[0], arguments.shell)
    # Where nothing else matches, bash then completes file names.
    output.verbatim(script.replace("\ncomplete -", "\ncomplete -o default -") + "\n")
    return ALL_IS_WELL


def desktop_entry(arguments: Namespace, output: Output) -> int:
    entry = user_data_path() / "applications/trainmedic.desktop"
    icon = user_data_path() / "icons/hicolor/scalable/apps/trainmedic.svg"
    for path in (entry, icon):
        path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(FOLDER / "icons/trainmedic.svg", icon)
    program = re.sub(r'(["`$\\])', r"\\\\\1", str(Path(sys.argv[0]).absolute())).replace("%", "%%")
    entry.write_text(_ENTRY.format(program=program))
    output.text(f"Wrote {entry} and {icon}. Delete them to undo this.")
    return ALL_IS_WELL
