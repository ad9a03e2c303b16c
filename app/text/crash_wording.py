"""Words what a finding knows beyond the log: the raising source, values and versions."""

import textwrap
from pathlib import PurePath
from typing import NamedTuple

from ...triage.core.crash_values import FrameValues
from ...triage.core.findings import Finding, Fix, RaisingSource
from ...triage.core.numbers import count

_MOST_FRAMES = 2
_MOST_VARIABLES = 12
_LONGEST_SUMMARY = 160


class Detail(NamedTuple):
    title: str
    text: str  # to be set as code


def details(finding: Finding) -> list[Detail]:
    found: list[Detail] = []
    if source := finding.raising_source:
        found.append(Detail(f"The code at {_place(source)}", _numbered(source)))
    if frames := [frame for frame in reversed(finding.crash_values) if frame.variables]:
        text = "\n".join(map(_values, frames[:_MOST_FRAMES]))
        found.append(Detail("Values at the crash", text))
    return found


def versions(finding: Finding) -> str:
    listed = ", ".join(f"{name} {version}" for name, version in finding.versions.items())
    return listed and f"Versions: {listed}"


def next_problem(fix: Fix) -> str:
    """Words the first problem that the fix leaves, which is the one that matters most."""
    first = fix.remaining[0]
    return f"Next: {first.title}. {first.explanation}"


def more_problems(fix: Fix) -> str:
    return f"{count(len(fix.remaining) - 1, 'more problem')} ahead"


def _place(frame: RaisingSource | FrameValues) -> str:
    where = f"{'/'.join(PurePath(frame.path).parts[-2:])}:{frame.line}"
    return f"{where}, in {frame.function}" if frame.function else where


def _numbered(source: RaisingSource) -> str:
    lines = textwrap.dedent(source.text).rstrip().split("\n")
    width = len(str(source.first_line + len(lines) - 1))
    return "\n".join(
        f"{'>' if number == source.line else ' '} {number:{width}}  {line}".rstrip()
        for number, line in enumerate(lines, source.first_line)
    )


def _values(frame: FrameValues) -> str:
    rows = [_place(frame)]
    for variable in frame.variables[:_MOST_VARIABLES]:
        summary = textwrap.shorten(variable.summary, _LONGEST_SUMMARY, placeholder=" …")
        rows.append(f"  {variable.name}: {summary}")
    if hidden := frame.variables[_MOST_VARIABLES:]:
        rows.append(f"  and {len(hidden)} more")
    return "\n".join(rows)
