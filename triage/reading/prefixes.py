"""Removes what terminals, launchers and loggers add to a line: colours, prefixes and bars."""

import re

# A colour code whose escape byte is intact, spelled out, replaced or lost.
_ESCAPES = re.compile(
    r"\x1b\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)"
    r"|(?:\x1b|\^\[|\ufffd|\u241b|\\x1b|\\033|\\u001b|#033|ESC)\[[0-9;?]{0,30}[A-Za-z]"
    r"|\[(?:\d{1,3};){0,8}\d{1,2}m(?![\]\d]| ?\d+s)"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\ufeff]"
)
_DATE = r"\d{4}[-/]\d\d[-/]\d\d"
_TIME = r"\d\d:\d\d:\d\d(?:[.,:]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = r"DEBUG|INFO|WARNING|ERROR|CRITICAL"
_LOGGER = "|".join(
    [
        rf"(?:{_LEVEL}) \d\d-\d\d {_TIME} \[?[\w./]{{1,80}}:\d+\]",  # vLLM
        rf"\[(?:{_LEVEL})(?::swift|\|[\w.]{{1,80}}:\d+)?\](?: {_DATE} {_TIME} >>)?",
        rf"(?:{_LEVEL}):{_DATE} {_TIME}:",  # verl
        rf"(?:{_LEVEL}):[\w.]{{1,120}}:(?!\d\d:)",  # Python's default
        rf"\s{{0,8}}(?:{_LEVEL}) [\w.]{{1,80}}:\d+ --",  # Ray
        rf"\[?[IWEF]\d{{3,4}} {_TIME} (?:\d+ )?\S{{1,200}}:\d+\]",  # glog and torch
        rf"\[{_DATE} {_TIME} [IWECF] \d+ \d+\](?: \(\w+\))? [\w.]{{1,80}}:\d+:",  # Ray's C++
        rf"torch\.[\w.]{{1,120}}: \[(?:{_LEVEL})\]",  # torch 2.1 and 2.2
        rf"- (?:[\w.]{{1,120}} - )?(?:{_LEVEL}) -",
        r"(?:\[[\d,]{1,12}ms\] )?\[(?:Info|Warning|Error|Fatal)\] \[[\w.]{1,80}\]",  # Isaac Sim
        rf"\| (?:{_LEVEL}) {{1,5}}\| \S{{1,200}} -",  # loguru
    ]
)
_LEVEL_NAME = re.compile(
    rf"{_LEVEL}|^\[?[IWEF](?=\d)|(?<=\d )[IWECF](?= \d)|(?<=\[)[IWEF](?=[a-z])"
)
_LEVELS = {"D": "DEBUG", "I": "INFO", "W": "WARNING"}
_PREFIX = re.compile(
    "(?:"
    + "|".join(
        [
            r" ?\((?P<ray>(?:[\w.<>\[\]:/ -]{1,80}(?:\([^()]{0,200}\))? )?pid=\d+)"
            r"(?:, ip=[\w.:]+)?\)",
            r" ?\((?:raylet|autoscaler|gcs_server)[^()]{0,40}\)",
            r" ?\[(?:rank|default)(?P<rank>\d+)\]:",
            rf"(?P<level>{_LOGGER})",
            rf"\[{_DATE}[ T]{_TIME}(?: (?:[DETP]{{2}}\d+ ?)+)?\]",
            rf"{_DATE}[ T]{_TIME}(?: (?:stdout|stderr) [FP])?",
            r"^E {2}(?= )",  # pytest
            rf"\[{_TIME}\]|{_TIME}(?= )",
            rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME} \S{{1,80}} [\w.@-]{{1,80}}\[\d+\]:",  # journal
            r"(?P<host>[a-z][\w.-]{0,40}\d|\d{1,3}(?:\.\d{1,3}){3}| {0,2}\d{1,3}):(?= )",
        ]
    )
    + ") ?"
)
_PROGRESS_BAR = re.compile(
    r"\[[\d:]{4,10}(?:<[\d:?]{1,10})?, [^\[\]]{0,30}(?:/s|s/\w+)[^\[\]]{0,400}\]"
)
_REPEATED = re.compile(r" ?\[repeated \d+x across cluster\].*")
_QUOTE = re.compile(r"(?:> ?)+")


def strip_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def strip_quote(text: str) -> str:
    quote = _QUOTE.match(text)
    return text[quote.end() :] if quote else text


def has_prefix(text: str) -> bool:
    return _PREFIX.match(text) is not None


def split_prefixes(text: str) -> tuple[str | None, str | None, str]:
    """Returns the worker that wrote a line, the level it was logged at, and the line itself."""
    names: list[str] = []
    level = None
    position = 0
    while prefix := _PREFIX.match(text, position):
        position = prefix.end()
        if named := _LEVEL_NAME.search(prefix["level"] or ""):
            level = _LEVELS.get(named[0].lstrip("[")[0], "ERROR")
        if prefix["rank"]:
            names.append(f"rank {prefix['rank']}")
            level = None  # that of a logger which only passes the rank's lines on
        elif name := prefix["ray"] or prefix["host"]:
            names.append(name.strip())
    return ", ".join(names[-3:]) or None, level, _REPEATED.sub("", text[position:])


def split_glued(text: str) -> list[str]:
    """A progress bar ends without a newline, so the next message lands on its line."""
    pieces: list[str] = []
    for redrawn in text.split("\r"):
        start = 0
        for bar in _PROGRESS_BAR.finditer(redrawn):
            pieces.append(redrawn[start : bar.end()])
            start = bar.end()
        pieces.append(redrawn[start:])
    return [piece for piece in pieces if piece.strip()] or [""]


def as_on_screen(text: str) -> str:
    """Returns a raw line as a terminal would leave it: the last redraw, without colour codes."""
    redraws = (strip_escapes(part) for part in reversed(text.split("\r")))
    return next((part for part in redraws if part.strip()), "")
