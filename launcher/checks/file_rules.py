"""Checks the files that a run names: its reward function, its plugins and its script."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...triage.core.findings import Finding, Fix, Kind
from ...triage.core.near_misses import closest
from ...triage.core.roles import Role
from ..host.small_files import exists, read_small
from ..options.config import Config
from ..options.rules import Rules, finding, manual_fix, set_option

RULES = Rules()


def missing_file(
    config: Config, noun: str, path: Path, option: str, kind: Kind = "access"
) -> Finding:
    fix = manual_fix("Correct the path", f"Relative paths start at `{config.path('.')}`.")
    with suppress(OSError, ValueError):
        if near := closest(path.name, (item.name for item in path.parent.iterdir()), 0.7):
            fix = manual_fix(f"Was {near} meant?", "It is in the same folder.")
    return finding(
        config,
        "missing-file",
        kind,
        f"The {noun} {'/'.join(path.parts[-2:])} does not exist",
        f"There is no `{path}`.",
        options=[option],
        fixes=[fix],
    )


@RULES.rule()
def the_reward_function_exists(config: Config) -> Iterator[Finding]:
    text, option = config.text(Role.REWARD_FILE), Role.REWARD_FILE
    if not text or "://" in text:
        return
    is_apart = Role.REWARD_NAME in config.roles
    file, _, name = (text, "", config.text(Role.REWARD_NAME)) if is_apart else text.partition(":")
    path, name = config.home_path(file), name or "main"
    if not exists(path):
        yield missing_file(config, "reward file", path, option)
        return
    try:
        defined, functions = _names(ast.parse(read_small(path)))
    except (SyntaxError, ValueError, RecursionError) as error:
        fixes = [
            manual_fix("Fix the file", "Unless it uses syntax of a newer Python than Trainmedic's.")
        ]
        yield finding(
            config,
            "reward-syntax",
            "user-code",
            f"{path.name} has a syntax error",
            f"{error}.",
            options=[option],
            fixes=fixes,
            severity="warning",
        )
        return
    if name not in defined and not defined & {"*", "__getattr__"}:
        fixes = list[Fix]()
        if meant := closest(name, functions, 0):
            where, value = (Role.REWARD_NAME, meant) if is_apart else (option, f"{file}:{meant}")
            fixes = [
                set_option(config, where, value, "See that this is the reward that you meant.")
            ]
        explanation = f"It defines {', '.join(functions) or 'no function'}."
        options = (Role.REWARD_NAME, option) if is_apart else (option,)
        yield finding(
            config,
            "missing-reward",
            "user-code",
            f"{path.name} has no {name}",
            explanation,
            options=options,
            fixes=fixes,
        )


def _names(tree: ast.Module) -> tuple[set[str], list[str]]:
    """Returns all that the file may bind, and its functions."""
    bound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.alias):
            bound.add(getattr(node, "asname", None) or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    return bound, [
        node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


@RULES.rule()
def plugins_exist(config: Config) -> Iterator[Finding]:
    for text in config.texts(Role.PLUGINS):
        if not exists(path := config.home_path(text)):
            yield missing_file(config, "plugin", path, Role.PLUGINS)


@RULES.rule()
def the_script_exists(config: Config) -> Iterator[Finding]:
    text = config.text(Role.SCRIPT)
    if text.endswith(".py") and not exists(path := config.path(text)):
        yield missing_file(config, Role.SCRIPT, path, Role.SCRIPT)


@RULES.rule()
def optional_paths_exist(config: Config) -> Iterator[Finding]:
    for name in config.spec.optional_paths:
        if (text := config.maybe(name)) and not exists(path := config.path(str(text))):
            explanation = (
                f"There is no `{path}`. The run prints one line about that, and goes on without it."
            )
            fixes = [
                manual_fix("Correct the path", f"Relative paths start at `{config.path('.')}`.")
            ]
            yield finding(
                config,
                "ignored-option",
                "config",
                f"{name} is ignored",
                explanation,
                options=[name],
                fixes=fixes,
                severity="warning",
            )
