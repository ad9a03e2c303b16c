"""Checks a run's data files: that they exist, and their columns and rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ...triage.core.near_misses import closest
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..host.probes import Answer, read_files
from ..host.small_files import exists
from ..options.config import Config
from ..options.missing_paths import missing_file, misspelt_folder
from ..options.rules import Rules, finding, manual_fix, set_option

RULES = Rules()
_READABLE = {".parquet", ".jsonl", ".json", ".csv"}


_MOST_FILES = 32


def _data(config: Config, option: str) -> Iterator[tuple[Path, Answer] | Finding]:
    for text in config.texts(option)[:_MOST_FILES]:
        name = re.sub(r"(?:@\w+|#\d+)$", "", text)  # a split, or a number of rows
        path = config.home_path(name)
        if (
            "://" in name
            or "*" in name
            or (path.suffix not in _READABLE and (exists(path) or name[:1] not in "/.~"))
        ):
            title = f"The columns and rows of {name} could not be checked"
            is_plain = "://" not in name and "*" not in name
            yield (is_plain and misspelt_folder(config, "dataset", name, option)) or finding(
                config,
                "unchecked-data",
                "data",
                title,
                "It is not one local file.",
                options=[option],
                severity="info",
            )
        elif not exists(path):
            yield missing_file(config, "data file", name, option)
        else:
            try:
                answer = (
                    read_files("data_file", str(path))
                    if path.is_file()
                    else {"error": "It is not a plain file"}
                )
            except UserError as error:
                answer = {"error": str(error)}
            if "error" in answer:
                fixes = [
                    manual_fix(
                        "Write it again",
                        "It may be truncated, or in another format than its name says.",
                    )
                ]
                yield finding(
                    config,
                    "unreadable-data",
                    "data",
                    f"{path.name} cannot be read",
                    answer["error"],
                    options=[option],
                    fixes=fixes,
                    severity="warning",
                )
            else:
                yield path, answer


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
            rows.append(item[1]["rows"])
            if item[1]["columns"]:
                yield from _columns(config, option, item[0], item[1]["columns"])
    if option == Role.TRAIN_FILES and 0 < len(rows) < _MOST_FILES and None not in rows:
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
