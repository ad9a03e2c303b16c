"""Finds a script's Hydra config from its source, and composes it without running the script."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..host.small_files import exists, read_small
from .schema import HydraScript, Schema

RUN_DIR = "hydra.run.dir"
_DECORATOR = re.compile(r"^\s*@hydra\.main\((.*?)\)\s*(?:#.*?)?$", re.MULTILINE | re.DOTALL)


class HydraEntry(NamedTuple):
    script: Path
    config_path: str
    config_name: str | None
    changes_folder: bool  # by default, as before Hydra 1.2
    reads_run_dir: bool


def hydra_entry(script: Path) -> HydraEntry | None:
    """Returns what the script's `@hydra.main` says, or None if it has none."""
    source = read_small(script)
    if "hydra.main" not in source or not (call := _DECORATOR.search(source)):
        return None
    given = dict(re.findall(r"""(\w+)\s*=\s*['"](.*?)['"]""", call[1]))
    is_old = "version_base" not in call[1] or given.get("version_base") == "1.1"
    path, name = given.get("config_path", "."), given.get("config_name")
    return HydraEntry(script, path, name, is_old, "runtime.output_dir" in source)


def composed_schema(assumed: Schema, entry: HydraEntry, words: Sequence[str]) -> Schema:
    """Returns a schema whose defaults are the composed config, with the command's config groups."""
    from ..host.probes import read_files  # these are slow to load
    from .hydra_overrides import sort_words

    overrides, flags = sort_words(words)
    folder = entry.script.parent / flags.get("path", entry.config_path)
    name = flags.get("name", entry.config_name)
    groups = [word for word in overrides if _names_a_group(folder, word)]
    answer: dict[str, Any] = {"error": "Its name or folder is not written in the script."}
    if name and "dir" not in flags:
        answer = read_files("hydra_values", str(folder), name, *groups)
    error = answer.get("error") and f"Hydra's config cannot be composed here. {answer['error']}"
    values = dict(answer.get("values", {}))
    changes_folder = values.pop("hydra.job.chdir", None)
    if changes_folder is None:
        changes_folder = entry.changes_folder
    script = HydraScript(error, bool(changes_folder) or entry.reads_run_dir)
    return replace(assumed, defaults=values, hydra_script=script)


def _names_a_group(folder: Path, word: str) -> bool:
    key = word.lstrip("+~").partition("=")[0].partition("@")[0]
    return bool(key) and "." not in key and exists(folder / key)
