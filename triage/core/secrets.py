"""Says what is a secret, and masks it. Storing, showing and exporting all ask here."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import takewhile
from operator import eq
from urllib.parse import quote

from .secret_forms import Found, find_secrets, find_values, replaced, without_overlaps
from .secret_names import demand_of, meets

MASK = "••••"

# A shorter value, or a short plain word, would also be masked where it is not the secret.
_SHORTEST_VALUE, _SHORTEST_WORD = 6, 8
_SHORTEST_PIECE = 10
_SHORTEST_SCANNED = 1 << 15  # for less, compiling the scanner takes longer than it saves
_LINE_OF_A_SECRET = re.compile(r"(?:(?<=\n)([-+ ]))?[^\r\n]+")  # a diff's line keeps its sign

_remembered = set[str]()


@lru_cache(maxsize=4096)
def is_secret(name: str, value: str, *, is_variable: bool) -> bool:
    """Returns whether a variable's or an option's value is a secret, or holds one."""
    return meets(demand_of(name, is_variable=is_variable), value) or bool(find_secrets(value))


def secret_values(variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields each secret with its variable's name. Of a URL, the secret is the password."""
    for name, value in variables.items():
        if not is_secret(name, value, is_variable=True):
            continue
        if meets(demand_of(name, is_variable=True), value):
            yield name, value
        else:
            yield from ((name, value[start:end]) for start, end, _ in find_secrets(value))


def printed_forms(value: str) -> list[str]:
    """Returns the texts by which a line of a log may show this secret."""
    forms = [*value.strip().splitlines(), json.dumps(value)[1:-1], repr(value)[1:-1]]
    forms.append(quote(value, safe="", errors="surrogateescape"))
    return [
        form for form in dict.fromkeys(forms) if _is_distinctive(form) and _is_distinctive(value)
    ]


def _is_distinctive(text: str) -> bool:
    is_plain = text.isalpha() or text.isdigit()
    return len(text.strip()) >= (_SHORTEST_WORD if is_plain else _SHORTEST_VALUE)


def remember(values: Iterable[str]) -> None:
    """Has every Masker of this process hide these values from now on. They stay in memory."""
    _remembered.update({form for value in values for form in printed_forms(value)})


class Masker:
    """Hides what looks like a secret, the secrets of this environment, and remembered ones."""

    def __init__(self) -> None:
        self._inherited = frozenset(
            form for _, value in secret_values(os.environ) for form in printed_forms(value)
        )

    def __call__(self, text: str) -> str:
        return replaced(text, self.find(text), _masked)

    def find(self, text: str) -> list[Found]:
        """Returns the places that it would hide, in order."""
        known = (item for value in self._inherited | _remembered for item in _pieces(text, value))
        return without_overlaps([*find_secrets(text), *known])

    def in_bytes(self, block: bytes) -> bytes:
        """Masks complete lines, and is quick for many. All other bytes stay as they are."""
        ranges = [(0, len(block))]
        if len(block) >= _SHORTEST_SCANNED:
            from .secret_scan import suspect_ranges  # slow to load

            known = frozenset(end for item in self._inherited | _remembered for end in _ends(item))
            ranges = suspect_ranges(block, known)
        pieces: list[bytes] = []
        at = 0
        for start, end in ranges:
            text = self(block[start:end].decode(errors="surrogateescape"))
            pieces += [block[at:start], text.encode(errors="surrogateescape")]
            at = end
        return b"".join([*pieces, block[at:]]) if pieces else block


@lru_cache(maxsize=1024)
def _ends(value: str) -> tuple[str, ...]:
    """Returns the texts to look for. A long key may be truncated in a title, or wrapped."""
    if len(value) < 2 * _SHORTEST_PIECE or "://" in value or not meets("random", value):
        return (value,)
    return value[:_SHORTEST_PIECE], value[-_SHORTEST_PIECE:]


def _pieces(text: str, value: str) -> Iterator[Found]:
    """Yields the places of a known value, and of its start or its end alone."""
    for start, end, _ in find_values(text, dict.fromkeys(_ends(value), "")):
        head = _shared_start(text[start : start + len(value)], value)
        tail = _shared_start(text[max(0, end - len(value)) : end][::-1], value[::-1])
        yield Found(min(start, end - tail), max(end, start + head), "")


def _shared_start(first: str, second: str) -> int:
    return len(list(takewhile(bool, map(eq, first, second))))


def _masked(_name: str, value: str) -> str:
    return _LINE_OF_A_SECRET.sub(rf"\1{MASK}", value)
