"""Reads resources/checks, where each check has its id, its description and its examples."""

from typing import Annotated

import msgspec
from msgspec import field

from ...resources import FOLDER
from ...triage.core.data_files import Table, read_data_file
from ...triage.core.framework_facts import framework_facts


class Example(Table, frozen=True):
    """Describes settings for which the check must fire."""

    start: str | None = None  # a framework, or FRAMEWORK/PRESET; without one, `words` is a command
    version: str | None = None  # of the installed framework
    words: str = ""  # added to the command, and quoted as for bash
    env: dict[str, str] = field(default_factory=dict[str, str])
    files: dict[str, str] = field(default_factory=dict[str, str])  # in the working folder
    companion: str = ""  # its variables and its command, quoted as for bash
    given: str | None = None  # a state of the machine, which the tests set up by this name


class Check(Table, frozen=True):
    id: str
    about: str
    examples: Annotated[tuple[Example, ...], msgspec.Meta(min_length=1)]


class CheckGroup(Table, frozen=True):
    title: str
    checks: tuple[Check, ...] = field(name="check")


def check_groups() -> list[CheckGroup]:
    """Returns the groups that all frameworks share, and then each framework's own."""
    names = sorted(path.stem for path in (FOLDER / "checks").glob("*.toml"))
    names.sort(key=lambda name: name in framework_facts())
    return [read_data_file(f"checks/{name}.toml", CheckGroup) for name in names]
