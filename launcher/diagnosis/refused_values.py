"""Corrects an option's value that the user's own code refused, in words that no signature knows."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from ...triage.core.findings import Finding, Fix
from ...triage.core.near_misses import closest, listed
from ...triage.parsing.frames import library_of
from ...triage.parsing.log import Log
from ...triage.parsing.tracebacks import Raised
from ..host.small_files import read_small
from ..options.config import Config

_NAME = re.compile(r"[A-Za-z][\w.+-]{1,59}")
_REFUSES = re.compile(
    r"(?i)^(?:Key|Assertion|NotImplemented)Error|unknown|unsupported|unrecogni[sz]ed|invalid"
    r"|not (?:a valid|supported|implemented|found|in\b)|no such|one of|choose|must be|expected"
)
_CHOICES = re.compile(
    r"(?i)\b(?:one of|choose from|choices|options|available|expected|(?<!not )supported|not in)\b"
    r"(?P<names>.+)"
)
_TEXT_FOR_NUMBER = re.compile(r"TypeError: (?=.*\bstr\b)(?=.*\b(?:float|int|number|Tensor)\b)")
# YAML 1.1, which PyYAML reads, wants a decimal point and a signed exponent.
_EXPONENT = re.compile(r"[+-]?\d{1,18}(?:\.\d{0,18})?[eE][+-]?\d{1,2}")
_SIMILARITY = 0.7


def with_corrected_values(
    findings: tuple[Finding, ...], log: Log, config: Config
) -> tuple[Finding, ...]:
    """Adds fixes to the cause of a run's failure, if it has none that can be applied."""
    if not findings or any(fix.safety != "manual" for fix in findings[0].fixes):
        return findings
    cause, *rest = findings
    raised = _exception_of(cause, log)
    fixes = [*_numbers(raised, config), *_names(raised, config)] if raised else []
    if not fixes:
        return findings
    kind = "config" if cause.kind in {"user-code", "unknown"} else cause.kind
    options = tuple(dict.fromkeys(name for fix in fixes for name in fix.changes))
    return replace(cause, kind=kind, fixes=(*fixes, *cause.fixes), options=options), *rest


def _exception_of(finding: Finding, log: Log) -> Raised | None:
    line = finding.evidence and finding.evidence.line
    return next((item for item in log.exceptions if line in {n.number for n in item.lines}), None)


def _numbers(raised: Raised, config: Config) -> Iterator[Fix]:
    texts = {
        name: format(Decimal(value), "f")
        for name, value in config.file_values.items()
        if isinstance(value, str) and _EXPONENT.fullmatch(value) and not config.is_given(name)
    }
    if texts and _TEXT_FOR_NUMBER.match(raised.text):
        detail = "PyYAML reads a number such as `1e-3` as text. The values stay the same."
        yield Fix("Write the numbers without an exponent", detail, "safe", texts)


def _names(raised: Raised, config: Config) -> Iterator[Fix]:
    suspects = _suspects(raised, config) if _REFUSES.search(raised.text) else {}
    if not suspects:
        return
    found = _CHOICES.search(raised.text)
    offered = listed(found["names"]) if found else []
    compared = _compared_in(_own_files(raised, config))
    defaults: list[Fix] = []
    for name, value in suspects.items():
        if value in compared:
            continue  # the code knows it, so something else is wrong
        others = [text for text in offered if text != value]
        meant = closest(value, others, _SIMILARITY) or closest(value, compared, _SIMILARITY)
        default = config.schema.defaults.get(name)
        if meant:
            detail = f"The program refused `{value}`, and this is the nearest name that it knows."
            yield Fix(f"Set {name} to {meant}", detail, "changes-training", {name: meant})
        elif isinstance(default, str) and default in {*others, *compared}:
            detail = f"The program refused `{value}`, and knows no name that is like it."
            title = f"Set {name} to its default, {default}"
            defaults.append(Fix(title, detail, "changes-training", {name: default}))
    yield from defaults


def _suspects(raised: Raised, config: Config) -> dict[str, str]:
    """Returns the options whose value is in the message, or else those that the line reads."""
    values = {
        name: value
        for name in config.set_names()
        if isinstance(value := config.maybe(name), str)
        and _NAME.fullmatch(value)
        and not ((field := config.schema.fields.get(name)) and field.place == "head")
    }
    found = _CHOICES.search(raised.text)
    choices = set(listed(found["names"]) if found else ())
    words = {word.rstrip(".").lower() for word in _NAME.findall(raised.text.partition(":")[2])}
    read = set(re.findall(r"\w+", raised.source))
    quoted = {name: value for name, value in values.items() if value.lower() in words}
    return quoted or {
        name: value
        for name, value in values.items()
        if name.rpartition(".")[2].replace("-", "_") in read and value not in choices
    }


def _own_files(raised: Raised, config: Config) -> set[Path]:
    return {config.path(frame.path) for frame in raised.all_frames if not library_of(frame)}


def _compared_in(paths: Iterable[Path]) -> list[str]:
    """Returns the texts that the files use as a table's keys, or compare a value with."""
    texts: set[str] = set()
    for path in paths:
        try:
            tree = ast.parse(read_small(path))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        texts.update(text for node in ast.walk(tree) for text in _accepted_by(node))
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
