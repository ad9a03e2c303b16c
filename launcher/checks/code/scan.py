"""Defines what reading a program's files gives."""

from typing import NamedTuple

import msgspec

MOST_FILES = 150


class Entry(NamedTuple):
    """Names a file or a module that the run loads."""

    target: str  # an absolute path, or a module's dotted name
    roots: tuple[str, ...]  # the project's folders in which imports are looked for, in order
    is_script: bool = False
    functions: tuple[str, ...] = ()  # which the framework calls
    taken: str = ""  # a name that the framework takes out of the module
    option: str = ""  # which names it
    is_reward: bool = False


class Spot(msgspec.Struct, frozen=True):
    subject: str  # a name, or a module
    file: str  # empty where an option names the module
    line: int
    is_certain: bool
    is_annotation: bool = False


class Scan(msgspec.Struct):
    files: dict[str, bool] = {}  # whether each is surely loaded
    unread: list[str] = []  # of those, the ones that could not be parsed
    undefined: list[Spot] = []
    foreign_imports: list[Spot] = []  # of what is not in the project's folders
    broken_imports: list[Spot] = []  # of what the project's own packages and modules lack
    gpu_uses: list[Spot] = []
    changes_path: bool = False
    is_complete: bool = True  # it met no more than MOST_FILES
