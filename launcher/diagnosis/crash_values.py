"""Gives a failure's findings the values that the run's processes recorded."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...triage.core.crash_values import FrameValues, RecordedCrash, Variable
from ...triage.core.findings import Finding
from ...triage.core.secrets import Masker, is_secret
from ...triage.parsing.crash_matching import values_of
from ...triage.parsing.log import Log
from ..backends.value_recording import VALUES_FOLDER
from ..host.small_files import read_small, stamp
from ..runs.log_secrets import learn_secrets
from ..runs.record import Run

_FORMAT = 1
_MOST_FILES = 512  # the recorder keeps half as many


def recorded_crashes(run: Run) -> tuple[RecordedCrash, ...]:
    learn_secrets(run.log)
    return crashes_stored_in(run.folder / VALUES_FOLDER)


def crashes_stored_in(folder: Path) -> tuple[RecordedCrash, ...]:
    """Returns every exception on record. A damaged file, or one of a newer format, is left out."""
    paths: list[Path] = []
    with suppress(OSError):
        paths = sorted(folder.glob("*.json"), key=lambda path: stamp(path) or 0)
    masked = cache(Masker())
    crashes = [crash for path in paths[-_MOST_FILES:] for crash in _crashes_in(read_small(path))]
    return tuple(
        replace(crash, frames=tuple(_without_secrets(frame, masked) for frame in crash.frames))
        for crash in crashes
    )


def with_crash_values(
    findings: tuple[Finding, ...], log: Log, crashes: tuple[RecordedCrash, ...]
) -> tuple[Finding, ...]:
    if not crashes:
        return findings
    return tuple(replace(item, crash_values=_values_for(item, log, crashes)) for item in findings)


def _values_for(
    finding: Finding, log: Log, crashes: tuple[RecordedCrash, ...]
) -> tuple[FrameValues, ...]:
    if not (evidence := finding.evidence):
        return ()
    quoted = (
        raised
        for raised in log.exceptions
        if any((line.number, line.file) == (evidence.line, evidence.file) for line in raised.lines)
    )
    return values_of(next(quoted, None), log, crashes)


def _crashes_in(text: str) -> list[RecordedCrash]:
    import msgspec  # slow to load

    # msgspec checks the types, but does not read NaN.
    with suppress(ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError):
        record = json.loads(text)
        if record["format"] == _FORMAT:
            crashes = [{**record["process"], **crash} for crash in record["crashes"]]
            return msgspec.convert(crashes, list[RecordedCrash])
    return []


def _without_secrets(frame: FrameValues, masked: Callable[[str], str]) -> FrameValues:
    def safe(variable: Variable) -> Variable:
        keys = variable.keys and tuple(map(masked, variable.keys))
        number = variable.number
        if type(number) is int and is_secret(variable.name, str(number), is_variable=False):
            number = None
        return replace(variable, name=masked(variable.name), keys=keys, number=number)

    return replace(frame, variables=tuple(map(safe, frame.variables)))
