"""Corrects an option's value that the code refused, in words that no signature knows."""

import ast
import re
from collections.abc import Iterator
from decimal import Decimal

from ....triage.core.findings import Fix
from ....triage.core.near_misses import closest, listed
from ..source.syntax import header_of
from .crash import Crash

_NAME = re.compile(r"[A-Za-z][\w.+-]{1,59}")
_REFUSES = re.compile(
    r"(?i)^(?:Key|Assertion|NotImplemented)Error|unknown|unsupported|unrecogni[sz]ed|invalid"
    r"|not (?:a valid|supported|implemented|found|in\b)|no such|one of|choose|must be|expected"
)
_CHOICES = re.compile(
    r"(?i)\b(?:one of|choose from|choices|options|available|expected|(?<!not )supported|not in)\b"
    r"(?P<names>.+)"
)
_UNSET = re.compile(r"^(?:Name|UnboundLocal)Error: .*?'(?P<name>\w+)'")
_TEXT_FOR_NUMBER = re.compile(
    r"TypeError: (?=.*\bstr\b)(?=.*\b(?:float|int|integer|number|Tensor)\b)"
)
# YAML 1.1, which PyYAML reads, wants a decimal point and a signed exponent.
_EXPONENT = re.compile(r"[+-]?\d{1,18}(?:\.\d{0,18})?[eE][+-]?\d{1,2}")
_DIGITS = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d{1,18})?")
_SIMILARITY = 0.7


def number_fixes(crash: Crash) -> Iterator[Fix]:
    config = crash.config
    texts = {
        name: format(Decimal(value), "f")
        for name, value in config.file_values.items()
        if isinstance(value, str) and _EXPONENT.fullmatch(value) and not config.is_given(name)
    }
    if texts and _TEXT_FOR_NUMBER.match(crash.message):
        detail = "PyYAML reads a number such as `1e-3` as text. The values stay the same."
        yield Fix("Write the numbers without an exponent", detail, "safe", texts)
    read = crash.options_read_by(crash.own_place.nodes[-1:] if crash.own_place else ())
    values = {name: config.maybe(name) for name in read}
    quoted = {
        name: value
        for name, value in values.items()
        if isinstance(value, str) and _DIGITS.fullmatch(value)
    }
    if quoted and _TEXT_FOR_NUMBER.match(crash.message):
        detail = "A number in quotes is text. The value stays the same."
        title = f"Write {', '.join(quoted)} without quotes"
        yield Fix(title, detail, "safe", quoted)


def name_fixes(crash: Crash) -> Iterator[Fix]:
    found = _CHOICES.search(crash.message)
    offered = listed(found["names"]) if found else []
    known = _accepted_in_own_code(crash)
    defaults: list[Fix] = []
    for name, value in _suspects(crash, offered).items():
        if value in known:
            continue  # the code knows it, so something else is wrong
        others = [text for text in offered if text != value]
        default = crash.usual_value(name)
        if meant := closest(value, others, _SIMILARITY) or closest(value, known, _SIMILARITY):
            detail = f"The program refused `{value}`, and this is the nearest name that it knows."
            yield crash.setting(name, meant, detail)
        elif isinstance(default, str) and default in {*others, *known}:
            detail = f"The program refused `{value}`, and knows none like it. This is its default."
            defaults.append(crash.setting(name, default, detail))
    yield from defaults


def _suspects(crash: Crash, offered: list[str]) -> dict[str, str]:
    """Returns the options whose value is in the message, or else those that the code tested."""
    values = {
        name: value
        for name in crash.config.set_names()
        if isinstance(value := crash.config.maybe(name), str)
        and _NAME.fullmatch(value)
        and not crash.is_head(name)
    }
    words = {word.rstrip(".").lower() for word in _NAME.findall(crash.message.partition(":")[2])}
    quoted = {name: value for name, value in values.items() if value.lower() in words}
    if quoted and _REFUSES.search(crash.message):
        return quoted
    tested = crash.options_read_by(_tests_of_values(crash))
    return {name: values[name] for name in tested if name in values and values[name] not in offered}


def _tests_of_values(crash: Crash) -> list[ast.AST]:
    """Returns the raising line with the tests around it, or the tests that left a name unset."""
    if not (place := crash.own_place):
        return []
    if unset := _UNSET.search(crash.message):
        branches = (node for node in ast.walk(place.tree) if isinstance(node, ast.If))
        return [branch.test for branch in branches if _assigns(branch, unset["name"])]
    if not _REFUSES.search(crash.message):
        return []
    around = [node.test for node in place.nodes if isinstance(node, ast.If)]
    return [*header_of(place.nodes[-1]), *around]


def _assigns(branch: ast.If, name: str) -> bool:
    targets = (node.targets[0] for node in branch.body if isinstance(node, ast.Assign))
    return any(isinstance(target, ast.Name) and target.id == name for target in targets)


def _accepted_in_own_code(crash: Crash) -> list[str]:
    """Returns the texts that the files use as a table's keys, or compare a value with."""
    texts = {text for node in crash.own_nodes for text in _accepted_by(node)}
    return sorted(filter(_NAME.fullmatch, texts))


def _accepted_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Call(func=ast.Name(id="dict"), keywords=keywords):
            return [keyword.arg for keyword in keywords if keyword.arg]
        case ast.Dict(keys=keys):
            parts = list(keys)
        case ast.Compare(comparators=others):
            parts = [part for other in others for part in getattr(other, "elts", [other])]
        case ast.MatchValue(value=value):
            parts = [value]
        case ast.Assign(value=ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items)):
            parts = list(items)
        case ast.ClassDef(bases=bases, body=body) if any("Enum" in ast.unparse(b) for b in bases):
            parts = [item.value for item in body if isinstance(item, ast.Assign)]
        case _:
            return []
    constants = (part.value for part in parts if isinstance(part, ast.Constant))
    return [value for value in constants if isinstance(value, str)]
