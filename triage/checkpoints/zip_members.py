"""Opens a zip's members as torch does: whatever their checksums, flags and local names say."""

import io
import struct
import zipfile
import zlib
from typing import Any, BinaryIO

from ..core.numbers import size
from .limits import LARGEST_ZIP_DIRECTORY, MOST_EXPANSION, Broken, Budget, PastLimit

ZIP_MAGIC = b"PK\x03\x04"

_LOCAL_HEADER = struct.Struct("<4s4xH16xHH")  # magic, method, lengths of name and extra
_CHUNK = 1 << 16


class _Window(io.RawIOBase):
    """Exposes a stretch of another stream."""

    def __init__(self, stream: BinaryIO, start: int, length: int) -> None:
        self._stream, self._start, self._length, self._position = stream, start, length, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._length)[whence]
        if position < 0:
            raise OSError("before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        if self._position >= self._length:
            return 0
        self._stream.seek(self._start + self._position)
        data = self._stream.read(min(len(buffer), self._length - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _DirectoryReader(io.BufferedReader):
    """zipfile takes the directory in one read, so this is where its size can be refused."""

    def read(self, length: int | None = -1, /) -> bytes:
        if length and length > LARGEST_ZIP_DIRECTORY:
            raise PastLimit(f"{size(LARGEST_ZIP_DIRECTORY)} of zip directory")
        return super().read(length)


def directory(stream: BinaryIO, end: int) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(_DirectoryReader(_Window(stream, 0, end))) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError):
        raise Broken("It is truncated or damaged: its zip directory is not at its end.") from None
    if min((member.header_offset for member in members), default=None) != 0:
        # Two archives in one file: zipfile lists the second, and torch may read the first.
        raise Broken("Its zip directory does not describe the start of the file.")
    return members


def first_member(stream: BinaryIO, end: int) -> zipfile.ZipInfo:
    """Returns the first member of an archive without a directory. It runs to the archive's end."""
    method, name, start = _local_header(stream, 0, end)
    member = zipfile.ZipInfo(name)
    member.compress_type, member.header_offset = method, 0
    member.compress_size = member.file_size = end - start
    return member


def open_member(
    stream: BinaryIO, end: int, member: zipfile.ZipInfo, budget: Budget, head: int | None = None
) -> tuple[BinaryIO, int]:
    """Returns the member's stream and length. Given `head`, no more than that is expanded."""
    start = _local_header(stream, member.header_offset, end)[2]
    if start + member.compress_size > end:
        raise Broken(f"Its member {member.filename!r} is truncated.")
    packed = io.BufferedReader(_Window(stream, start, member.compress_size))
    if member.compress_type == zipfile.ZIP_STORED:
        return packed, member.compress_size
    if member.compress_type != zipfile.ZIP_DEFLATED:
        raise Broken(f"Its member {member.filename!r} is packed in a way that torch cannot read.")
    too_large = PastLimit(f"{size(MOST_EXPANSION)} of zip expansion")
    if head is None and member.file_size > budget.expansion:
        raise too_large
    expanded, inflater = io.BytesIO(), zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof and (head is None or expanded.tell() < head):
        data = inflater.unconsumed_tail or packed.read(_CHUNK)
        try:
            added = expanded.write(inflater.decompress(data, head or _CHUNK))
        except zlib.error:
            raise Broken(f"Its member {member.filename!r} is damaged or encrypted.") from None
        if not data and not added:
            break
        # Input counts too, since members can share a stretch that expands to nothing.
        budget.expansion -= max(
            added, len(data) - len(inflater.unconsumed_tail + inflater.unused_data)
        )
        if budget.expansion < 0:
            raise too_large
    length = expanded.tell()
    expanded.seek(0)
    return expanded, length


def _local_header(stream: BinaryIO, offset: int, end: int) -> tuple[int, str, int]:
    if offset + _LOCAL_HEADER.size <= end:
        stream.seek(offset)
        data = stream.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
        magic, method, name_length, extra_length = _LOCAL_HEADER.unpack(data)
        start = offset + _LOCAL_HEADER.size + name_length + extra_length
        if magic == ZIP_MAGIC and start <= end:
            return method, stream.read(name_length).decode(errors="replace"), start
    raise Broken("It is truncated or damaged: a zip member is not where it should be.")
