"""Gives a new shell the variables that bash sets by itself: their values, or else marks."""

import os
import socket
from collections.abc import Collection

from .field_splitting import BLANKS
from .shell_state import State
from .unknowns import marked

# The environment's value of these is replaced, and a run does not inherit theirs.
OWN_TO_EACH_SHELL = {"PWD", "OLDPWD", "SHLVL", "_", "IFS", "OPTIND"}

# Bash keeps changing these, whatever a script assigns.
_CHANGING = (
    *("RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "EPOCHREALTIME", "LINENO", "HISTCMD", "_"),
    *("BASHPID", "PPID", "BASH_COMMAND", "BASH_SUBSHELL", "BASH_MONOSECONDS", "BASH_TRAPSIG"),
    *("SHELLOPTS", "BASHOPTS", "BASH_ARGV0"),
)
_CHANGING_LISTS = (
    *("BASH_ALIASES", "BASH_ARGC", "BASH_ARGV", "BASH_CMDS", "BASH_LINENO", "BASH_VERSINFO"),
    *("DIRSTACK", "FUNCNAME", "GROUPS", "PIPESTATUS"),
)
# These depend on how bash was built or started, unless the environment has them.
_OF_THE_BUILD = (
    *("BASH", "BASH_VERSION", "BASH_LOADABLES_PATH", "BASH_EXECUTION_STRING", "COMP_WORDBREAKS"),
    *("HOSTTYPE", "MACHTYPE", "OSTYPE", "PATH", "SHELL", "SHLVL", "TERM"),
)
_SET_BY_BUILTINS = ("BASH_REMATCH", "MAPFILE", "OPTARG", "REPLY")


def add_own_variables(state: State, given: Collection[str]) -> None:
    """A variable that the user has given keeps that value."""
    variables, unknowns = state.variables, state.unknowns
    usual = {"HOSTNAME": socket.gethostname(), "UID": str(os.getuid()), "EUID": str(os.geteuid())}
    for name, text in (usual | {"PS4": "+ "}).items():
        variables.setdefault(name, {"0": text})
    for name, text in {"IFS": BLANKS, "OPTIND": "1", "OPTERR": "1", "PWD": state.folder}.items():
        variables[name] = {"0": text}
    for name in _SET_BY_BUILTINS:
        variables.setdefault(name, {})
    for name in (*_CHANGING, *_CHANGING_LISTS, *_OF_THE_BUILD):
        if name not in given and (name not in variables or name in OWN_TO_EACH_SHELL):
            mark = marked(f"${name}")
            variables[name] = {"0": unknowns.spread(mark) if name in _CHANGING_LISTS else mark}
            if name not in _CHANGING_LISTS:
                unknowns.computed[name] = "set by bash"
                unknowns.blame([mark], [name])
    state.attributes |= dict.fromkeys((*_CHANGING, *_CHANGING_LISTS, "UID", "EUID"), "r")
    set_source(state, state.name)


def set_source(state: State, path: str) -> None:
    """Sets BASH_SOURCE, whose later items name the callers."""
    callers = state.unknowns.spread(marked("${BASH_SOURCE[@]:1}"))
    state.variables["BASH_SOURCE"] = {"0": path, "1": callers}
