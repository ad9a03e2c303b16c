"""Tells from names and index files which shards a folder lacks, and how many ranks saved it."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, cast

from .limits import LARGEST_HEADER

_NUMBER = r"\d{1,5}"
_NUMBERED = re.compile(rf".*-(?P<index>{_NUMBER})-of-(?P<total>\d{{1,6}})\.\w+")
_RANKED = [
    re.compile(pattern)
    for pattern in (
        rf".*_world_size_(?P<total>{_NUMBER})_rank_(?P<index>{_NUMBER})\.pt",  # verl, EasyR1
        rf"(?:rng_state|random_states)_(?P<index>{_NUMBER})\.(?:pth|pkl)",  # Hugging Face
        rf".*zero_pp_rank_(?P<index>{_NUMBER})_mp_rank_\d+_\w+_states\.pt",  # DeepSpeed
        rf"__(?P<index>{_NUMBER})_0\.distcp",  # torch.distributed.checkpoint
    )
]
_STATED_WORLD_SIZES = {"fsdp_config.json": "world_size", "args.json": "global_world_size"}
_MOST_SHARDS = 100_000


class Shards(NamedTuple):
    missing: list[Path]
    world_size: int | None


def shards_in(folder: Path, names: Collection[str]) -> Shards:
    wanted: set[str] = set()
    for name in names:
        if name.endswith(".index.json"):
            wanted |= _indexed(folder / name, names)
    for (before, after, width, total), present in _families(names, _NUMBERED).items():
        first = 0 if 0 in present else 1
        count = min(total or 0, _MOST_SHARDS)
        if total not in present or first:  # some writers count from 0 up to the total itself
            wanted |= {f"{before}{n:0{width}}{after}" for n in range(first, first + count)}
    families = {key: ranks for form in _RANKED for key, ranks in _families(names, form).items()}
    seen = max((max(ranks) + 1 for ranks in families.values()), default=0)
    world_size = max(_stated_world_size(folder, names), seen) if families else 0
    for before, after, _, total in families:
        wanted |= {f"{before}{rank}{after}" for rank in range(total or world_size)}
    named = max((total or 0 for *_, total in families), default=0)
    missing = [folder / name for name in sorted(wanted) if not _exists(folder, name, names)]
    return Shards(missing, named or world_size or (1 if "rng_state.pth" in names else None))


def _families(
    names: Collection[str], form: re.Pattern[str]
) -> dict[tuple[str, str, int, int | None], set[int]]:
    """Returns the numbers present, by the text around them, their padded width and their stated
    total.
    """
    families: dict[tuple[str, str, int, int | None], set[int]] = defaultdict(set)
    for name in names:
        if found := form.fullmatch(name):
            start, stop = found.span("index")
            total = found.groupdict().get("total")
            width = stop - start if form is _NUMBERED and total and total[0] == "0" else 1
            family = (name[:start], name[stop:], width, int(total) if total else None)
            families[family].add(int(found["index"]))
    return families


def _exists(folder: Path, name: str, names: Collection[str]) -> bool:
    return name in names or ("/" in name and os.path.isfile(folder / name))  # noqa: PTH113 (never raises)


def _indexed(index: Path, names: Collection[str]) -> set[str]:
    files = _fields(_fields_of(index).get("weight_map")).values()
    shards = {name for name in files if isinstance(name, str) and name.isprintable()}
    # A download often takes every index, and the shards of only one format.
    has_other_format = any(map(_NUMBERED.fullmatch, names)) and shards.isdisjoint(names)
    return set() if has_other_format else shards


def _stated_world_size(folder: Path, names: Collection[str]) -> int:
    for name, key in _STATED_WORLD_SIZES.items():
        stated = _fields_of(folder / name).get(key) if name in names else None
        if isinstance(stated, int) and 0 < stated <= _MOST_SHARDS:
            return stated
    return 0


def _fields_of(path: Path) -> dict[str, Any]:
    try:
        if path.is_file() and path.stat().st_size <= LARGEST_HEADER:
            return _fields(json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError):
        pass
    return {}


def _fields(value: object) -> dict[str, Any]:
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}
