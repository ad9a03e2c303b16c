"""Checks a run's data files: that they exist, and their columns and rows."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...triage.core.findings import Finding
from ...triage.core.near_misses import closest
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..host.small_files import exists
from ..options.config import Config
from ..options.data_files import (
    MOST_FILES,
    READABLE,
    DataFile,
    data_file,
    file_findings,
    folder_files,
    split_files,
)
from ..options.missing_paths import missing_file, misspelt_folder
from ..options.rules import Rules, finding, manual_fix, set_option

RULES = Rules()


def _data(config: Config, option: str) -> Iterator[DataFile | Finding]:
    for text in config.texts(option)[:MOST_FILES]:
        name = re.sub(r"(?:@\w+|#\d+)$", "", text)  # a split, or a number of rows
        path, is_plain = config.home_path(name), "://" not in name and "*" not in name
        if is_plain and path.suffix in READABLE and exists(path) and not _is_folder(path):
            yield data_file(path)
        elif is_plain and not exists(path) and (path.suffix in READABLE or name[:1] in "/.~"):
            yield missing_file(config, "data file", name, option)
        elif is_plain and (files := _in_folder(config, path)):
            yield from map(data_file, files)
        else:
            yield (is_plain and misspelt_folder(config, "dataset", name, option)) or finding(
                config,
                "unchecked-data",
                "data",
                f"The columns and rows of {name} could not be checked",
                "It is not one local file.",
                options=[option],
                severity="info",
            )


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (never raises)


def _in_folder(config: Config, path: Path) -> list[Path]:
    """LLaMA-Factory's option holds names, which its own rules look up."""
    return [] if config.has("dataset_dir") or config.is_on("dataset_config") else folder_files(path)


def _columns(config: Config, option: str, path: Path, columns: list[str]) -> Iterator[Finding]:
    present = f"`{path}` has {', '.join(columns[:20])}."
    for role in (Role.PROMPT_COLUMN, Role.ANSWER_COLUMN):
        if (wanted := config.maybe(role)) and wanted not in columns:
            meant = closest(str(wanted), columns, 0.4)
            fixes = (
                [set_option(config, role, meant, "See that this is the right column.")]
                if meant
                else []
            )
            severity = "warning" if config.maybe("data.custom_cls.path") else "error"
            yield finding(
                config,
                "missing-column",
                "data",
                f"{path.name} has no column {wanted}",
                present,
                options=(role, option),
                fixes=fixes,
                severity=severity,
            )
    known = config.spec.any_column
    if known and not config.is_set("columns") and not set(known).intersection(columns):
        fixes = [
            manual_fix(
                "Map its columns", """Give `--columns '{"yours": "query", "other": "response"}'`."""
            )
        ]
        explanation = (
            f"{present} Every row is then dropped, and the run ends in a `ZeroDivisionError`."
        )
        yield finding(
            config,
            "missing-column",
            "data",
            f"{path.name} has no column that is known",
            explanation,
            options=("columns", option),
            fixes=fixes,
            severity="warning",
        )


def _checked_data(config: Config, option: str) -> Iterator[Finding]:
    rows: list[int | None] = []
    for item in _data(config, option):
        if isinstance(item, Finding):
            rows.append(None)
            yield item
        else:
            rows.append(item.rows)
            yield from file_findings(config, item, option)
            if item.columns:
                yield from _columns(config, option, item.path, item.columns)
    # The files of a folder may belong to several splits.
    are_files = not any(
        _is_folder(config.home_path(text.partition("@")[0])) for text in config.texts(option)
    )
    if option == Role.TRAIN_FILES and are_files and 0 < len(rows) < MOST_FILES and None not in rows:
        yield from _enough_rows(config, sum(filter(None, rows)))


def _enough_rows(config: Config, rows: int) -> Iterator[Finding]:
    name = next(
        (
            name
            for name in ("data.gen_batch_size", "data.mini_rollout_batch_size")
            if config.maybe(name)
        ),
        Role.TRAIN_BATCH,
    )
    batch = config.size(name) if rows else 1
    if rows < batch:
        title = f"The training data has {count(rows, 'row')}" + (
            f", fewer than a batch of {batch}" if rows else ""
        )
        sizes = [1 << (rows.bit_length() - 1), rows] if rows else []
        fixes = [
            set_option(config, name, n, f"A step then learns from {count(n, 'prompt')}.")
            for n in dict.fromkeys(sizes)
        ]
        yield finding(
            config,
            "few-rows",
            "batch-size",
            title,
            "An incomplete batch is dropped, so no step is made.",
            options=(name, Role.TRAIN_FILES),
            fixes=fixes,
        )


@RULES.rule()
def training_data_is_usable(config: Config) -> Iterator[Finding]:
    yield from _checked_data(config, Role.TRAIN_FILES)


@RULES.rule()
def validation_data_is_usable(config: Config) -> Iterator[Finding]:
    yield from _checked_data(config, Role.VAL_FILES)


@RULES.rule()
def named_splits_exist(config: Config) -> Iterator[Finding]:
    """EasyR1 takes `path@split`, and `datasets` calls all of a single file `train`."""
    for option in (Role.TRAIN_FILES, Role.VAL_FILES) if config.has(Role.ANSWER_COLUMN) else ():
        name, _, split = config.text(option).partition("@")
        path = config.home_path(name)
        splits = list(split_files(path)) if _is_folder(path) else ["train"]
        if split.isidentifier() and exists(path) and splits and split not in splits:
            effect = "See that this is the data that you meant." if splits[1:] else None
            yield finding(
                config,
                "missing-split",
                "data",
                f"{path.name} has no split {split}",
                f"Its rows are in {', '.join(splits)}.",
                options=[option],
                fixes=[set_option(config, option, f"{name}@{splits[0]}", effect)],
            )
