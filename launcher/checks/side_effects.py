"""Recognises the few commands that can be seen to write no file, such as smoke tests."""

import ast
import re
from pathlib import Path

from ..host.small_files import read_small
from ..scripts.unparsed_script import script_of
from ..settings import Settings, is_python

_QUIET_COMMANDS = {
    *("echo", "printf", "sleep", "true", "false", "exit", "test", "[", ":", "seq", "cat", "env"),
    *("printenv", "kill", "ulimit", "set", "for", "done", "fi", "pwd", "date", "nvidia-smi"),
}
_SHELL_KEYWORDS = re.compile(r"^(?:\s*(?:if|then|else|elif|while|until|do|exec|!)(?:\s|$))*")
_QUIET_MODULES = {"argparse", "json", "math", "os", "random", "signal", "sys", "time"}
_QUIET_IN_OS = {"environ", "getenv", "getpid", "kill", "path", "abort", "_exit"}
_LOUD_NAMES = {"open", "exec", "eval", "compile", "getattr", "__import__", "FileType"}


def writes_nothing(settings: Settings) -> bool:
    """Returns True only where all of the program's code is at hand, and none of it writes."""
    command = settings.command
    if not command or settings.pre_command.strip():
        return False
    inline = command[2] if command[1:2] == ("-c",) and command[2:] else None
    if is_python(command[0]):
        script = Path(settings.folder, *command[1:2])
        return _is_quiet_python(inline or read_small(script))
    if inline and Path(command[0]).name in {"bash", "sh"}:
        return _is_quiet_shell(inline)
    if script := script_of(command):
        return _is_quiet_shell(read_small(Path(settings.folder, script[0])))
    return command[0] in _QUIET_COMMANDS - {"env"}


def _is_quiet_python(source: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return bool(source) and all(map(_is_quiet_node, nodes))


def _is_quiet_node(node: ast.AST) -> bool:
    match node:
        case ast.Import(names):
            return all(item.name in _QUIET_MODULES and not item.asname for item in names)
        case ast.ImportFrom(module):
            return module in _QUIET_MODULES - {"os"}
        case ast.Attribute(ast.Name("os"), name):
            return name in _QUIET_IN_OS
        case ast.Name(name) | ast.Attribute(_, name):
            return name not in _LOUD_NAMES
        case _:
            return True


def _is_quiet_shell(source: str) -> bool:
    # Quoted text becomes a word that is not a quiet command. Comments and `2>&1` go.
    text = r"""'[^']*'|"(?:[^"$`]|\$[\w{#?$@*])*"|((?:^|(?<=\s))#.*|\d?>&\d)"""
    code = re.sub(text, lambda found: "" if found[1] else "TEXT", source)
    if not source or re.search(r"[>`]|\benv\s+\w", code):
        return False
    commands = (_SHELL_KEYWORDS.sub("", part).split() for part in re.split(r"[;|&\n(]", code))
    return all(words[0].rstrip(")") in _QUIET_COMMANDS for words in commands if words)
