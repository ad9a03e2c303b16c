"""Reads a `ray job submit` command."""

from typing import NamedTuple

from .leading_flags import Command, Leading, leading_flags, program_at

_SWITCHES = {"--no-wait", "-v", "--verbose", "--help"}


class Submit(NamedTuple):
    at: int  # the place of `ray`
    flags: Leading
    entrypoint: Command


def submit_in(command: Command) -> Submit | None:
    at = program_at(command, ["ray"])
    if at is None or command[at + 1 : at + 3] != ("job", "submit"):
        return None
    flags = leading_flags(command, at + 3, _SWITCHES)
    entrypoint = command[flags.end :]
    if "--" not in command[at : flags.end]:  # Ray then takes its flags from anywhere
        later = leading_flags(command, _first_flag(command, flags.end), _SWITCHES)
        flags = flags._replace(flags=flags.flags + later.flags)
        entrypoint = command[flags.end : _first_flag(command, flags.end)] + command[later.end :]
    return Submit(at, flags, entrypoint) if entrypoint else None


def _first_flag(command: Command, start: int) -> int:
    places = range(start, len(command))
    return next((at for at in places if command[at].startswith("-")), len(command))
