"""Reads bare pickles, one after another, and torch's format before 1.6, which is such a row."""

from contextlib import suppress
from typing import BinaryIO

from .contents import Contents
from .cursor import Cursor
from .dtypes import storage_type
from .limits import Broken, PastLimit
from .pickle_globals import is_well_formed, verdict
from .pickle_machine import Machine
from .pickle_values import Made, name_of, part
from .tensors import describe

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_LEGACY_VERSION = 1001


def read_pickles(stream: BinaryIO, end: int, contents: Contents, name: str = "") -> None:
    cursor = Cursor(stream, end, contents.budget)
    machine = Machine(cursor, contents)
    is_first = True
    while is_first or not cursor.is_finished():
        value = machine.read()
        if isinstance(value, int) and value == _LEGACY_MAGIC:
            if is_first and contents.format == "pickle":
                contents.format = "torch-legacy"
            _read_legacy(machine, cursor, contents, name)
        else:
            describe(value, contents, name)
        is_first = False


def is_unmarked_pickle(stream: BinaryIO, end: int, contents: Contents) -> bool:
    """Protocols 0 and 1 have no header, and much plain text starts as they do."""
    trial = Contents(budget=contents.budget)
    stream.seek(0)
    is_whole = False
    with suppress(Broken):
        try:
            read_pickles(stream, end, trial)
            is_whole = True
        except PastLimit:
            is_whole = True  # what follows the limit may be anything
    stream.seek(0)
    names = [name for name in trial.imports if is_well_formed(name)]
    is_known = any(verdict(name) != "unknown-imports" for name in names)
    return is_whole or is_known or bool(names and trial.calls)


def storage_sizes(machine: Machine) -> dict[str, int]:
    """Returns the bytes that each key must hold. It empties the machine's list."""
    sizes: dict[str, int] = {}
    while machine.storages:
        fields = machine.storages.pop().arguments
        key, elements = part(fields, 2), part(fields, 4)
        if not isinstance(key, str | int) or not isinstance(elements, int) or elements < 0:
            raise Broken("A reference to a tensor's data is damaged.")
        sizes[str(key)] = elements * storage_type(name_of(part(fields, 1)))[1]
    return sizes


def _read_legacy(machine: Machine, cursor: Cursor, contents: Contents, name: str) -> None:
    version = machine.read()
    if not isinstance(version, int) or version != _LEGACY_VERSION:
        describe(version, contents, name)
        contents.obstacle = contents.obstacle or "Its header has a version that torch never wrote."
        return
    machine.read()  # facts about the machine that saved it
    describe(machine.read(), contents, name)
    keys = machine.read()
    sizes = storage_sizes(machine)
    listed = keys.items if isinstance(keys, Made) else [None]
    if len(listed) != len(sizes):
        raise Broken("Its list of tensor data does not match its tensors.")
    for key in listed:
        if not isinstance(key, str | int) or str(key) not in sizes:
            raise Broken("Its list of tensor data does not match its tensors.")
        cursor.skip(8 + sizes[str(key)])  # a count, then the elements
