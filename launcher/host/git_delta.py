"""Writes a change in git's binary form, which names the bytes to keep by their place.

It is the only patch that `git apply` takes for a line that holds a secret, and that does not hold
the secret itself. The instructions are those of a delta in a pack file.
"""

import base64
import hashlib
import string
import zlib
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from ...triage.core.secrets import Masker

_LINE_LENGTHS = string.ascii_uppercase + string.ascii_lowercase  # stand for 1 to 52 bytes
_LONGEST_COPY, _LONGEST_INSERT = 0xFFFF, 0x7F
_COPY = 0b1011_1111  # four bytes of offset and two of size follow


def binary_patch(name: str, old: str, new: str, mask: Masker) -> str:
    """Returns a patch for the file of this name, which must be unchanged for it to apply."""
    before, after = _encoded(old), _encoded(new)
    delta = b"".join([_size(before), _size(after), *_instructions(old, new, mask)])
    packed, width = zlib.compress(delta), len(_LINE_LENGTHS)
    chunks = (packed[at : at + width] for at in range(0, len(packed), width))
    rows = [
        f"diff --git a/{name} b/{name}",
        f"index {_blob_id(before)}..{_blob_id(after)}",
        "GIT binary patch",
        f"delta {len(delta)}",
        *(
            _LINE_LENGTHS[len(chunk) - 1] + base64.b85encode(chunk, True).decode()
            for chunk in chunks
        ),
    ]
    return "\n".join(rows) + "\n\n"


def _instructions(old: str, new: str, mask: Masker) -> Iterator[bytes]:
    before, after = _pieces(old, mask), _pieces(new, mask)
    offsets = [0, *accumulate(map(len, before))]
    secrets = {_encoded(old[start:end]) for start, end, _ in mask.find(old)}
    matcher = SequenceMatcher(None, before, after)
    for action, first, last, new_first, new_last in matcher.get_opcodes():
        if action == "equal":
            yield from _copy(offsets[first], offsets[last])
            continue
        for piece in after[new_first:new_last]:
            if piece in secrets:
                start = _encoded(old).index(piece)
                yield from _copy(start, start + len(piece))
            else:
                yield from _insert(piece)


def _pieces(text: str, mask: Masker) -> list[bytes]:
    """Splits a text into its lines, in which each secret is a piece of its own."""
    pieces: list[bytes] = []
    at = 0
    for start, end, _ in mask.find(text):
        pieces += [*_encoded(text[at:start]).splitlines(keepends=True), _encoded(text[start:end])]
        at = end
    return [*pieces, *_encoded(text[at:]).splitlines(keepends=True)]


def _copy(start: int, end: int) -> Iterator[bytes]:
    for at in range(start, end, _LONGEST_COPY):
        size = min(end - at, _LONGEST_COPY)
        yield bytes([_COPY]) + at.to_bytes(4, "little") + size.to_bytes(2, "little")


def _insert(data: bytes) -> Iterator[bytes]:
    for at in range(0, len(data), _LONGEST_INSERT):
        chunk = data[at : at + _LONGEST_INSERT]
        yield bytes([len(chunk)]) + chunk


def _size(data: bytes) -> bytes:
    """Returns the length in seven bits per byte, lowest first. The eighth says that more follow."""
    size, digits = len(data), bytearray()
    while size > 0x7F:
        digits.append(0x80 | size & 0x7F)
        size >>= 7
    return bytes([*digits, size])


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
