"""Tells which splits `datasets.load_dataset` finds in a local folder, by the names of its files."""

import os
import re
from itertools import islice
from pathlib import Path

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
