"""Parses bash with tree-sitter, and finds the quotes and expansions inside a word."""

import re
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

ESCAPED_BLANK = "\x01"  # stands in for one that the grammar would skip

_CLOSERS = {"${": "}", "$(": ")", "(": ")", '"': '"', "`": "`"}
_OPERATOR = re.compile(r"&&|\|\||[()]")
_REDIRECTION = re.compile(r"(?:\d*|&)(?:>>|>&|<&|>\||<<<|<<-?|[<>])")
_ARRAY = re.compile(r"\w+\+?=\(")
_GAP = re.compile(r"(?:\s|\\\n|#[^\n]*)*")


class Word(NamedTuple):
    source: str  # as it is written
    start: int  # in bytes from the script's start
    values: tuple[str, ...] = ()  # what it expands to


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(source: bytes) -> Node:
    return Parser(_language()).parse(source).root_node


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
        at = end_of(text, at, opener)
    return min(at + 1, len(text))


def find_outside(text: str, characters: str, start: int = 0) -> int:
    """Finds the first of these that is not quoted, escaped or inside an expansion,
    or else the end.
    """
    while start < len(text) and text[start] not in characters:
        start = end_of(text, start)
    return start


def _past_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def written_words(text: str, offset: int = 0) -> list[Word]:
    """Returns the words of a command or array, without redirections.

    An assigned array is one word.
    """
    words: list[Word] = []
    at = 0
    while (at := _past_gap(text, at)) < len(text):
        if text.startswith(("<(", ">("), at):  # as unknowable as `$(…)`
            text = f"{text[:at]}${text[at + 1 :]}"
        if redirection := _REDIRECTION.match(text, at):
            at = find_outside(text, " \t\n<>", _past_gap(text, redirection.end()))
            continue
        end = find_outside(text, " \t\n<>", at)
        if opened := _ARRAY.match(text, at):
            end = opened.end()
            while (end := _past_gap(text, end)) < len(text) and text[end] != ")":
                end = find_outside(text, " \t\n)", end)
            end += 1
        words.append(Word(text[at:end], offset + len(encoded(text[:at]))))
        at = end
    return words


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
