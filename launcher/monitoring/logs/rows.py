"""Renders a screenful of a log as a terminal would: coloured, masked, and with dumps folded."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from ....triage.core.secrets import Masker
from ....triage.reading.prefixes import split_prefixes, strip_escapes
from .log_file import LogFile
from .search import ERRORS, WARNINGS, Pattern, lines

_SHOWN_CHARACTERS = 3000
_COLOUR_CODE = re.compile(r"\x1b\[([\d;]*)m")
_ERROR, _WARNING = re.compile(ERRORS), re.compile(WARNINGS)
_SOURCE = re.compile(r"[\s|]*(?:raise|except|class|return|assert)\b|[\s|]{4,}[\w.]+(?: = |\()")
_OPTION = re.compile(
    r"""\s*\{?(['"][\w./@-]+['"]: )|\s+(?:- )?([\w./@-]+:)(?: |$)|([\w.]+:)$"""
    r"""|\s*(\w+=).*,$|(│ [\w./-]+ )|\s+(['"].*['"][\]}]*,?)$"""
)
_SHORTEST_DUMP, _LONGEST_DUMP = 25, 3000
_BREAKS = str.maketrans(dict.fromkeys("\u2028\u2029\ufdd0\ufdd1", " "))  # Qt would start a new line
_TERMINAL_COLOURS = ("muted", "bad", "good", "warning", "accent", "magenta", "cyan", "")

_mask = Masker()


class Row(NamedTuple):
    offset: int
    number: int | None
    spans: tuple[tuple[str, str], ...]  # texts, each with the name of its colour
    worker: str | None = None
    option: str | None = None  # if it looks like a line of a dump of options
    folded: int = 0  # how many lines it stands for

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.spans)


class View(NamedTuple):
    patterns: tuple[Pattern, ...] = ()
    folds: bool = True


class Page(NamedTuple):
    rows: list[Row]
    has_start: bool
    has_end: bool


def page(
    log: LogFile,
    offset: int,
    before: int,
    after: int,
    view: View,
    is_wanted: Callable[[], bool],
    kept: int | None = None,
) -> Page:
    """Returns the rows around the line at `offset`. The line at `kept` is not folded away."""
    offset = log.line_start(offset) if offset < log.size else log.size

    def rows(count: int, *, backwards: bool) -> list[Row]:
        found = (
            _row(*line)
            for line in lines(log, offset, view.patterns, is_wanted, backwards=backwards)
        )
        return list(
            islice(_folded(found, kept) if view.folds and not view.patterns else found, count)
        )

    earlier, later = rows(before, backwards=True), rows(after, backwards=False)
    if earlier and later and earlier[0].folded and later[0].folded:  # two halves of one dump
        later[0] = _fold(earlier[0], earlier.pop(0).folded + later[0].folded)
        before -= 1
    return Page(earlier[::-1] + later, len(earlier) < before, len(later) < after)


def _folded(rows: Iterable[Row], kept: int | None) -> Iterator[Row]:
    for is_option, group in groupby(rows, lambda row: row.option is not None):
        while is_option and (dump := list(islice(group, _LONGEST_DUMP))):
            is_varied = len({row.option for row in dump}) > max(len(dump) / 10, _SHORTEST_DUMP / 2)
            if (
                len(dump) >= _SHORTEST_DUMP
                and is_varied
                and all(row.offset != kept for row in dump)
            ):
                yield _fold(min(dump[0], dump[-1], key=lambda row: row.offset), len(dump))
            else:
                yield from dump
        yield from group


def _fold(first: Row, count: int) -> Row:
    return first._replace(
        spans=((f"▸ {count:,} lines of options and values", "accent"),), folded=count
    )


def _row(offset: int, data: bytes, number: int | None) -> Row:
    if len(data) > 2 * _SHOWN_CHARACTERS:  # of a progress bar, the end holds the last redraw
        data = (
            data[:_SHOWN_CHARACTERS].rpartition(b" ")[0]
            + " … ".encode()
            + data[-_SHOWN_CHARACTERS:]
        )
    redraws = data.decode(errors="replace").translate(_BREAKS).split("\r")
    raw, text = next(
        ((part, plain) for part in reversed(redraws) if (plain := strip_escapes(part)).strip()),
        ("", ""),
    )
    shown = _mask(text)
    worker, _, message = split_prefixes(shown)
    option = _OPTION.match(message)
    tone = "" if _SOURCE.match(message) else _tone(shown)
    start = max(0, shown.rfind(message)) if worker and message else 0
    spans = (
        _coloured(raw, tone)
        if "\x1b" in raw and shown == text
        else [(shown[:start], "muted"), (shown[start:], tone)]
    )
    return Row(
        offset,
        number,
        tuple(span for span in spans if span[0]),
        worker,
        option and option[option.lastindex or 0],
    )


def _tone(text: str) -> str:
    if _ERROR.search(text):
        return "bad"
    return "warning" if _WARNING.search(text) else ""


def _coloured(raw: str, tone: str) -> Iterator[tuple[str, str]]:
    colour = ""
    for at, part in enumerate(_COLOUR_CODE.split(raw)):
        if at % 2 == 0:
            yield strip_escapes(part), colour or tone
            continue
        for code in [] if part.startswith(("38;", "48;")) else part.split(";"):
            is_named = len(code) == 2 and code[0] in "39" and code[1] < "8"
            if is_named:
                colour = _TERMINAL_COLOURS[int(code[1])]
            elif code in {"", "0", "00", "39"}:
                colour = ""
