"""Reads local data files for the checks: their columns, their rows, and where they are broken."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.findings import Evidence, Finding
from ...triage.core.roles import Role
from ..host.probes import read_files
from ..host.small_files import exists, read_small
from .config import Config
from .program_source import read_module, with_local_imports
from .rules import finding, manual_fix

READABLE = {".parquet", ".jsonl", ".json", ".csv"}
MOST_FILES = 32

_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SPLITS = {
    split: re.compile(rf"(?:^|[-._ 0-9/])(?:{words})[-._ 0-9/]")
    for split, words in _KEYWORDS.items()
}
_SHARD = re.compile(r"data/(\w+)-\d{5}-of-\d{5}.*")
# `datasets` skips these in a folder.
_NOT_DATA = re.compile(r"(?:^|/)(?:\.|__|README\.md|(?:dataset_infos?|config)\.json$)")
_MOST_FOLDERS = 50


class DataFile(NamedTuple):
    path: Path
    columns: list[str]
    rows: int | None = None  # None if it is too large to be read to its end
    error: str | None = None
    is_invalid: bool = False  # the error is in the file, and no reader of its format takes it
    line: int | None = None  # of the error
    text: str = ""  # of that line


def data_file(path: Path) -> DataFile:
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return DataFile(path, [], error="It is not a plain file.")
    try:
        return DataFile(path, **read_files("data_file", str(path)))
    except UserError as error:
        return DataFile(path, [], error=str(error))


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Returns the files of each split that `datasets.load_dataset` finds in a local folder.

    It is empty if there is no such folder, or if the folder's own files define the splits.
    """
    if not exists(folder):
        return {}
    has_own_rules = exists(folder / "dataset_dict.json") or exists(folder / f"{folder.name}.py")
    if has_own_rules or "configs:" in read_small(folder / "README.md"):
        return {}
    walked = list(islice(os.walk(folder), _MOST_FOLDERS))
    paths = (Path(parent, name) for parent, _, names in walked for name in names)
    names = sorted(str(path.relative_to(folder)) for path in paths)
    names = [name for name in names if not _NOT_DATA.search(name)]
    if not names or len(walked) == _MOST_FOLDERS:
        return {}
    splits: dict[str, list[Path]] = {}
    for shard in filter(None, map(_SHARD.fullmatch, names)):
        splits.setdefault(shard[1], []).append(folder / shard[0])
    for split, pattern in () if splits else _SPLITS.items():
        if matching := [folder / name for name in names if pattern.search(name)]:
            splits[split] = matching
    return splits or {"train": [folder / name for name in names]}


def folder_files(folder: Path, split: str | None = None) -> list[Path]:
    """Returns the first files of one split or of all, if they are in one format that is known."""
    splits = split_files(folder)
    paths = [path for name, files in splits.items() if split in {None, name} for path in files]
    formats = {path.suffix for path in paths}
    return (
        list(dict.fromkeys(paths))[:MOST_FILES] if len(formats) == 1 and formats <= READABLE else []
    )


def columns_of(path: Path, split: str = "train") -> list[str]:
    """Returns the columns of a file, or of a folder's split, or nothing if they are not known."""
    files = [path] if path.suffix in READABLE else folder_files(path, split)
    described = list(map(data_file, files))
    if any(item.error for item in described):
        return []
    return list(dict.fromkeys(name for item in described for name in item.columns))


def has_own_reader(config: Config) -> bool:
    """Returns whether the user's own code reads the data, which may skip what is broken."""
    if config.maybe("data.custom_cls.path"):
        return True
    script = str(config.maybe(Role.SCRIPT) or "")
    if not script.endswith(".py"):
        return bool(script) and script.partition(".")[0] not in config.spec.modules
    modules = with_local_imports(read_module(config.path(script)), config.settings.folder)
    return not any(module.calls_of("load_dataset", "get_dataset") for module in modules)


def file_findings(config: Config, data: DataFile, option: str) -> Iterator[Finding]:
    """Says where the file is broken, or that it was too large to tell."""
    name = data.path.name
    if data.error:
        title = (
            f"Line {data.line:,} of {name} is invalid" if data.line else f"{name} cannot be read"
        )
        fix = manual_fix(
            "Write it again", "It may be truncated, or in another format than its name says."
        )
        if data.line:
            fix = manual_fix("Fix or remove the line", "Each row must be one complete JSON object.")
        yield finding(
            config,
            "unreadable-data",
            "data",
            title,
            data.error,
            options=[option],
            fixes=[fix],
            severity="error" if data.is_invalid and not has_own_reader(config) else "warning",
            evidence=Evidence(data.line, data.text, file=str(data.path)) if data.line else None,
        )
    elif data.rows is None:
        yield finding(
            config,
            "unchecked-data",
            "data",
            f"Not all rows of {name} could be checked",
            "It is larger than 1 GiB, and checks read no further.",
            options=[option],
            severity="info",
        )
