"""Splits text at the characters of IFS, as bash does for unquoted expansions and for `read`."""

import re
from typing import NamedTuple

from .effort import SCANNED_CHARACTER, WORD
from .shell_state import State
from .unknowns import MARK, known

BLANKS = " \t\n"


class Separator(NamedTuple):
    start: int
    end: int
    is_visible: bool  # such as a comma, two of which have an empty field between them


def separators(text: str, state: State) -> list[Separator]:
    """Returns those outside marks. Raises Undecidable if IFS is not known."""
    characters = known(state.read("IFS", is_optional=True).get("0", BLANKS))
    blank = _any_of("".join(item for item in characters if item in BLANKS))
    visible = _any_of("".join(item for item in characters if item not in BLANKS))
    pattern = f"({MARK.pattern})|(?:{blank})*+({visible})(?:{blank})*|(?:{blank})+"
    state.effort.spend(WORD * len(characters) + len(text) * SCANNED_CHARACTER / 5)
    return [
        Separator(found.start(), found.end(), bool(found[2]))
        for found in re.finditer(pattern, text)
        if not found[1]
    ]


def _any_of(characters: str) -> str:
    return f"[{re.escape(characters)}]" if characters else "(?!)"


def read_fields(line: str, state: State, most: int | None = None) -> list[str]:
    """Returns the fields that `read` gives. The last of `most` fields gets the rest of the line."""
    found, start, end = separators(line, state), 0, len(line)
    if found and found[0].start == 0 and not found[0].is_visible:
        start = found.pop(0).end
    if found and found[-1].end == end and not found[-1].is_visible:
        end = found.pop().start
    state.effort.spend(len(found) * WORD)
    fields: list[str] = []
    for separator in found:
        if len(fields) + 1 == most and separator.end < end:
            blanks = (item for item in state.get("IFS") or BLANKS if item in BLANKS)
            return [*fields, line[start:end].rstrip("".join(blanks))]
        fields.append(line[start : separator.start])
        start = separator.end
    return [*fields, line[start:end]] if start < end else fields
