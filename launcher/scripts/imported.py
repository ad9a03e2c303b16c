"""Defines what an import gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...triage.core.findings import Finding
from ..settings import Settings
from ..settings.companion import Companion
from ..settings.script_inputs import ScriptInputs
from .grammar import Word
from .trace import Call


class Choice(NamedTuple):
    """Describes a command that the user may pick."""

    place: str  # its line, or another file's name and line
    command: tuple[str, ...]
    run_count: int  # more than 1 for a sweep
    label: str  # its start, and what tells it from the other choices


@dataclass(frozen=True)
class Imported:
    settings: Settings
    inputs: ScriptInputs
    findings: tuple[Finding, ...]  # about the import itself
    sourced: tuple[str, ...]  # the skipped commands that would have changed the environment
    text: str
    call: Call
    written: tuple[Word, ...]
    unset: tuple[str, ...]  # variables that the command needs, and nothing sets
    missing_arguments: tuple[int, ...]  # likewise, counted from 1
    computed: Mapping[str, str]  # variables that only running something gives, and their sources
    choices: tuple[Choice, ...]
    pick: int  # the number of the imported choice, from 1
    grid: Mapping[str, tuple[str, ...]]  # the values of a loop around it
    companions: tuple[Companion, ...] = ()  # the script's background servers, which are offered
