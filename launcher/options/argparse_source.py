"""Gives the options of a script that uses argparse, and checks a command against them."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...triage.core.findings import Finding, Fix, Severity
from ..settings import UNKNOWN_START
from ..settings.syntax import Argument, Flags, Syntax
from .argparse_calls import read_parser
from .argparse_flags import ParserFlags, option_of
from .config import Config
from .discovered import joined
from .fields import Field
from .option_findings import option_finding, unknown_option, value_findings
from .program_source import Module, read_module, with_local_imports
from .schema import Schema, SourceFacts
from .values import guessed

_SWITCH_WORDS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def script_schema(described: Sequence[Field], script: Path, folder: str = ".") -> Schema:
    return _schema(tuple(described), with_local_imports(read_module(script), folder))


@lru_cache(maxsize=8)
def _schema(described: tuple[Field, ...], modules: tuple[Module, ...]) -> Schema:
    parser = read_parser(modules)
    found = parser.fields
    # Once the script's own flags are known, only they are offered.
    kept = [
        item
        for item in described
        if not found or item.name in found or "." in item.name or item.place != "option"
    ]
    is_placed = parser.is_certain and found.keys().isdisjoint(parser.positionals)
    source = SourceFacts(
        spellings=parser.spellings,
        passed_as=parser.passed_as,
        required=tuple(parser.required),
        switches=[name for name, item in found.items() if item.choices == (Flags.BARE,)],
        lists=parser.lists,
        positionals=parser.positionals if is_placed else (),
        has_other_arguments=parser.has_other_arguments
        or (bool(parser.positionals) and not is_placed),
        is_certain=parser.is_certain,
    )
    fields = joined(kept, found, keeps_absent=True)
    return Schema(fields, parser.defaults, is_strict=parser.is_strict, source=source)


def flag_findings(
    config: Config, syntax: Syntax, synonyms: Mapping[str, str] | None = None
) -> Iterator[Finding]:
    """Yields only warnings where other code may add to the script's parser."""
    source = config.schema.source
    severity: Severity = "error" if source.is_certain else "warning"
    for item in value_findings(config, is_enforced=True):
        name = item.options[0]
        is_launchers = name == "processes"  # torchrun takes `auto` and `gpu` too
        if not is_launchers and not _is_accepted(config, name):
            is_argument = config.is_given(name) and name in config.schema.defaults
            yield replace(item, severity=severity if is_argument else "warning")
    if not config.schema.is_strict:
        return
    unknown: list[Finding] = []
    for item in syntax.split(config.words):
        if isinstance(syntax, ParserFlags) and syntax.is_miswritten(item):
            yield _miswritten(syntax, item)
        elif not item.name or not item.words[0].startswith("-"):
            continue
        elif name := option_of(f"--{item.name}", source.spellings):
            yield from _value_of_switch(config, name, item, severity)
            yield from _commas_in_list(config, name, item, severity)
        elif item.name != "help" and "." not in item.name:
            unknown.append(_unknown_flag(config, item, synonyms or {}, severity))
    yield from unknown
    if source.is_certain and not unknown and UNKNOWN_START not in "".join(config.words):
        yield from missing_options(config)


def _miswritten(syntax: Syntax, item: Argument) -> Finding:
    name, value = str(item.name), str(item.value)
    right = shlex.join(syntax.spell(name, value, None))
    fixes = [Fix(f"Write {right}", "It means the same.", "safe", {name: value})]
    title = f"The script does not take {item.words[0][:80]}"
    return option_finding("unknown-option", title, f"Its parser reads `{right}`.", name, fixes)


def _commas_in_list(
    config: Config, name: str, item: Argument, severity: Severity
) -> Iterator[Finding]:
    """Reports `1,2` and `[1, 2]` for a flag that takes each number as a word of its own."""
    listed = config.schema.source.lists.get(name)
    if not listed or not listed.holds_numbers:
        return
    text = " ".join(item.words[1:]) or str(item.value)
    parts = re.findall(r"[^\s,\[\]()]+", text)
    are_numbers = all(type(guessed(part)) in {int, float} for part in parts)
    if parts and are_numbers and parts != (list(item.words[1:]) or [text]):
        spaced = " ".join(parts)
        fixes = [
            Fix(f"Write --{name} {spaced}", "The numbers stay the same.", "safe", {name: spaced})
        ]
        title = f"--{name} takes numbers with blanks between them"
        explanation = f"argparse cannot read `{text}` as a number."
        yield option_finding("bad-number", title, explanation, name, fixes, severity)


def _is_accepted(config: Config, name: str) -> bool:
    """Judges the text as argparse does, which reads `1_000` as a number and `true` as a word."""
    field, text = config.schema.fields[name], config.syntax.read(config.words, name)
    if text is None or name not in config.schema.defaults:
        return False
    if field.is_closed:
        return text in field.choices
    with suppress(ValueError):
        (int if field.type == "int" else float)(text)
        return True
    return False


def _value_of_switch(
    config: Config, name: str, item: Argument, severity: Severity
) -> Iterator[Finding]:
    source = config.schema.source
    is_on = _SWITCH_WORDS.get(str(item.value).lower())
    may_be_positional = source.has_other_arguments and len(item.words) > 1
    if name in source.switches and is_on is not None and not may_be_positional:
        title = f"Write --{name} alone" if is_on else f"Remove --{name}"
        changes = {name: Flags.BARE if is_on else None}
        explanation = f"It is a switch, so argparse refuses the `{item.value}` after it."
        fixes = [Fix(title, "It means the same.", "safe", changes)]
        yield option_finding(
            "bad-switch", f"--{name} takes no value", explanation, name, fixes, severity
        )


def _unknown_flag(
    config: Config, item: Argument, synonyms: Mapping[str, str], severity: Severity
) -> Finding:
    name, text = str(item.name), str(item.value)
    if respelt := other_spelling(config, name, text, severity):
        return respelt
    consequence = "The script's source defines no such flag."
    renames = {name: synonyms[key]} if (key := name.replace("-", "_")) in synonyms else {}
    found = unknown_option(config, name, text, consequence, renames, severity)
    return replace(found, id="unknown-option")


def other_spelling(config: Config, name: str, text: str, severity: Severity) -> Finding | None:
    """Reports a flag that has `-` where the program's has `_`, or the other way round."""
    key = config.syntax.key
    meant = next((known for known in config.schema.defaults if key(known) == key(name)), name)
    if meant == name:
        return None
    fixes = [Fix(f"Use --{meant}", "It means the same.", "safe", {name: None, meant: text})]
    explanation = "The program's parser tells `-` from `_`."
    title = f"--{name} is spelled --{meant} here"
    return option_finding("unknown-option", title, explanation, name, fixes, severity)


def missing_options(config: Config) -> Iterator[Finding]:
    for name in config.schema.source.required:
        if not config.is_set(name):
            about = config.schema.fields[name].help
            fixes = [Fix(f"Set {name}", f"Add `--{name} VALUE`. {about}".strip(), "manual")]
            explanation = "The program does not start without it."
            yield option_finding("missing-value", f"{name} has no value", explanation, name, fixes)
