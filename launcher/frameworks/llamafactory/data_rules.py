"""Holds a run's datasets against the dataset_info.json that lists them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ...host.near_paths import nearest_path
from ...host.small_files import exists
from ...options.config import Config, Unknown
from ...options.config_files import UnreadableConfig
from ...options.rules import Rules, finding, manual_fix, set_option
from .rules import names_in

RULES = Rules("LLaMA-Factory")

_INFO, _FOLDER = "dataset_info.json", "dataset_dir"
_OPTIONS = ("dataset", "eval_dataset")
_ELSEWHERE = {"hf_hub_url", "ms_hub_url", "om_hub_url", "script_url", "cloud_file_name"}
_STAGES_WITH_PAIRS = {"rm", "dpo"}
_STAGES_WITHOUT_PAIRS = {"pt", "sft", "ppo", "kto"}
_MOST_LISTED = 12

Entries = Mapping[str, Mapping[str, Any]]


def _folder(config: Config) -> str:
    """Returns the folder of the list, or raises Unknown if the run reads no local list."""
    folder = config.get(_FOLDER)
    is_local = isinstance(folder, str) and folder != "ONLINE" and not folder.startswith("REMOTE:")
    is_used = any(map(config.is_on, _OPTIONS)) and not config.is_on("tokenized_path")
    if not is_local or not is_used:
        raise Unknown(_FOLDER)
    return folder


def _entries(config: Config, folder: str) -> Entries:
    content = config.read_file(str(Path(folder, _INFO))).content
    return {
        name: cast(dict[str, Any], entry)
        for name, entry in content.items()
        if isinstance(entry, dict)
    }


def local_entries(config: Config) -> Iterator[tuple[str, Path, Mapping[str, Any]]]:
    """Yields the option, the file and the entry of each of the run's datasets on this disk."""
    folder = _folder(config)
    try:
        entries = _entries(config, folder)
    except UnreadableConfig:
        return
    for option in _OPTIONS:
        for entry in filter(None, map(entries.get, names_in(config, option))):
            if not _ELSEWHERE & entry.keys():
                yield option, config.path(folder) / str(entry.get("file_name", "")), entry


@RULES.rule()
def datasets_are_listed_and_fit(config: Config) -> Iterator[Finding]:
    folder = _folder(config)
    try:
        entries = _entries(config, folder)
    except UnreadableConfig as error:
        yield _unreadable(config, folder, error)
        return
    for option in _OPTIONS:
        names = names_in(config, option)
        if any(name not in entries for name in names):
            yield _unlisted(config, option, entries)
        for name in filter(entries.__contains__, names):
            yield from _missing_file(config, option, name, entries[name])
            yield from _wrong_stage(config, option, name, bool(entries[name].get("ranking")))


def _unreadable(config: Config, folder: str, error: UnreadableConfig) -> Finding:
    path = config.path(folder) / _INFO
    fix = manual_fix("Correct the file", "It must be JSON, with one entry for each dataset.")
    if not exists(path):
        fix = manual_fix(
            f"Set {_FOLDER} to the folder that has it", "Or start from another folder."
        )
        if meant := _folder_with_list(config, folder):
            effect = "See that this is the data that you meant."
            fix = set_option(config, _FOLDER, config.syntax.quote(meant), effect)
    title, explanation = f"{_INFO} cannot be read", f"It should be `{path}`. {error}"
    return finding(
        config, "dataset-list", "access", title, explanation, options=[_FOLDER], fixes=[fix]
    )


def _folder_with_list(config: Config, folder: str) -> str | None:
    """Looks at a similar name, then in the working folder and the folders directly in it."""
    near, top = nearest_path(config.settings.folder, folder), config.path(".")
    if near and exists(config.path(near) / _INFO):
        return near
    found = [*top.glob(_INFO), *top.glob(f"*/{_INFO}")]
    return str(found[0].parent.relative_to(top)) if len(found) == 1 else None


def _unlisted(config: Config, option: str, entries: Entries) -> Finding:
    names = names_in(config, option)
    unknown = next(name for name in names if name not in entries)
    meant = [name if name in entries else _meant(name, entries) for name in names]
    example = '`"mine": {"file_name": "mine.json"}`'
    fixes = [manual_fix(f"Add it to {_INFO}", f"An entry looks like {example}.")]
    if all(meant):
        text = ",".join(filter(None, meant))
        detail = "See that this is the data that you meant."
        change = {option: config.syntax.quote(text)}
        fixes.insert(0, Fix(f"Use {text}", detail, "changes-training", change))
    listed = ", ".join(list(entries)[:_MOST_LISTED]) or "nothing"
    more = " and more" if len(entries) > _MOST_LISTED else ""
    return finding(
        config,
        "unlisted-dataset",
        "config",
        f"{unknown[:80]} is not listed in {_INFO}",
        f"`{option}` takes the names of its entries, and no paths. It lists {listed}{more}.",
        options=[option],
        fixes=fixes,
    )


def _meant(name: str, entries: Entries) -> str | None:
    """Returns the entry of the file that was named, or else the one with the nearest name."""
    for known, entry in entries.items():
        if Path(str(entry.get("file_name", ""))).stem == Path(name).stem != "":
            return known
    return closest(name, entries, 0.75)


def _missing_file(
    config: Config, option: str, name: str, entry: Mapping[str, Any]
) -> Iterator[Finding]:
    path = config.path(_folder(config)) / str(entry.get("file_name", ""))
    if not _ELSEWHERE & entry.keys() and not exists(path):
        fix = manual_fix(f"Correct its file_name in {_INFO}", f"It starts at `{_FOLDER}`.")
        title, explanation = (
            f"The file of the dataset {name} does not exist",
            f"There is no `{path}`.",
        )
        yield finding(
            config, "missing-file", "access", title, explanation, options=[option], fixes=[fix]
        )


def _wrong_stage(config: Config, option: str, name: str, has_pairs: bool) -> Iterator[Finding]:
    stage = config.text("stage")
    if stage in (_STAGES_WITHOUT_PAIRS if has_pairs else _STAGES_WITH_PAIRS):
        fitting = "dpo" if has_pairs else "sft"
        advice = f'Pairs need `"ranking": true` in {_INFO}, and other data must not have it.'
        yield finding(
            config,
            "dataset-stage",
            "data",
            f"The dataset {name} does not fit the stage {stage}",
            f"It holds {'' if has_pairs else 'no '}pairs of a better and a worse response.",
            options=("stage", option),
            fixes=[
                set_option(config, "stage", fitting, "That is another kind of training."),
                manual_fix("Use other data", advice),
            ],
        )
