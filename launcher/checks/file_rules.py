"""Checks the files that a run names: its reward function, its plugins and its script."""

from collections.abc import Iterator

from ...triage.core.findings import Finding, Fix
from ...triage.core.near_misses import closest
from ...triage.core.roles import Role
from ..host.small_files import exists
from ..options.config import Config
from ..options.defined_names import OPEN_NAMES, defined_names
from ..options.missing_paths import missing_file
from ..options.reward_source import named_reward
from ..options.rules import Rules, finding, manual_fix, set_option

RULES = Rules()


@RULES.rule()
def the_reward_function_exists(config: Config) -> Iterator[Finding]:
    file, name = named_reward(config)
    path, option = config.home_path(file), Role.REWARD_FILE
    is_apart = Role.REWARD_NAME in config.roles
    if not exists(path):
        yield missing_file(config, "reward file", file, option)
        return
    try:
        defined, functions = defined_names(path)
    except (SyntaxError, ValueError, RecursionError):
        return  # the checks of the code say so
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
