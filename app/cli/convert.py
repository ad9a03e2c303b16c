"""Implements `convert`."""

import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from ...launcher.actions import convert as converting
from ...launcher.actions.public_json import SCHEMA
from ..text import checkpoint_wording as wording
from .output import ALL_IS_WELL, Output


def convert(arguments: Namespace, output: Output) -> int:
    tenths: set[int] = set()

    def show(progress: converting.Progress) -> None:
        if sys.stderr.isatty() and int(progress.fraction * 10) not in tenths:
            tenths.add(int(progress.fraction * 10))
            output.note(f"{progress.fraction:4.0%} {progress.stage}")

    python = arguments.interpreter or converting.default_interpreter()
    source, target = Path(arguments.path), Path(arguments.out)
    done = converting.convert(source, target, python, arguments.allow, show)
    if output.as_json:
        output.json({"schema": SCHEMA, **asdict(done), "path": str(done.path)})
    else:
        output.text(wording.conversion(done))
    return ALL_IS_WELL
