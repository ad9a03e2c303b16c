"""Turns the rounds of a loop into a sweep, where a grid of options gives exactly those commands."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..frameworks import framework_of
from ..frameworks.resolver import resolve
from ..outputs.copies import plan_copy
from ..settings import UNKNOWN_START, Settings
from .control_flow import MOST_ROUNDS
from .unknowns import MARK


class Sweep(NamedTuple):
    settings: Settings  # of the first round
    grid: dict[str, tuple[str, ...]]
    renamed: tuple[str, ...]  # outputs and names, which each run gets from the sweep instead


def as_sweep(rounds: Sequence[Settings]) -> Sweep | None:
    """Returns None if the rounds differ in another way, such as two options that go together."""
    first, framework = rounds[0], framework_of(rounds[0])
    if not 1 < len(rounds) <= MOST_ROUNDS or not framework.fields:
        return None
    options = list(map(_options, rounds))
    if any(item.keys() != options[0].keys() for item in options):
        return None
    columns = {name: [item[name] for item in options] for name in options[0]}
    varying = {name: values for name, values in columns.items() if len(set(values)) > 1}
    if not varying:
        return None
    outputs, variables = _outputs(first, varying, rounds)
    for at, settings in enumerate(rounds):
        made = framework.edited(first, {name: values[at] for name, values in varying.items()})
        env = {**made.env, **{name: settings.env[name] for name in variables}}
        if replace(made, env=env) != settings:
            return None
    swept = {name: values for name, values in varying.items() if name not in outputs}
    grid = {name: tuple(dict.fromkeys(values)) for name, values in swept.items()}
    combinations = set(zip(*swept.values(), strict=True))
    if not len(rounds) == len(combinations) == math.prod(map(len, grid.values())):
        return None
    if any(not text or UNKNOWN_START in text for values in grid.values() for text in values):
        return None
    named = framework.edited(first, outputs)
    return Sweep(replace(named, env={**named.env, **variables}), grid, (*outputs, *variables))


def _options(settings: Settings) -> dict[str, str]:
    framework, command = framework_of(settings), settings.command
    arguments = framework.syntax_of(settings).split(command[framework.options_start(command) :])
    options = {item.name: item.value or "" for item in arguments if item.name}
    return options | {
        name: text for name, text in settings.env.items() if framework.is_variable(name)
    }


def _outputs(
    first: Settings, varying: dict[str, list[str]], rounds: Sequence[Settings]
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns a neutral value for each varying option and variable that a sweep makes unique."""
    plan, syntax = plan_copy(resolve(first), "-"), framework_of(first).syntax_of(first)
    moved = {syntax.key(name) for name, text in plan.arguments.items() if text is not None}
    options = {
        name: syntax.quote(_common_start(list(map(syntax.unquote, values))))
        for name, values in varying.items()
        if syntax.key(name) in moved
    }
    columns = {
        name: [settings.env[name] for settings in rounds]
        for name in plan.env
        if all(name in settings.env for settings in rounds)
    }
    return options, {
        name: _common_start(texts) for name, texts in columns.items() if len(set(texts)) > 1
    }


def _common_start(texts: list[str]) -> str:
    """The first round's name would claim its own values for every run."""
    start = os.path.commonprefix(texts)  # noqa: RUF071 (these are names too)
    if UNKNOWN_START in MARK.sub("", start):
        return texts[0]
    stem = re.sub(r"[A-Za-z\d.]*(?:(?<=\de)-\d*)?$", "", start).rstrip("-_=.")
    return stem + "sweep" if not stem or stem.endswith("/") else stem
