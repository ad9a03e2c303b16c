"""Words checkpoints for the window and the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...triage.checkpoints.checkpoint_file import CheckpointFile, Verdict
from ...triage.checkpoints.contents import Tensor
from ...triage.checkpoints.inspection import Inspection
from ...triage.checkpoints.purposes import Need, Purpose
from ...triage.core.numbers import count, size

if TYPE_CHECKING:  # `inspect` must not wait for these to load
    from ...launcher.actions.convert import Conversion

PURPOSES: dict[Purpose, str] = {
    "weights": "weights",
    "optimizer": "optimizer",
    "rng-state": "RNG state",
    "scheduler": "scheduler",
    "data-loader": "data loader",
    "arguments": "training arguments",
    "arrays": "arrays",
    "other": "other",
}
NEEDS: dict[Need, str] = {
    "inference": "inference",
    "resuming": "resuming only",
    "neither": "neither",
    "unknown": "not known",
}
IMPORTS: dict[Verdict, str] = {
    "plain": "torch allows it",
    "needs-allow-list": "a known data type",
    "unknown-imports": "not known",
    "dangerous": "can run code",
}
VERDICTS = {
    "plain": "Plain data",
    "needs-allow-list": "Needs an allow-list",
    "unknown-imports": "Unknown imports",
    "dangerous": "Dangerous",
    "unreadable": "Unreadable",
}
COLUMNS = ("File", "Holds", "Needed for", "Size", "Verdict")
NOTHING_FOUND = "Nothing here needs an allow-list, and no file is truncated or missing."

_MOST_LISTED = 10


def columns(inspection: Inspection, file: CheckpointFile) -> tuple[str, ...]:
    name = inspection.shown(file.path)
    return (
        name,
        PURPOSES[file.purpose],
        NEEDS[file.needed_for],
        size(file.size),
        VERDICTS[file.verdict],
    )


def summary(inspection: Inspection) -> str:
    total = size(sum(file.size for file in inspection.files))
    parts = [f"{count(len(inspection.files), 'file')}, {total}."]
    if inspection.world_size:
        parts.append(f"Saved with a world size of {inspection.world_size}.")
    if newest := inspection.newest_complete:
        parts.append(f"The newest complete step is {newest.number:,}.")
    elif inspection.steps:
        parts.append("No step is complete.")
    return " ".join(parts)


def loading(file: CheckpointFile) -> str:
    if file.format in {"safetensors", "npy", "npz"} and not file.imports and not file.problem:
        return file.obstacle or ""
    if file.obstacle:
        return f"`weights_only=True` cannot load it. {file.problem or file.obstacle}"
    if file.allow_list:
        return f"`weights_only=True` loads it with {count(len(file.allow_list), 'name')} allowed."
    return "`weights_only=True` loads it as it is."


def shape(tensor: Tensor) -> str:
    return " x ".join(map(str, tensor.shape)) or "scalar"


def conversion(done: Conversion) -> str:
    rows = [f"Wrote and verified {done.path}: {count(done.tensors, 'tensor')}, {size(done.size)}."]
    if done.taken_from:
        rows.append(f"The weights were under `{done.taken_from}`.")
    rows += _first([f"Tied, and now a copy each: {', '.join(names)}" for names in done.tied])
    rows += _first([f"Left out {name}: {why}" for name, why in done.left_out.items()])
    return "\n".join(rows if done.left_out else [*rows, "Nothing was left out."])


def _first(rows: list[str]) -> list[str]:
    rest = len(rows) - _MOST_LISTED
    return [*rows[:_MOST_LISTED], f"and {rest:,} more"] if rest > 0 else rows
