"""Checks paths that no role covers, and a `~` that nothing expands."""

import os
import re
from collections.abc import Iterator

from ...triage.core.findings import Finding, Fix
from ...triage.core.roles import Role
from ..frameworks import framework_of
from ..frameworks.own_program import OwnProgram
from ..frameworks.trl.commands import own_script
from ..host.small_files import exists, read_small
from ..options.by_name import OptionsByName
from ..options.config import Config
from ..options.data_files import MOST_FILES, data_file, file_findings
from ..options.missing_paths import missing_file
from ..options.rules import Rules, finding
from ..settings.launchers import FLAG_PREFIX

RULES = Rules()

_DATA_ENDINGS, _CONFIG_ENDINGS = (".jsonl", ".parquet", ".csv", ".json"), (".yaml", ".yml", ".toml")
_NAMES_DATA = re.compile(r"(?i)train|val|eval|test|dev|data|input|corpus")
_NAMES_A_CONFIG = re.compile(r"(?i)config|cfg|recipe")
_NAMES_AN_OUTPUT = re.compile(r"(?i)out|save|log|cache|result|pred|metric|dump|export|name$")
_OPENED_ROLES = (Role.TRAIN_FILES, Role.VAL_FILES, Role.MODEL, Role.REWARD_FILE)


@RULES.rule()
def a_programs_own_inputs_exist(config: Config) -> Iterator[Finding]:
    """A missing one is only a warning, since the program may join it to a folder, or make it."""
    if not isinstance(framework_of(config.settings), OwnProgram):
        return
    covered = {*config.roles.values(), *(name for item in config.problems for name in item.options)}
    inputs: list[tuple[str, str]] = []
    for option in config.set_names():
        is_input = not _NAMES_AN_OUTPUT.search(option) and not option.startswith(FLAG_PREFIX)
        if is_input and option not in covered:
            inputs += [(option, text) for text in config.known_texts(option) if _is_a_path(text)]
    for option, text in inputs[:MOST_FILES]:
        is_config = text.endswith((*_CONFIG_ENDINGS, ".json")) and _NAMES_A_CONFIG.search(option)
        is_data = text.endswith(_DATA_ENDINGS) and _NAMES_DATA.search(option) and not is_config
        path = config.home_path(text)
        if is_data and text.endswith(".jsonl") and exists(path):
            yield from file_findings(config, data_file(path), option)
        elif not exists(path) and (is_data or (is_config and config.is_given(option))):
            noun = "data file" if is_data else "config file"
            yield missing_file(config, noun, text, option, severity="warning")


def _is_a_path(text: str) -> bool:
    is_plain = not re.search(r"://|[*{,\s]", text)
    return is_plain and text.endswith((*_DATA_ENDINGS, *_CONFIG_ENDINGS))


@RULES.rule()
def the_launchers_config_exists(config: Config) -> Iterator[Finding]:
    option = f"{FLAG_PREFIX}config_file"
    if not exists(config.path(text := config.text(option))):
        yield missing_file(config, "launcher's config", text, option)


def _keeps_tilde(config: Config, option: str) -> bool:
    """Returns whether the framework hands the path as it is to code that does not expand `~`."""
    if own_script(config.settings.command):
        return True
    folder, framework = config.schema.folder, framework_of(config.settings).id
    if framework not in {"verl", "easyr1"} or not folder:
        return False
    if framework == "easyr1" or option not in {Role.TRAIN_FILES, Role.VAL_FILES}:
        return True
    # Early releases read their data with pandas, which does expand it.
    reader = read_small(config.path(folder) / "utils/dataset/rl_dataset.py")
    return "load_dataset(" in reader and not config.maybe("data.custom_cls.path")


@RULES.rule()
def no_path_relies_on_a_tilde(config: Config) -> Iterator[Finding]:
    for role in _OPENED_ROLES:
        texts = config.known_texts(role)
        tilde = next((text for text in texts if text.startswith("~/")), None)
        # Where nothing is there either way, another check says so.
        is_there = tilde and exists(config.home_path(re.split(r"[:@]", tilde)[0]))
        if not is_there or not _keeps_tilde(config, role):
            continue
        paths = [os.path.expanduser(text) for text in texts]  # noqa: PTH111 (never raises)
        name = config.name(role)
        value = OptionsByName(config).spelled(
            name, paths if isinstance(config.get(role), list) else paths[0]
        )
        yield finding(
            config,
            "unexpanded-home",
            "access",
            f"Nothing expands the ~ in {name}",
            f"The run takes `{tilde}` for a path inside a folder that is called `~`.",
            options=[role],
            fixes=[Fix("Write the path in full", "It names the same file.", "safe", {name: value})],
        )
