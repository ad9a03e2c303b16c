"""Tells which splits and columns `datasets.load_dataset` finds in a local folder."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ....triage.core.errors import UserError
from ...host.probes import read_files
from ...host.small_files import exists, read_small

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
_MOST_FOLDERS = 50
_READABLE = {".parquet", ".jsonl", ".json", ".csv"}


def local_splits(folder: Path) -> list[str] | None:
    """Returns the splits, or None if there is no such folder or its own files define them."""
    has_own_rules = exists(folder / "dataset_dict.json") or exists(folder / f"{folder.name}.py")
    if has_own_rules or "configs:" in read_small(folder / "README.md"):
        return None
    walked = list(islice(os.walk(folder), _MOST_FOLDERS))
    paths = (Path(parent, name) for parent, _, names in walked for name in names)
    files = [str(path.relative_to(folder)) for path in paths]
    files = [name for name in files if not re.search(r"(?:^|/)(?:\.|__)|README\.md", name)]
    if not files or len(walked) == _MOST_FOLDERS:
        return None
    if shards := {found[1] for found in map(_SHARD.fullmatch, files) if found}:
        return sorted(shards)
    named = [split for split, pattern in _SPLITS.items() if any(map(pattern.search, files))]
    return named or ["train"]


def local_columns(folder: Path) -> list[str]:
    """Returns the columns of the folder's only data file, or nothing if that is not known."""
    with suppress(OSError, ValueError, UserError):
        files = [path for path in islice(folder.iterdir(), 3) if path.name != "README.md"]
        if len(files) == 1 and files[0].suffix in _READABLE and local_splits(folder):
            return read_files("data_file", str(files[0])).get("columns") or []
    return []
