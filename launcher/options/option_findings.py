"""Builds the findings about one option's name, or about the type of its value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...triage.core.findings import Finding, Fix, Severity
from ...triage.core.near_misses import closest
from ..settings import UNKNOWN_START
from .config import Config
from .fields import Field
from .suggestions import meant_option
from .values import guessed, shown

_DECIMAL_COMMA = re.compile(r"-?0,\d+|-?\d+,\d{1,2}")  # `1,000` may be a thousand
_MEANT_BOOLEANS: dict[str, str] = {
    **dict.fromkeys(("yes", "on", "y", "t", "true"), "true"),
    **dict.fromkeys(("no", "off", "n", "f", "none", "false"), "false"),
}


def option_finding(
    id: str,
    title: str,
    explanation: str,
    name: str,
    fixes: Sequence[Fix] = (),
    severity: Severity = "error",
) -> Finding:
    return Finding(id, "config", severity, title, explanation, fixes=tuple(fixes), options=(name,))


def unknown_option(
    config: Config,
    spelled: str,
    text: str,
    consequence: str,
    renames: Mapping[str, str],
    severity: Severity = "error",
) -> Finding:
    """Reports an unknown option. `renames` maps old names to new ones, or to nothing if gone."""
    name = spelled.lstrip("+")
    renamed = _renamed(name, renames, config)
    meant = renamed if renamed is not None else meant_option(name, config.schema)
    title, fixes = f"There is no option {name}", list[Fix]()
    if meant:
        title = f"{name} is called {meant} here" if renamed else f"{title}; was {meant} meant?"
    if meant and not config.is_given(meant):
        detail = "It means the same." if renamed else "That is the nearest name; see that it fits."
        safety = "safe" if renamed else "changes-training"
        fixes.append(Fix(f"Use {meant}", detail, safety, {spelled: None, meant: text}))
    is_gone = renamed == ""
    detail = "This version has no use for it." if is_gone else "What it was meant to set is lost."
    fixes.append(
        Fix(f"Remove {name}", detail, "safe" if is_gone else "changes-training", {spelled: None})
    )
    id = "unknown-option" if severity == "error" else "ignored-option"
    return option_finding(id, title, consequence, name, fixes, severity)


def _renamed(name: str, renames: Mapping[str, str], config: Config) -> str | None:
    """Looks up a rename either way round, since a command may be newer than the
    installed version.
    """
    pairs = [*renames.items(), *((new, old) for old, new in renames.items() if new)]
    for old, new in pairs:
        if name == old and not new:
            return ""
        if new and (name == old or name.startswith(f"{old}.")):
            candidate = new + name.removeprefix(old)
            if candidate in config.schema.fields:
                return candidate
    return None


def value_findings(config: Config, *, is_enforced: bool) -> Iterator[Finding]:
    """Unless the framework enforces types, a problem is certain only for the main options."""
    for name in config.set_names():
        field, value = config.schema.fields.get(name), config.raw(name)
        if (
            field
            and type(value) is int
            and field.type == "int"
            and value >= (field.minimum or value)
        ):
            continue  # the usual case
        if field and (value := config.maybe(name)) is not None and UNKNOWN_START not in str(value):
            severity = "error" if is_enforced or field.group else "warning"
            if invalid := _value_finding(field, value, severity, is_enforced):
                yield invalid if config.is_given(name) else _in_a_file(invalid, field, value)


def _in_a_file(finding: Finding, field: Field, value: Any) -> Finding:
    """Has the file edited where a value is of the wrong type, since the program reads it first."""
    if type(value) is int or (type(value) is float and field.type == "float"):
        return finding
    fixes = (replace(fix, in_files=frozenset(fix.changes)) for fix in finding.fixes)
    return replace(finding, fixes=tuple(fixes))


def _value_finding(
    field: Field, value: Any, severity: Severity, is_enforced: bool
) -> Finding | None:
    text = str(shown(value))

    def invalid(id: str, wanted: str, meant: str | None, is_same: bool = False) -> Finding:
        detail = (
            "That is how it must be written." if is_same else "See that this is what you meant."
        )
        fix = Fix(
            f"Set {field.label} to {meant}",
            detail,
            "safe" if is_same else "changes-training",
            {field.name: meant},
        )
        if not meant:
            detail = f"Its default is {field.default or 'to be unset'}."
            fix = replace(fix, title=f"Leave {field.label} at its default", detail=detail)
        if field.place != "option":
            fix = Fix("Correct it", "", "manual")
        title = f"{field.label} must be {wanted}"
        return option_finding(
            id, title, f"`{field.name}` is `{text}`.", field.name, [fix], severity
        )

    if field.type in {"int", "float"}:
        wanted = "an integer" if field.type == "int" else "a number"
        if type(value) not in {int, float}:
            meant = text if type(guessed(text)) in {int, float} else None
            if text == "None":
                meant = "null"
            elif field.type == "float" and _DECIMAL_COMMA.fullmatch(text):
                return invalid("bad-number", wanted, text.replace(",", "."))
            return invalid("bad-number", wanted, meant, is_same=bool(meant))
        if field.type == "int" and isinstance(value, float) and (field.group or is_enforced):
            integer = str(int(value)) if value.is_integer() else None
            return invalid("bad-number", wanted, integer, is_same=bool(integer))
        if field.minimum is not None and value < field.minimum:
            least = f"{field.minimum:g}" if field.minimum else None
            return invalid("bad-number", f"at least {field.minimum:g}", least)
        if field.maximum is not None and value > field.maximum:
            return invalid("bad-number", f"at most {field.maximum:g}", None)
    if field.type == "bool" and isinstance(value, str):
        meant = _MEANT_BOOLEANS.get(value.lower())
        if is_enforced:
            return invalid("bad-switch", "true or false", meant, is_same=bool(meant))
        title = f"{field.label} is the text {value!r}, which counts as on"
        fix = Fix(
            f"Set {field.label} to {meant or 'true'}",
            "",
            "changes-training",
            {field.name: meant or "true"},
        )
        explanation = "Only `true` and `false` are read as a switch."
        return option_finding("bad-switch", title, explanation, field.name, [fix], "warning")
    if field.is_closed and field.choices and field.type != "list" and text not in field.choices:
        meant = closest(text, field.choices)
        is_same = bool(meant) and str(meant).replace("_", "-") == text.lower().replace("_", "-")
        return invalid("bad-choice", f"one of {', '.join(field.choices[:12])}", meant, is_same)
    return None
