"""Holds ms-swift's reward names against its own table and the plugins, and checks their classes."""

import ast
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ...host.small_files import read_small
from ...options.config import Config
from ...options.data_files import READABLE, columns_of
from ...options.program_source import Module, last_name, literal, read_module, with_local_imports
from ...options.reward_source import Call, plain_function, signature_findings
from ...options.rules import Rules, finding, manual_fix

RULES = Rules("ms-swift")

_OPTION, _TABLE = "reward_funcs", "orms"
_OWN_FILES = ("rewards/orm.py", "plugin/orm.py")  # since version 4, and before
_PLUGIN_OPTIONS = (Role.PLUGINS, "custom_register_path")
# These name what it passes besides the data's columns.
_CALLERS = ("rl_core/data.py", "rl_core/grpo_algorithm.py")
_KEY = re.compile(r"""(?m)['"](\w+)['"]|^    (\w+): """)


def _registered(module: Module) -> dict[str, str]:
    """Returns the name of each reward's class, which is empty where the source does not show it."""
    pairs: list[tuple[ast.expr | None, ast.expr]] = []
    for node in ast.walk(module.tree) if _TABLE in module.text else ():
        match node:
            case ast.Assign(targets=[ast.Subscript() as item]) if last_name(item.value) == _TABLE:
                pairs.append((item.slice, node.value))
            case ast.Assign(value=ast.Dict() as table) if last_name(node.targets[0]) == _TABLE:
                pairs += zip(table.keys, table.values, strict=True)
            case _:
                pass
    return {str(literal(key, "*")): last_name(value) for key, value in pairs}


def used_reward_classes(config: Config, plugin: Path) -> list[str]:
    classes = _registered(read_module(plugin))
    return [classes[name] for name in _names(config) if classes.get(name)]


def _names(config: Config) -> list[str]:
    is_used = config.maybe("rlhf_type") == "grpo" and config.has(_OPTION)
    return config.texts(_OPTION) if is_used else []


def _plugins(config: Config) -> list[Module]:
    texts = (text for name in _PLUGIN_OPTIONS if config.has(name) for text in config.texts(name))
    files = (read_module(config.home_path(text)) for text in texts)
    return [item for file in files for item in with_local_imports(file, config.settings.folder)]


def _own_table(config: Config) -> Module | None:
    folder = config.schema.folder
    files = (read_module(Path(folder, name)) for name in _OWN_FILES if folder)
    return next((module for module in files if module.text), None)


@RULES.rule()
def rewards_are_registered(config: Config) -> Iterator[Finding]:
    if not (names := _names(config)) or not (own := _own_table(config)):
        return
    plugins = _plugins(config)
    added = [name for module in plugins for name in _registered(module)]
    known = [*added, *_registered(own)]
    if not known or "*" in known or not all(module.is_parsed for module in plugins):
        return
    text = "".join(module.text for module in plugins)
    # A plugin may register its rewards in a way that its source does not spell out.
    is_open = bool(plugins) and (not added or f"{_TABLE}.update" in text)
    for name in (name for name in names if name not in known):
        advice = f"A file in `--external_plugins` does so with `{_TABLE}['name'] = MyReward`."
        fixes = [manual_fix("Register it", advice)]
        if meant := closest(name, known, 0.7):
            change = {_OPTION: shlex.join(meant if item == name else item for item in names)}
            detail = "See that this is the reward that you meant."
            fixes.insert(0, Fix(f"Use {meant}", detail, "changes-training", change))
        is_mentioned = re.search(rf"""['"]{re.escape(name)}['"]""", text)
        yield finding(
            config,
            "missing-reward",
            "user-code",
            f"There is no reward {name}",
            f"There are {', '.join(known[:20])}.",
            options=[_OPTION],
            fixes=fixes,
            severity="warning" if is_open or is_mentioned else "error",
        )


def _possible_keywords(config: Config) -> set[str] | None:
    """Returns the columns and what ms-swift adds to them, or None if they are not all known."""
    paths = [config.home_path(text.partition("#")[0]) for text in config.texts(Role.TRAIN_FILES)]
    each = [columns_of(path) if path.suffix in READABLE else [] for path in paths]
    sources = [read_small(Path(config.schema.folder or "", name)) for name in _CALLERS]
    is_changed = any(map(config.is_on, ("columns", "multi_turn_scheduler", "cached_dataset")))
    if not each or not all(each) or not all(sources) or is_changed:
        return None
    added = {found[1] or found[2] for source in sources for found in _KEY.finditer(source)}
    return added.union(*each)


@RULES.rule()
def rewards_take_what_they_get(config: Config) -> Iterator[Finding]:
    if not (names := _names(config)) or not (own := _own_table(config)):
        return
    classes = {
        name: (module, owner)
        for module in (own, *_plugins(config))
        for name, owner in _registered(module).items()
    }
    call = Call(1, ("messages",), _possible_keywords(config), has_columns=True)
    for module, owner in (classes[name] for name in names if name in classes):
        for node in module.tree.body:
            body = node.body if isinstance(node, ast.ClassDef) and node.name == owner else []
            if method := plain_function(body, "__call__"):
                yield from signature_findings(config, module, method, [call], _OPTION, owner=owner)
