"""Reads the option values that a program prints as it starts. Nothing in them is evaluated."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

from ....triage.reading.clean import Line
from ...frameworks.base import Dump
from ...options.config_files import leaves
from ...options.values import guessed

# The first is from `pprint`, which sorts the keys. The second is JSON with an indent.
_TREE_START = re.compile(r"\{'\w+': .*[,{]$|\{$")
_PRINTED_ROW = re.compile(r" +'.*[,}]$")
_CALL_START = re.compile(r"\b(Namespace|[A-Z]\w*Arguments|[A-Z]{3,4}Config)\(")
_FIELD_LINE = re.compile(r"(\w+)=(.*),")
_TOKEN = re.compile(r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+"|[][(){},]""")
_PRINTED_MEMBER = re.compile(r"[A-Z][a-z]\w+\.([A-Z][A-Z\d_]*)")  # of an enum
_REPRESENTED_MEMBER = re.compile(r"<\w+\.\w+: ('[^']*')>")
_CONSTANTS = {"true": True, "false": False, "null": None}
_OPENING, _CLOSING = "([{", ")]}"
_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
_MOST_LINES = 4000
_FEWEST_FIELDS = 20  # source code that builds such an object sets fewer


def dumps_in(lines: Sequence[Line], spoken: Collection[Line]) -> Iterator[Dump]:
    others: dict[str, Any] = {}  # a script's other dataclasses, such as ModelArguments
    for at, line in enumerate(lines):
        if _TREE_START.match(line.text):
            if values := _tree(line, _following(lines, at)):
                yield Dump(line.number, "", values)
        elif "(" in line.text and (call := _CALL_START.search(line.text)) and line in spoken:
            rest = line.text[call.end() :]
            values = dict(_in_one_line(rest) if rest else _in_lines(_following(lines, at)))
            if call[1] == "Namespace":
                yield Dump(line.number, call[1], values)
            elif len(values) >= _FEWEST_FIELDS:
                yield Dump(line.number, call[1], others | values)
            if call[1].endswith("Arguments") and "learning_rate" not in values:
                others |= values


def _following(lines: Sequence[Line], at: int) -> Iterator[str]:
    """Yields the same process's next lines, between which others may have printed theirs."""
    later = (lines[index] for index in range(at + 1, min(len(lines), at + _MOST_LINES)))
    return (line.text for line in later if line.worker == lines[at].worker)


def _tree(start: Line, following: Iterator[str]) -> dict[str, Any]:
    text = "\n".join([start.text, *takewhile(lambda row: row.startswith(" "), following)])
    if "'actor_rollout_ref':" not in text and '"worker":' not in text:
        return {}  # most are a model's config, or a step's metrics
    # A warning on the process's other stream can come between the rows.
    later = takewhile(lambda row: not row.startswith(("{", "}")), following)
    text = "\n".join([text, *filter(_PRINTED_ROW.match, later)])
    with suppress(*_UNREADABLE):
        return dict(leaves(_value(ast.parse(_closed(text), mode="eval").body)))
    return {}


def _closed(text: str) -> str:
    """Returns a dictionary's text up to its last complete value, with its braces closed."""
    opened: list[str] = []
    end, depth = 1, 1
    for token in _TOKEN.finditer(text):
        if token[0] in _OPENING:
            opened.append(token[0])
        elif token[0] in _CLOSING:
            opened.pop()
            if not opened:
                return text[: token.end()]
        if token[0] in {",", "}"} and set(opened) == {"{"}:
            end, depth = token.end(), len(opened)
    return text[:end] + "}" * depth


def _value(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Dict):
        return {_value(key): _value(item) for key, item in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_value, node.elts))
    if isinstance(node, ast.Name):
        return _CONSTANTS[node.id] if node.id in _CONSTANTS else float(node.id)
    return ast.literal_eval(node or "")


def _in_lines(following: Iterator[str]) -> Iterator[tuple[str, Any]]:
    """Reads what TrainingArguments prints: a field on each line, with its text unquoted."""
    for row in islice(takewhile(lambda row: row != ")", following), _MOST_LINES):
        if not (field := _FIELD_LINE.fullmatch(row)):
            return
        name, text = field.groups()
        if member := _PRINTED_MEMBER.fullmatch(text):
            yield name, member[1].lower()
        elif text in {"None", "True", "False"} or text.startswith(("[", "{")):
            yield from _field(name, text)
        else:
            yield name, guessed(text)


def _in_one_line(text: str) -> Iterator[tuple[str, Any]]:
    """Reads `name=value, …)`, and leaves out each value that is not a literal."""
    start, depth = 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in _OPENING) - (token[0] in _CLOSING)
        if depth < 0 or (depth == 0 and token[0] == ","):
            name, _, value = text[start : token.start()].strip().partition("=")
            yield from _field(name, value) if name.isidentifier() else ()
            start = token.end()
        if depth < 0:
            return


def _field(name: str, text: str) -> Iterator[tuple[str, Any]]:
    with suppress(*_UNREADABLE):
        yield name, _value(ast.parse(_REPRESENTED_MEMBER.sub(r"\1", text), mode="eval").body)
