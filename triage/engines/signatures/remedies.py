"""Turns a remedy into a fix, in terms of the options that one run has."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.findings import DELETES_CHECKPOINTS, Fix
from ...core.known_options import KnownOptions, Option, Program
from ...core.roles import Role
from .catalogue import Remedy
from .templates import evaluate, render

_SETTING = re.compile(r"\bsetting\.(\w+)")


class _NotApplicable(Exception):
    """An option or a value that the remedy needs is not known, so its words must do."""


class FixBuilder:
    """Builds the fix of one remedy."""

    def __init__(self, remedy: Remedy, known: KnownOptions, context: Mapping[str, Any]) -> None:
        self._remedy, self._known, self._context = remedy, known, context
        self._changes: dict[str, str | None] = {}
        self._env: dict[str, str] = {}

    def fix(self, title: str, detail: str) -> Fix | None:
        """Returns the fix, or None where the settings already are as the remedy wants them."""
        remedy = self._remedy
        try:
            self._add_changes()
        except _NotApplicable:
            if self._known.is_example:
                return self._with_deletion_warning(Fix(title, detail, remedy.safety))
            return Fix(title, detail, "manual")
        for name, template in remedy.env.items():
            self._env[name] = render(template, self._context).strip()
        env = {name: text for name, text in self._env.items() if self._known.env.get(name) != text}
        packages = tuple(name for text in remedy.install if (name := self._name(text)))
        if not (self._changes or env or packages or remedy.resume):
            edits = (remedy.set, remedy.options, remedy.remove, remedy.rename, remedy.replace)
            return None if any(edits) or remedy.env else Fix(title, detail, "manual")
        fix = Fix(
            title,
            detail,
            "needs-trust" if packages else remedy.safety,
            self._changes,
            env,
            packages=packages,
            resume=remedy.resume,
            only_debugs=remedy.only_debugs,
        )
        return self._with_deletion_warning(fix)

    def _with_deletion_warning(self, fix: Fix) -> Fix:
        """Returns the fix as one that needs consent, if it makes the run keep fewer checkpoints."""
        if Role.CHECKPOINTS_KEPT not in self._remedy.set or fix.safety in {"manual", "needs-trust"}:
            return fix
        detail = f"{fix.detail} {DELETES_CHECKPOINTS}".strip()
        return replace(fix, detail=detail, safety="changes-training", deletes_checkpoints=True)

    def _add_changes(self) -> None:
        remedy = self._remedy
        if (remedy.install or remedy.resume) and not self._known.own_run:
            raise _NotApplicable
        for role, source in remedy.set.items():
            self._set(self._known.options.get(role), self._value(source))
        for template, source in remedy.options.items():
            if not (names := self._name(template).split()):
                raise _NotApplicable
            for name in names:
                self._set(self._program.option(name), self._value(source))
        for old, new in remedy.rename.items():
            self._rename(self._name(old), self._name(new))
        for old, source in remedy.replace.items():
            self._replace(self._name(old), self._value(source))
        if remedy.remove:
            self._remove([name for text in remedy.remove for name in self._name(text).split()])

    def _set(self, option: Option | None, value: object) -> None:
        if not option:
            raise _NotApplicable
        program = self._known.program
        text = program.spelled(option.name, value) if program else _spelled(value)
        if option.choices and _spelled(value) not in option.choices and isinstance(value, str):
            raise _NotApplicable
        if option.value is not None and typed(option.value) in (
            typed(_spelled(value)),
            typed(text),
        ):
            return
        names = [option.name, *option.linked]
        if option.is_variable:
            self._env.update(dict.fromkeys(names, text or ""))
        else:
            self._changes.update(dict.fromkeys(names, text))

    def _rename(self, old_name: str, new_name: str) -> None:
        old, new = self._program.option(old_name), self._program.option(new_name)
        if not old or not old.is_set or not new or new.name == old.name:
            raise _NotApplicable
        self._changes[old.name] = None
        self._changes[new.name] = self._program.replaced(old.name, "", "")

    def _replace(self, old: str, new: object) -> None:
        if not (holders := self._program.holders(old)):
            raise _NotApplicable
        for option in holders:
            self._changes[option.name] = self._program.replaced(option.name, old, new)

    def _remove(self, names: list[str]) -> None:
        options = [option for name in names if (option := self._program.option(name))]
        if not any(option.is_set for option in options):
            raise _NotApplicable
        self._changes.update({option.name: None for option in options if option.is_set})

    @property
    def _program(self) -> Program:
        if not self._known.program:
            raise _NotApplicable
        return self._known.program

    def _name(self, template: str) -> str:
        return render(template, self._context).strip()

    def _value(self, source: str) -> object:
        if any(self._context["setting"][role] is None for role in _SETTING.findall(source)):
            raise _NotApplicable
        if (value := evaluate(source, self._context)) is None:
            raise _NotApplicable
        return value


def typed(value: str | None) -> str | int | float | bool | None:
    """Returns an option's value as the templates see it."""
    if value is None or value.lower() in {"null", "none"}:
        return None
    if value.lower() in {"true", "false"}:
        return value.lower() == "true"
    if re.fullmatch(r"-?\d{1,18}", value):
        return int(value)
    return float(value) if re.fullmatch(r"-?\d*\.?\d+(?:e[+-]?\d{1,2})?", value) else value


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
