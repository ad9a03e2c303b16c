"""Splits a printed command into words, and marks those that the text leaves open."""

import re
import shlex
from collections.abc import Callable
from itertools import groupby, pairwise

from ....triage.core.errors import UserError
from ...frameworks.base import Command
from ...scripts.escapes import unescaped
from ...scripts.grammar import find_outside, written_words
from ...scripts.unknowns import MARK, marked
from ...settings import UNKNOWN_END, UNKNOWN_START
from ...settings.shell_words import split_words

REST = marked("the rest of the command")
OTHER_OPTIONS = marked("any other options")

# bash quotes each traced word that has a special character, and dash quotes none.
_TRACED_WORD = re.compile(
    r"""(?:\w+\+?=)?(?:\$'(?:\\.|[^'\\])*+'|(?:'[^']*+'|\\')++)(?= |$)"""
    r"""|[^\s'"\\\[\]{}()$]++(?= |$)"""
)
_TRACED_LINE = re.compile(rf"(?:(?:{_TRACED_WORD.pattern}) ?)*+")
_OPEN_QUOTE = re.compile(rf"{_TRACED_LINE.pattern}(?:\w+=)?(?:'[^']*+'|\\')*+'[^']*+")
_NAME = re.compile(r"(?:[\w.+~@-]+=)?")
_HOME = re.compile(r"(?:[\w.+-]+=)?~(?=/|$)")
_OPTION = re.compile(r"--?[A-Za-z]|[+~]{0,2}[A-Za-z_][\w.@/-]*=")
_FLAG = re.compile(r"--?[A-Za-z][^=]*")
_ONE_VALUE = re.compile(r"-?[\d.]+(?:e-?\d+)?|\S*/\S+|\S+\.\w{2,8}")  # a number or a path
_MOST_VALUES = 100
_ELLIPSIS = re.compile(r"(?:\.\.\.|…)$|^[\[<(](?:\.\.\.|…|truncated)")


def has_open_quote(traced: str) -> bool:
    """Returns whether a word in bash's trace goes on in the next line."""
    return _OPEN_QUOTE.fullmatch(traced) is not None


def traced_words(text: str) -> Command | None:
    """Returns the words that `set -x` printed, or None where the shell did not quote them."""
    if has_open_quote(text):
        complete = _TRACED_LINE.match(text)
        return (*(traced_words(complete[0] if complete else "") or ()), REST)
    if not _TRACED_LINE.fullmatch(text):
        return None
    return tuple(map(_untraced, _TRACED_WORD.findall(text)))


def _untraced(word: str) -> str:
    name, is_escaped, escaped = word.partition("$'")
    if is_escaped and "'" not in name:
        return name + unescaped(escaped[:-1])
    return "".join(shlex.split(word)) if "'" in word else word


def typed_commands(text: str) -> list[Command]:
    """Returns each command of a list or a pipeline that a user typed, without redirections."""
    commands: list[list[str]] = [[]]
    for word in written_words(text):
        rest = word.source
        while rest:
            end = find_outside(rest, "|&;")
            commands[-1] += [_typed_word(rest[:end])] if end else []
            commands += [[]] if end < len(rest) else []
            rest = rest[end + 1 :]
    return [tuple(words) for words in commands if words]


def _typed_word(source: str) -> str:
    """Marks a value that only the user's shell could give, such as `$MODEL` or `~`."""
    if home := _HOME.match(source):
        return f"{home[0][:-1]}{marked('~')}{_typed_word(source[home.end() :])}"
    try:
        return "".join(split_words(source))
    except UserError:
        name = _NAME.match(source)
        start = name.end() if name else 0
        return source[:start] + marked(source[start:])


def joined_words(text: str) -> list[str]:
    """Splits arguments that were joined with spaces. A value in brackets stays one word."""
    words: list[str] = []
    depth = 0
    for part in text.split(" "):
        if depth > 0 and not part.startswith("--"):
            words[-1] += f" {part}"
        else:
            words.append(part)
            depth = 0
        depth += sum(map(part.count, "[{")) - sum(map(part.count, "]}"))
    return words


def with_doubts_marked(options: Command, is_list: Callable[[str], bool]) -> Command:
    """Marks a flag's values where unquoted text does not show whether they are one or several."""
    words: list[str] = []
    for is_option, group in groupby(options, lambda word: bool(_OPTION.match(word))):
        values, before = list(group), words[-1] if words else ""
        is_clear = (len(values) == 1 and "=" not in before) or all(
            map(_ONE_VALUE.fullmatch, values)
        )
        if is_option or is_clear or not before or is_list(before):
            words += values
        elif "=" in before:
            name, _, first = before.partition("=")
            words[-1] = f"{name}={_doubtful([first, *values])}"
        else:
            words.append(_doubtful(values))
    return tuple(words)


def _doubtful(values: list[str]) -> str:
    return f"{UNKNOWN_START}{' '.join(values)}{UNKNOWN_END}"


def with_omissions_marked(command: Command, *, is_truncated: bool) -> Command:
    """Marks where a person shortened the command, and its end if the text stops too early."""
    words = [
        marked(word) if _ELLIPSIS.search(word) and " " not in word else word for word in command
    ]
    return (*words, REST) if is_truncated and REST not in words else tuple(words)


def has_missing_options(options: Command) -> bool:
    """Returns whether a mark stands for entire options, and not only for a flag's value."""
    return any(
        MARK.fullmatch(word) and (word in {REST, OTHER_OPTIONS} or not _FLAG.fullmatch(before))
        for before, word in pairwise(("", *options))
    )


def with_short_lists(command: Command) -> Command:
    """Marks the end of a very long list of values, over which every edit would be slow."""
    words: list[str] = []
    for is_option, group in groupby(command, lambda word: bool(_OPTION.match(word))):
        values = list(group)
        if not is_option and (more := values[_MOST_VALUES:]):
            values[_MOST_VALUES:] = [marked(f"{len(more)} more")]
        words += values
    return tuple(words)
