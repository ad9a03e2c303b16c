"""Checks the files that a run names: its reward function, its plugins and its script."""

from collections.abc import Iterator

from ...triage.core.findings import Finding, Fix
from ...triage.core.near_misses import closest
from ...triage.core.roles import Role
from ..host.small_files import exists
from ..options.config import Config
from ..options.defined_names import OPEN_NAMES, defined_names
from ..options.missing_paths import missing_file
from ..options.rules import Rules, finding, manual_fix, set_option

RULES = Rules()


@RULES.rule()
def the_reward_function_exists(config: Config) -> Iterator[Finding]:
    text, option = config.text(Role.REWARD_FILE), Role.REWARD_FILE
    if not text or "://" in text:
        return
    is_apart = Role.REWARD_NAME in config.roles
    file, _, name = (text, "", config.text(Role.REWARD_NAME)) if is_apart else text.partition(":")
    path, name = config.home_path(file), name or "main"
    if not exists(path):
        yield missing_file(config, "reward file", file, option)
        return
    try:
        defined, functions = defined_names(path)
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
    if name not in defined and not defined & OPEN_NAMES:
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


@RULES.rule()
def plugins_exist(config: Config) -> Iterator[Finding]:
    for text in config.texts(Role.PLUGINS):
        if not exists(config.home_path(text)):
            yield missing_file(config, "plugin", text, Role.PLUGINS)


@RULES.rule()
def the_script_exists(config: Config) -> Iterator[Finding]:
    text = config.text(Role.SCRIPT)
    if text.endswith(".py") and not exists(config.path(text)):
        yield missing_file(config, Role.SCRIPT, text, Role.SCRIPT)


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
