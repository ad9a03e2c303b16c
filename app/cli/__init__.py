"""Implements the command line. Only opening the window imports Qt."""

import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ...triage.core.errors import UserError
from .arguments import parse
from .output import CANNOT_DO_THE_JOB, Output, discard

_INTERRUPTED = 130
_NEW_OBJECTS_PER_COLLECTION = 20_000
_IN_A_DIAGNOSIS = 500_000  # it keeps nearly all that it makes, until it ends


def run() -> int:
    """Starts the program. Most subcommands end sooner than collecting garbage would pay."""
    is_diagnosis = sys.argv[1:2] == ["diagnose"]
    gc.set_threshold(_IN_A_DIAGNOSIS if is_diagnosis else _NEW_OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    _replace_closed_streams()
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    output = Output(as_json="--json" in words[:split])
    try:
        try:
            arguments = parse(words[:split], words[split + 1 :])
            status: int = arguments.handler(arguments, output)
        finally:  # --help and --version leave by SystemExit
            output.flush()
    except UserError as error:
        output.error(str(error))
        return CANNOT_DO_THE_JOB
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:  # a full disk, or a working folder that was deleted
        message = ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))
        try:
            sys.stdout.flush()
            output.error(f"{message}.")
        except OSError:
            discard(sys.stdout)
            output.note(f"trainmedic: Cannot write the output: {message}.")
        return CANNOT_DO_THE_JOB
    except Exception:
        from ...launcher.host.app_log import logger

        logger().exception("The command line met an error of its own.")
        raise
    return status


def _replace_closed_streams() -> None:
    """Schedulers and `<&-` start a program without them, and Python then has None there."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115 (open until the exit)
