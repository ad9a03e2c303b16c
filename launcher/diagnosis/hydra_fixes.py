"""Fixes those crashes of a Hydra program for which its composed config has the answer."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...triage.core.findings import Finding, Fix
from ...triage.core.near_misses import closest
from ..host.small_files import exists
from ..options.by_name import OptionsByName
from ..options.config import Config
from ..options.schema import HydraScript
from ..options.usual_roles import synonyms

_FULL_KEY = re.compile(r"full_key: ([\w.]+)")
_SIMILARITY = 0.75


def with_hydra_fixes(findings: tuple[Finding, ...], config: Config) -> tuple[Finding, ...]:
    """Adds the fixes to the cause, which is the first finding."""
    script = config.schema.hydra_script
    if not findings or not script or script.error:
        return findings
    cause, *rest = findings
    fixes = (*_for_missing_key(cause, config, script), *_for_changed_folder(cause, config, script))
    return (replace(cause, fixes=(*fixes, *cause.fixes)), *rest)


def _for_missing_key(cause: Finding, config: Config, script: HydraScript) -> Iterator[Fix]:
    """Finds the key that the code reads under another name in the config."""
    found = cause.evidence and _FULL_KEY.search(cause.evidence.text)
    if cause.id != "omegaconf-missing-key" or not found:
        return
    key = found[1]
    section, _, leaf = key.rpartition(".")
    unread = [name for name in config.all_names() if name not in script.keys_in_code]
    parts = [(name, *name.rpartition(".")[::2]) for name in unread]
    beside = {own: name for name, parent, own in parts if parent == section}
    namesakes = [name for name, _, own in parts if own == leaf]
    if near := closest(leaf, beside, _SIMILARITY):
        meant = beside[near]
    elif len(namesakes) == 1:
        meant = namesakes[0]
    else:
        meant = synonyms(config).get(leaf)
    if meant:
        detail = f"The config has `{meant}`, which seems to be the same option."
        changes = {key: f"${{{meant}}}"}
        yield Fix(f"Give {key} the value of {meant}", detail, "changes-training", changes)


def _for_changed_folder(cause: Finding, config: Config, script: HydraScript) -> Iterator[Fix]:
    """Finds a relative path that was right until Hydra changed the working folder."""
    path = str(cause.values.get("path", ""))
    if not script.changes_folder or not path or path.startswith("/"):
        return
    if cause.kind != "access" or not exists(config.path(path)):
        return
    why = "Hydra works in the run's own folder, where a relative path leads elsewhere."
    options = OptionsByName(config)
    for start in (path, *map(str, Path(path).parents[:-1])):
        if holders := options.holders(start):
            whole = str(config.path(start))
            changes = {item.name: options.replaced(item.name, start, whole) for item in holders}
            yield Fix(f"Use the absolute path of {start}", why, "safe", changes)
            return
    detail = f"{why} Files that it saves by a relative path then go to the working folder."
    changes = {"hydra.job.chdir": "false"}
    yield Fix("Stay in the working folder", detail, "changes-training", changes)
