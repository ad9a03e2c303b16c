"""Implements `trainmedic [FILE]`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from ...triage.core.errors import UserError
from .output import CANNOT_DO_THE_JOB, Output

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
_ADVICE = (
    "Qt needs a display that answers and, on Debian or Ubuntu: sudo apt-get install libegl1 libgl1 "
    "libdbus-1-3 libfontconfig1 libglib2.0-0 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 "
    "libxcb-keysyms1 libxcb-shape0. The subcommands need neither: see `trainmedic --help`."
)


def window(arguments: Namespace, output: Output) -> int:
    file = Path(arguments.file) if arguments.file else None
    if file and not os.path.lexists(file):
        raise UserError(f"{file} is neither a file nor a subcommand. See `trainmedic --help`.")
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise UserError(
            "There is no display to open the window on. The subcommands do the same jobs in a "
            "terminal: see `trainmedic --help`."
        )
    try:
        from ..window.application import run_window
    except ImportError as error:
        raise UserError(f"Qt did not load: {error}. {_ADVICE}") from None

    def give_up(complaints: str) -> None:
        output.error(f"The window cannot be opened: {complaints}\n{_ADVICE}")
        os._exit(CANNOT_DO_THE_JOB)  # or Qt aborts

    return run_window(file, give_up)
