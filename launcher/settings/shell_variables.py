"""Writes variables for bash, so that neither a name nor a value can become code."""

import re
import shlex
from collections.abc import Mapping

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# bash evaluates what is assigned to these, as arithmetic or when it traces a command.
_EVALUATED = {"OPTIND", "RANDOM", "SRANDOM", "SECONDS", "HISTCMD", "MAILCHECK", "BASHPID", "PS4"}


def is_assignable(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name not in _EVALUATED


def assignments(env: Mapping[str, str]) -> list[str]:
    """Returns what goes before a command in order to give it these variables."""
    if all(map(is_assignable, env)):
        return [f"{name}={shlex.quote(value)}" for name, value in env.items()]
    return ["env --", *(shlex.quote(f"{name}={value}") for name, value in env.items())]
