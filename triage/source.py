"""From a file, bytes or pasted text to numbered lines, in bounded memory."""

import codecs
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from .errors import UserError

CHUNK_BYTES = 1 << 20
HEAD_CHUNKS = 1
TAIL_CHUNKS = 3

_WIDE_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY_MARKS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"\x7fELF")
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")


class RawLine(NamedTuple):
    number: int
    text: str


class Excerpt(NamedTuple):
    lines: list[RawLine]
    skipped_bytes: int  # the middle of a very long log


def read_text(text: str) -> Excerpt:
    return read_stream(io.BytesIO(text.encode(errors="replace")), "The text")


def read_file(path: Path, *, expect_text: bool = True) -> Excerpt:
    """`expect_text=False` takes whatever is there, as a run's own log must be taken."""
    try:
        with path.open("rb") as stream:
            if expect_text:
                return read_stream(stream, str(path))
            return _excerpt(iter(lambda: stream.read(CHUNK_BYTES), b""))
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Choose a log file in it.") from None
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from None


def read_stream(stream: IO[bytes], name: str) -> Excerpt:
    try:
        excerpt = _excerpt(_utf8_chunks(stream, name))
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{name} is a damaged gzip file: {error}.") from None
    if not any(line.text.strip() for line in excerpt.lines):
        raise UserError(f"{name} is empty. Give the log of a run, or the error that it printed.")
    return excerpt


def _utf8_chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    first = stream.read(CHUNK_BYTES)
    source: IO[bytes] | gzip.GzipFile = stream
    if first.startswith(b"\x1f\x8b"):
        source = gzip.GzipFile(fileobj=io.BytesIO(first + stream.read()))
        first = source.read(CHUNK_BYTES)
    encoding = _wide_encoding(first)
    if _is_binary(first, encoding or "utf-8"):
        raise UserError(f"{name} holds binary data, not the text of a log.")
    decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
    chunk = first.removeprefix(codecs.BOM_UTF8)
    while chunk:
        yield decoder.decode(chunk).encode() if decoder else chunk
        chunk = source.read(CHUNK_BYTES)


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _WIDE_MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:400:2], start[1:400:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.8 * len(zeros) > 0 and 0 not in letters:
            return encoding
    return None


def _is_binary(start: bytes, encoding: str) -> bool:
    if start.startswith(_BINARY_MARKS):
        return True
    # A log that was truncated while in use starts with a hole of zeros.
    sample = (start.decode(encoding, "replace").lstrip("\0") or start[:1].decode("latin-1"))[:8192]
    return len(_NOT_TEXT.findall(sample)) > 0.2 * len(sample)


def _excerpt(chunks: Iterator[bytes]) -> Excerpt:
    head: list[bytes] = []
    tail: deque[bytes] = deque()
    skipped_bytes = skipped_lines = 0
    for chunk in chunks:
        (head if len(head) < HEAD_CHUNKS else tail).append(chunk)
        if len(tail) > TAIL_CHUNKS:
            dropped = tail.popleft()
            skipped_bytes += len(dropped)
            skipped_lines += dropped.count(b"\n")
    if not skipped_bytes:
        return Excerpt(_numbered(b"".join([*head, *tail]), 1), 0)
    lines = _numbered(b"".join(head), 1)
    return Excerpt(lines + _numbered(b"".join(tail), len(lines) + skipped_lines), skipped_bytes)


def _numbered(data: bytes, first: int) -> list[RawLine]:
    texts = data.decode(errors="replace").split("\n")
    return [RawLine(number, text.rstrip("\r")) for number, text in enumerate(texts, first)]
