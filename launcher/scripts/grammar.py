"""Parses bash with tree-sitter, and finds the quotes and expansions inside a word."""

import re
import shlex
import time
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ...triage.core.errors import UserError
from ...triage.core.numbers import size
from .effort import SCANNED_CHARACTER, STATEMENT, Effort
from .script_files import LARGEST_SCRIPT
from .unknowns import marked

ESCAPED_BLANK = "\x01"  # stands in for one that the grammar would skip
NO_PLACE = -1  # the start of a word that is not in the script's own text

_PARSER_SECONDS = 0.4
_MOST_PIPES = 2000
_CHUNK = 256
_CLOSERS = {"${": "}", "$(": ")", "(": ")", '"': '"', "`": "`"}
_OPERATOR = re.compile(r"&&|\|\||[()]")
_REDIRECTION = re.compile(r"(?:\d*|&)(?:>>|>&|<&|>\||<<<|<<-?|[<>])")
_ARRAY = re.compile(r"\w+\+?=\(")
_BLANK_AFTER_BACKSLASH = re.compile(r"(?m)(?<= )\\ (?=[ \t]*(?:#.*)?$)")
_GAP = re.compile(r"(?:\s|\\\n|#[^\n]*)*+")
_OPENS = frozenset("\\'$`\"(")
_PLAIN = re.compile(r"[\w.=+@%-]*")


class Word(NamedTuple):
    source: str  # as it is written
    start: int  # in bytes from the script's start
    values: tuple[str, ...] = ()  # what it expands to


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(source: bytes, effort: Effort | None = None) -> Node:
    """Returns the tree of this very text, or raises a UserError if that is too much work."""
    if len(source) > LARGEST_SCRIPT:
        raise UserError(f"The script is larger than {size(LARGEST_SCRIPT)}.")
    _require_quick(source, effort or Effort())
    return Parser(_language()).parse(source).root_node


def parse_script(text: str, effort: Effort | None = None) -> Node:
    """Where bash ends a continued command, the grammar would read on. No byte changes its place."""
    text = _BLANK_AFTER_BACKSLASH.sub(rf"\\{ESCAPED_BLANK}", text)
    return parse(encoded(re.sub(r"(?<!\\)\\\n(?=[ \t]*(?:\n|#|\Z))", " \n", text)), effort)


def _require_quick(source: bytes, effort: Effort) -> None:
    """Tries the parser, which needs quadratic time and memory for some texts, such as `)))…`."""
    effort.spend(STATEMENT + len(source) * SCANNED_CHARACTER)
    # Where a pipeline has no end, all of that comes after the parser's last read.
    if source.replace(b"||", b"").count(b"|") > _MOST_PIPES:
        raise UserError(f"The script has over {_MOST_PIPES:,} pipes.")
    start = time.thread_time() - effort.parser_seconds

    def read(at: int, _point: object) -> bytes:
        effort.parser_seconds = time.thread_time() - start
        return source[at : at + _CHUNK] if effort.parser_seconds < _PARSER_SECONDS else b""

    Parser(_language()).parse(read)
    if effort.parser_seconds >= _PARSER_SECONDS:
        raise UserError("The script takes too long to parse. See that it is valid bash.")


def first_error(node: Node) -> int | None:
    """Returns the first line that is not valid bash."""
    while node.has_error and not node.is_error and not node.is_missing:
        if not (child := next((child for child in node.children if child.has_error), None)):
            break
        node = child
    return node.start_point.row + 1 if node.has_error else None


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def text_of(node: Node) -> str:
    return text_between(node, node.start_byte, node.end_byte)


def text_between(node: Node, start: int, end: int) -> str:
    return (node.text or b"")[start - node.start_byte : end - node.start_byte].decode(
        errors="surrogateescape"
    )


def end_of(text: str, at: int, inside: str = "") -> int:
    """Returns the end of the escape, quote, expansion or single character that starts at `at`."""
    if text[at] not in _OPENS:
        return at + 1
    if text[at] == "\\":
        return min(at + 2, len(text))
    if inside != '"' and text.startswith(("'", "$'"), at):
        quote = re.compile(r"\$'(?:\\.|[^'\\])*'|\$?'[^']*'", re.DOTALL).match(text, at)
        return quote.end() if quote else at + 1
    openers = (
        ("${", "$(", "`")
        if inside == '"'
        else ("${", "$(", "`", '"', *(["("] if inside.endswith("(") else []))
    )
    opener = next((item for item in openers if text.startswith(item, at)), None)
    if not opener:
        return at + 1
    at += len(opener)
    while at < len(text) and text[at] != _CLOSERS[opener]:
        at = past_plain(text, end_of(text, at, opener))
    return min(at + 1, len(text))


def find_outside(text: str, characters: str, start: int = 0) -> int:
    """Finds the first of these that is not quoted, escaped or inside an expansion,
    or else the end.
    """
    while start < len(text) and text[start] not in characters:
        start = past_plain(text, end_of(text, start))
    return start


def past_plain(text: str, at: int) -> int:
    """Skips the letters, digits and signs that mean nothing to bash inside a word."""
    plain = _PLAIN.match(text, at)
    return plain.end() if plain else at


def _past_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def written_words(text: str, offset: int = 0) -> list[Word]:
    """Returns the words of a command or array, without redirections.

    An assigned array is one word. A negative offset stays as it is, for text of no known place.
    """
    return words_and_input(text, offset)[0]


def words_and_input(text: str, offset: int = 0) -> tuple[list[Word], str | None]:
    """Returns the words, and the word after `<<<` if that is the command's input."""
    words: list[Word] = []
    at, counted, here_string = 0, 0, None
    while (at := _past_gap(text, at)) < len(text):
        if text.startswith(("<(", ">("), at):
            end = end_of(_without_process_substitution(text, at), at)
            words.append(Word(shlex.quote(marked(text[at:end])), NO_PLACE))
            at = end
            continue
        if redirection := _REDIRECTION.match(text, at):
            start = _past_gap(text, redirection.end())
            text = _without_process_substitution(text, start)
            at = find_outside(text, " \t\n<>", start)
            if "<" in redirection[0]:
                here_string = text[start:at] if redirection[0] == "<<<" else None
            continue
        end = find_outside(text, " \t\n<>", at)
        if opened := _ARRAY.match(text, at):
            end = opened.end()
            while (end := _past_gap(text, end)) < len(text) and text[end] != ")":
                end = find_outside(text, " \t\n)", end)
            end += 1
        if offset >= 0:
            offset, counted = offset + len(encoded(text[counted:at])), at
        words.append(Word(text[at:end], offset))
        at = end
    return words, here_string


def _without_process_substitution(text: str, at: int) -> str:
    """`<(…)` ends where `$(…)` does, so it is read as that."""
    if not text.startswith(("<(", ">("), at):
        return text
    return f"{text[:at]}${text[at + 1 :]}"


def words_of(text: str, *, with_operators: bool = False) -> list[str]:
    """`with_operators` makes words of the brackets, `&&` and `||` of a `[[ ]]`."""
    words: list[str] = []
    at = 0
    while (at := _past_gap(text, at)) < len(text):
        is_apart = with_operators and words[-1:] != ["=~"]
        sign = is_apart and _OPERATOR.match(text, at)
        end = sign.end() if sign else find_outside(text, " \t\n&|()" if is_apart else " \t\n", at)
        words.append(text[at : max(end, at + 1)])
        at = max(end, at + 1)
    return words
