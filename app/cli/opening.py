"""`trainmedic [FILE]`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from ...triage.errors import UserError
from .output import Output

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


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
        raise UserError(f"Qt did not load: {error}. `make setup` says what to install.") from None
    return run_window(file)
