"""Tells a file's format by its content, and reads it."""

import tarfile
import zipfile
from contextlib import suppress
from typing import BinaryIO

from . import arrays
from .contents import Contents, Format
from .cursor import Cursor
from .limits import DEEPEST_ARCHIVE, MOST_INSTRUCTIONS, Broken, PastLimit
from .pickle_machine import Machine
from .pickles import is_unmarked_pickle, read_pickles, storage_sizes
from .tensors import describe
from .zip_members import ZIP_MAGIC, directory, first_member, open_member

_HEAD = 512
_MEMBER_COST = 100  # in instructions, so that many small members cannot take longer than one
_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_PACKED = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"7z\xbc\xaf": "7z",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\x78\x5e": "zlib",
    b"\x78\x9c": "zlib",
}
_CHECKPOINT_ENDINGS = (
    *(".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle", ".joblib", ".npy", ".npz"),
    *(".safetensors", ".tar", ".pt.gz", ".pth.gz", ".pkl.gz"),
)


class Foreign(Broken):
    """Says that a file is in none of the formats. In a folder or an archive, that is usual."""


def has_checkpoint_name(name: str) -> bool:
    """A name never decides a format, only whether foreign content is worth reporting."""
    return name.lower().endswith(_CHECKPOINT_ENDINGS)


def starts_like_a_checkpoint(head: bytes) -> bool:
    marks = (ZIP_MAGIC, arrays.NPY_MAGIC, *_PICKLE_STARTS)
    return head.startswith(marks) or arrays.is_safetensors(head)


def read(stream: BinaryIO, end: int, contents: Contents, name: str = "", depth: int = 0) -> None:
    """Reads one file into the contents. `name` and `depth` are those of an archive's member."""

    def found(format: Format) -> None:
        if not depth:
            contents.format = format

    stream.seek(0)
    head = stream.read(_HEAD)
    stream.seek(0)
    if head.startswith(ZIP_MAGIC):
        found("zip")
        _Archive(stream, end, contents, name, depth).read()
    elif head.startswith(arrays.NPY_MAGIC):
        found("npy")
        if arrays.read_npy_header(stream, end, contents, name):
            read_pickles(stream, end, contents, name)
    elif arrays.is_safetensors(head) and not _hides_a_pickle(stream, end, contents):
        found("safetensors")
        arrays.read_safetensors(stream, end, contents)
    elif head.startswith(_PICKLE_STARTS) or is_unmarked_pickle(stream, end, contents):
        found("pickle")
        read_pickles(stream, end, contents, name)
        if _is_tar(head):  # which torch would open as one
            raise Broken("It is a tar archive as well as a pickle. Unpack it, and inspect that.")
    else:
        raise Foreign(_about_foreign(head))


def _hides_a_pickle(stream: BinaryIO, end: int, contents: Contents) -> bool:
    """A header's length can be chosen to read as pickle instructions too."""
    trial = Contents(budget=contents.budget)
    with suppress(Broken):
        read_pickles(stream, end, trial)
    stream.seek(0)
    return bool(trial.imports) and is_unmarked_pickle(stream, end, contents)


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _about_foreign(head: bytes) -> str:
    if not head:
        return "It is empty."
    if head.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer, not the file itself. `git lfs pull` fetches that."
    if head.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "It is a web page, as a failed download leaves."
    if not head.strip(b"\0"):
        return "It starts with zeros, as a file does whose writing was truncated."
    packed = (tool for magic, tool in _PACKED.items() if head.startswith(magic))
    if tool := "tar" if _is_tar(head) else next(packed, None):
        return f"It is packed with {tool}. Unpack it, and inspect what comes out."
    return "It is not a torch file, pickle, NumPy file or safetensors file."


class _Archive:
    def __init__(
        self, stream: BinaryIO, end: int, contents: Contents, name: str, depth: int
    ) -> None:
        self._stream, self._end, self._contents = stream, end, contents
        self._name, self._depth = name, depth

    def read(self) -> None:
        if self._depth >= DEEPEST_ARCHIVE:
            raise PastLimit(f"{DEEPEST_ARCHIVE} archives inside each other")
        try:
            members = directory(self._stream, self._end)
        except Broken:
            with suppress(
                Broken
            ):  # torch writes its pickle first, so a truncated file still has it
                self._read_members([first_member(self._stream, self._end)])
            raise
        self._read_members(members)

    def _read_members(self, members: list[zipfile.ZipInfo]) -> None:
        """Reads them all, even after a broken one, which may be there to hide the next."""
        # torch finds members whatever their case, in the first one's folder.
        folder = members[0].filename.lower().partition("/")[0]
        sizes = {
            item.filename.lower().removeprefix(f"{folder}/"): item.file_size for item in members
        }
        is_torch = any(item.filename.lower() == f"{folder}/data.pkl" for item in members)
        self._contents.is_compressed |= any(item.compress_type for item in members)
        if not self._depth and is_torch:
            self._contents.format = "torchscript" if "constants.pkl" in sizes else "torch-zip"
        elif not self._depth and all(name.endswith(".npy") for name in sizes):
            self._contents.format = "npz"
        problems: list[Broken] = []
        for member in members:
            path = member.filename.lower()
            if is_torch and path.startswith((f"{folder}/data/", f"{folder}/constants/")):
                continue  # raw numbers, which are never unpickled
            self._contents.budget.instructions -= _MEMBER_COST
            if self._contents.budget.instructions < 0:
                raise PastLimit(f"{MOST_INSTRUCTIONS // _MEMBER_COST:,} archive members")
            try:
                if path == f"{folder}/data.pkl":
                    self._read_torch_pickle(member, sizes)
                else:
                    self._read_other(member)
            except Broken as problem:
                problems.append(problem)
        if is_torch and not {"version", ".data/version"} & sizes.keys():
            problems.append(Broken("It lacks the version record that torch requires."))
        if problems:
            raise problems[0]

    def _open(self, member: zipfile.ZipInfo, head: int | None = None) -> tuple[BinaryIO, int]:
        return open_member(self._stream, self._end, member, self._contents.budget, head)

    def _read_torch_pickle(self, member: zipfile.ZipInfo, sizes: dict[str, int]) -> None:
        cursor = Cursor(*self._open(member), self._contents.budget)
        machine = Machine(cursor, self._contents)
        describe(machine.read(), self._contents, self._name)
        for key, needed in storage_sizes(machine).items():
            if sizes.get(f"data/{key}".lower(), -1) < needed:
                raise Broken(f"The data of a tensor (record {key[:40]!r}) is missing or truncated.")
        while not cursor.is_finished():
            machine.read()

    def _read_other(self, member: zipfile.ZipInfo) -> None:
        name = "/".join(filter(None, [self._name, member.filename.removesuffix(".npy")]))
        start, _ = self._open(member, _HEAD)
        if start.read(len(arrays.NPY_MAGIC)) == arrays.NPY_MAGIC:
            start.seek(0)
            start, _ = self._open(member, arrays.npy_header_end(start.read(12)))
            if not arrays.read_npy_header(start, member.file_size, self._contents, name):
                return  # plain numbers need no expanding
        try:
            read(*self._open(member), self._contents, name, self._depth + 1)
        except Foreign as foreign:
            if has_checkpoint_name(member.filename):
                raise Broken(f"Its member {member.filename!r} was not read. {foreign}") from None
