"""Chooses, among the commands that a log shows, the one that the diagnosis is about."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from ....triage.core.known_options import KnownOptions
from ....triage.core.step_lines import is_progress
from ....triage.diagnose import diagnose
from ....triage.parsing.endings import last_reports
from ....triage.parsing.log import Log
from ...frameworks.base import Command
from ...settings import UNKNOWN_START
from ..own_signatures import catalogue
from .from_dump import OwnedDump
from .sightings import HYDRA, SCRIPT, Form, Sighting, adapter_named_by, options_of, started_in
from .words import REST


class Chooser:
    def __init__(self, log: Log) -> None:
        self._log = log

    def command(self, sightings: Sequence[Sighting]) -> Sighting | None:
        starts = [item for item in sightings if item.form != Form.REPORTED]
        starts = _outermost(self._believed(starts))
        start = self._start(starts)
        after = start.line if start else 0
        before = next((item.line for item in starts if item.line > after), self._end)
        reports = [
            item for item in sightings if item.form == Form.REPORTED and after < item.line < before
        ]
        if len({item.command for item in reports}) > 1:
            reports.sort(key=lambda item: abs(item.line - self._focus))
        if not start or not reports:
            return start or next(iter(reports), None)
        return _together(start, reports[0])

    def dump(self, dumps: Sequence[OwnedDump], command: Sighting | None) -> OwnedDump | None:
        """Returns the dump of the same run. Without a command, a script's flags come first."""
        start = command.line if command and command.form != Form.REPORTED else 0
        own = [item for item in dumps if item.dump.line > start]
        own = [item for item in own if item.is_of_flags == (command is None)] or own
        if len(own) > 1 and any(item.dump.values != own[0].dump.values for item in own):
            own = [item for item in own if item.dump.line <= self._focus] or own[:1]
        return own[-1] if own else None

    def _believed(self, starts: Sequence[Sighting]) -> list[Sighting]:
        """Returns them in order, without those between the steps that a model may have written."""
        believed, programs = list[Sighting](), set[str]()
        for item in sorted(starts, key=lambda item: item.line):
            is_by_a_program = item.form != Form.TYPED and not _is_plain_python(item.command)
            is_confirmed = item.program in programs or self._is_in_frames(item)
            if is_by_a_program or is_confirmed or item.line < self._first_step:
                believed.append(item)
                programs.add(item.program)
        return believed

    @cached_property
    def _first_step(self) -> int:
        return next((line.number for line in self._log.lines if is_progress(line.text)), self._end)

    def _start(self, starts: Sequence[Sighting]) -> Sighting | None:
        first_error = self._log.exceptions[0].lines[0].number if self._log.exceptions else self._end
        if len(starts) > 1 or any(item.line > first_error for item in starts):
            starts = [item for item in starts if item.line <= self._focus]
        if not starts or not self._is_ruled_out(starts[-1]):
            return starts[-1] if starts else None
        return next(filter(self._is_in_frames, reversed(starts)), None)

    def _is_ruled_out(self, item: Sighting) -> bool:
        """Returns whether the failure's traceback begins at another script."""
        if not _is_plain_python(item.command) or self._is_in_frames(item):
            return False
        return any(
            raised.ended_program and not raised.lines[0].worker
            for raised in self._log.exceptions
            if raised.lines[0].number > item.line and raised.lines[0].number == self._focus
        )

    def _is_in_frames(self, item: Sighting) -> bool:
        name = item.program.removesuffix(".py").rpartition(".")[2]
        return bool(name) and name in self._modules

    @cached_property
    def _modules(self) -> set[str]:
        paths = [PurePosixPath(frame.path) for frame in self._log.frames]
        return {path.parent.name if path.stem == "__main__" else path.stem for path in paths}

    @property
    def _end(self) -> int:
        return self._log.lines[-1].number + 1

    @cached_property
    def _focus(self) -> int:
        """Returns the line of the failure, or else of the last step. That takes a diagnosis."""
        for finding in diagnose([self._log], KnownOptions(), catalogue()):
            if finding.severity == "error" and finding.evidence:
                return finding.evidence.line
        lines = self._log.lines
        steps = (line for line in reversed(lines) if is_progress(line.text))
        last = next(steps, None) or next(iter(last_reports(lines, 1)), None)
        return last.number if last else self._end


def _is_plain_python(command: Command) -> bool:
    found = started_in(command)
    return found is not None and found.launcher == "python" and not adapter_named_by(command)


def _outermost(starts: Sequence[Sighting]) -> list[Sighting]:
    """Keeps, where a shell and then its launcher print one run's command, the shell's."""
    kept: list[Sighting] = []
    for before, item in zip([None, *starts], starts, strict=False):
        if not before or before.form <= item.form or before.program != item.program:
            kept.append(item)
        elif REST in kept[-1].command and REST not in item.command:
            kept[-1] = replace(item, env={**kept[-1].env, **item.env}, folder=kept[-1].folder)
    return kept


def _together(start: Sighting, report: Sighting) -> Sighting:
    """Returns the command as it started, unless the report shows more, or another run's."""
    given, reported = options_of(start.command), options_of(report.command)
    is_other = report.program not in {start.program, SCRIPT} and report.adapter != HYDRA
    if is_other:
        return report
    if not any(UNKNOWN_START in word for word in given) or REST in reported:
        is_same = report.adapter != HYDRA or {*reported} <= {*given, REST}
        return replace(start, adapter=report.adapter) if is_same else report
    if report.adapter == HYDRA and any(word.startswith("-") for word in given):
        return start  # Hydra's list lacks its flags
    # The list has the arguments' true bounds, and the values of the shell's variables.
    head = start.command[: len(start.command) - len(given)]
    return replace(start, command=(*head, *reported), adapter=report.adapter)
