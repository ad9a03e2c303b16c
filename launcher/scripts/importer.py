"""Turns a launch script into settings, without running any of it."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from tree_sitter import Node

from ...triage.core.errors import UserError
from ...triage.core.findings import Evidence, Finding, Fix
from ...triage.core.numbers import count
from ..frameworks import framework_of
from ..host.patches import checkout_top
from ..settings import UNKNOWN_START, Settings
from .grammar import ESCAPED_BLANK, Word, encoded, parse
from .interpreter import Call, ScriptInterpreter
from .shell_state import State

SKIPPED_SOURCE = "skipped-source"

_LARGEST_SCRIPT = 1 << 20
_WRAPPERS = {"exec", "nohup", "time", "command", "env"}
_TRAINERS = re.compile(
    r"torchrun|accelerate|deepspeed|megatron|swift|llamafactory-cli|srun|mpirun|uv|python[\d.]*"
)
_CHORES = re.compile(
    r"mkdir|rm|cp|mv|ln|ls|cat|tee|touch|chmod|sleep|date|ulimit|trap|pip3?|git|ray"
)
_SHELLS_OWN = {"PWD", "OLDPWD", "SHLVL", "_"}
_BLANK_AFTER_BACKSLASH = re.compile(r"(?m)(?<= )\\ (?=[ \t]*(?:#.*)?$)")
_MOST_LISTED = 20


@dataclass(frozen=True)
class Imported:
    settings: Settings
    findings: tuple[Finding, ...]  # about the import itself
    sourced: tuple[str, ...]  # the skipped commands that would have changed the environment
    text: str
    call: Call
    written: tuple[Word, ...]
    computed: Mapping[str, str]  # variables that the script sets from a command's output


def read_script(path: Path) -> str:
    """Returns the script's text with its own line ends."""
    try:
        if path.is_dir() or path.stat().st_size > _LARGEST_SCRIPT:
            raise UserError(f"{path} is not a shell script.")
        with path.open("rb") as file:
            data = file.read(_LARGEST_SCRIPT)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", errors="replace")
    return data.decode(errors="surrogateescape")


def import_file(path: Path, folder: str, given: Mapping[str, str] | None = None) -> Imported:
    return import_text(read_script(path), folder, path.absolute(), given=given)


def usual_folder(script: Path) -> str:
    """Launch scripts are written to be started from their checkout's top."""
    return checkout_top(script)


def import_text(
    text: str,
    folder: str,
    path: Path | None = None,
    arguments: tuple[str, ...] = (),
    given: Mapping[str, str] | None = None,
) -> Imported:
    """`given` is added to the environment, and stands in for what the script would compute."""
    given = given or {}
    if "\0" in text:
        raise UserError("That is not a shell script: it holds NUL characters.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    folder, name = str(Path(folder).absolute()), str(path or "bash")
    inherited = {**os.environ, "PWD": folder}
    variables = {
        key: {"0": value} for key, value in {**inherited, **given, "BASH_SOURCE": name}.items()
    }
    interpreter = ScriptInterpreter(
        State(name, folder, variables, {*inherited, *given}, list(arguments)), given
    )
    try:
        root = parse(encoded(_for_the_grammar(text)))
        interpreter.script(root)
    except RecursionError:
        raise UserError("The script nests too deeply to be followed.") from None
    calls = [call for call in map(_unwrapped, interpreter.calls) if call.command]
    broken = _first_error(root)
    if not calls or _rank(call := max(calls, key=_rank))[0] == _Likelihood.CHORE:
        hint = f" Line {broken} is not valid bash." if broken else ""
        raise UserError(f"The script has no command to run.{hint}")
    env = {
        key: value
        for key, value in sorted(call.env.items())
        if inherited.get(key) != value and key not in _SHELLS_OWN
    }
    settings = Settings(
        call.command, call.folder, env=env, script=path and str(path), trusted="none"
    )
    skipped = [other for other in calls if other is not call]
    sourced = [
        other for other in skipped if _changes_environment(other) and other.line <= call.line
    ]
    findings = [*_about_skipped(skipped, sourced), *_about_the_way(call, interpreter, broken)]
    return Imported(
        settings,
        tuple(findings),
        tuple(shlex.join(c.command) for c in sourced),
        text,
        call,
        tuple(interpreter.assigner.written),
        interpreter.assigner.computed,
    )


def _for_the_grammar(text: str) -> str:
    """Where bash ends a continued command, the grammar would read on. No byte changes its place."""
    text = _BLANK_AFTER_BACKSLASH.sub(rf"\\{ESCAPED_BLANK}", text)
    return re.sub(r"(?<!\\)\\\n(?=[ \t]*(?:\n|#|\Z))", " \n", text)


def _first_error(node: Node) -> int | None:
    while node.has_error and not node.is_error and not node.is_missing:
        if not (child := next((child for child in node.children if child.has_error), None)):
            break
        node = child
    return node.start_point.row + 1 if node.has_error else None


def _unwrapped(call: Call) -> Call:
    words, env = list(call.words), dict(call.env)
    while len(words) > 1 and words[0].source in _WRAPPERS and not words[1].source.startswith("-"):
        is_env = words.pop(0).source == "env"
        while is_env and len(words) > 1 and re.match(r"\w+=", "".join(words[0].values)):
            name, _, env[name] = "".join(words.pop(0).values).partition("=")
    return replace(call, words=tuple(words), env=env)


class _Likelihood(IntEnum):
    """Says how likely a command is to be the training."""

    CHORE = -1
    OTHER = 0
    PYTHON = 1
    LAUNCHER = 2
    FRAMEWORK = 3


def _rank(call: Call) -> tuple[_Likelihood, bool, int]:
    """Ranks highest the first command of a known framework, or else the longest likely one."""
    command = call.command
    program, is_sure = Path(command[0]).name, call.doubt is None
    if framework_of(Settings(command, call.folder)).id not in {"script", "command"}:
        return _Likelihood.FRAMEWORK, is_sure, 0
    if _TRAINERS.fullmatch(program) and "-c" not in command[:2] and "pip" not in command[:3]:
        likelihood = _Likelihood.PYTHON if program.startswith("python") else _Likelihood.LAUNCHER
    elif (_CHORES.fullmatch(program) and "submit" not in command) or _changes_environment(call):
        likelihood = _Likelihood.CHORE
    else:
        likelihood = _Likelihood.OTHER
    return likelihood, is_sure, len(command)


def _changes_environment(call: Call) -> bool:
    command = call.command
    is_activation = command[0] in {"conda", "mamba", "micromamba"} and "activate" in command
    return is_activation or command[0] in {"source", ".", "module", "eval"}


def _listed(calls: list[Call]) -> str:
    rows = dict.fromkeys(f"{call.line}: {shlex.join(call.command)[:160]}" for call in calls)
    more = f"\n… and {len(rows) - _MOST_LISTED} more" if len(rows) > _MOST_LISTED else ""
    return "```\n" + "\n".join(list(rows)[:_MOST_LISTED]).replace("```", "'''") + f"{more}\n```"


def _about_skipped(skipped: list[Call], sourced: list[Call]) -> list[Finding]:
    findings: list[Finding] = []
    if sourced:
        explanation = f"What they set is missing here.\n{_listed(sourced)}"
        fix = Fix(
            "Make them the set-up snippet",
            "Or pick that environment's interpreter, or run the script as it is.",
            "manual",
        )
        evidence = Evidence(sourced[0].line, shlex.join(sourced[0].command)[:600])
        title = "Commands that change the environment were skipped"
        findings.append(
            Finding(SKIPPED_SOURCE, "config", "warning", title, explanation, evidence, (fix,))
        )
    if others := [call for call in skipped if call not in sourced]:
        title = (
            f"{count(len(others), 'other command')} of the script "
            f"{'is' if len(others) == 1 else 'are'} skipped"
        )
        findings.append(Finding("skipped-commands", "config", "info", title, _listed(others)))
    return findings


def _about_the_way(call: Call, interpreter: ScriptInterpreter, broken: int | None) -> list[Finding]:
    notes: list[tuple[str, str]] = []
    if broken:
        notes.append(
            (f"Line {broken} could not be read as bash", "See that the form has every option.")
        )
    if any(ESCAPED_BLANK in word.source for word in call.words):
        text = (
            "So bash ends the command there, and the options below it are lost. Remove the blank."
        )
        notes.append(("A blank follows a backslash in the command", text))
    if call.doubt:
        notes.append(("The script may not reach this command", f"That depends on `{call.doubt}`."))
    if stop := next((item for item in interpreter.exits if item[0] <= call.line), None):
        notes.append(
            (
                f"The script would stop at line {stop[0]}",
                f"With no arguments and Trainmedic's environment, {stop[1]} there.",
            )
        )
    if unset := sorted(os.environ.keys() - call.env.keys()):
        notes.append(
            (
                f"The script unsets {', '.join(unset)}",
                "The run inherits that all the same, unless its set-up snippet unsets it.",
            )
        )
    if interpreter.assigner.computed and any(UNKNOWN_START in word for word in call.command):
        title = (
            f"The script computes {', '.join(interpreter.assigner.computed)} by running commands"
        )
        notes.append((title, "Give such a variable a value, and what depends on it is filled in."))
    return [Finding("import-doubt", "config", "warning", title, text) for title, text in notes]
