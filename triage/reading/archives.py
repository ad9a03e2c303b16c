"""Names the compressed and archived formats in which a log is not read."""

import re
from typing import NamedTuple

from ..core.errors import UserError


class Format(NamedTuple):
    name: str
    start: bytes  # a regular expression for its first bytes
    ending: str
    unpacker: str  # writes the content to standard output


_FORMATS = (
    Format("zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "zst", "zstd -dc"),
    Format("xz", rb"\xfd7zXZ\x00", "xz", "xz -dc"),
    Format("lzma", rb"\x5d\x00\x00", "lzma", "xz -dc"),
    Format("bzip2", rb"BZh[1-9]1AY&SY", "bz2", "bzip2 -dc"),
    Format("lz4", rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "lz4", "lz4 -dc"),
    Format("lzop", rb"\x89LZO\x00", "lzo", "lzop -dc"),
    Format("compress", rb"\x1f\x9d", "Z", "gzip -dc"),
    Format("zip", rb"PK\x03\x04", "zip", "unzip -p"),
    Format("7z", rb"7z\xbc\xaf\x27\x1c", "7z", "7z x -so"),
    Format("tar", rb".{257}ustar(?:\x0000|  \x00)", "tar", "tar -xOf"),
)
# Brotli's data has no mark, so only a file's name can tell it.
_BROTLI = Format("brotli", b"", "br", "brotli -dc")

ENDINGS = tuple(item.ending for item in (*_FORMATS, _BROTLI))


class PackedLog(UserError):
    """Says which format a log is in, and how to get at its text."""

    def __init__(self, name: str, found: Format) -> None:
        super().__init__(
            f"{name} is in {found.name} format, and only plain text and gzip are read. Unpack it, "
            f"or use `{found.unpacker} FILE | trainmedic diagnose -`."
        )


def format_of(start: bytes) -> Format | None:
    """Returns the format that these first bytes show."""
    return next((item for item in _FORMATS if re.match(item.start, start, re.DOTALL)), None)


def format_by_name(name: str) -> Format | None:
    return _BROTLI if name.endswith(f".{_BROTLI.ending}") else None
