"""Reads the cheap columns of all rows, from a Hugging Face data set or a pandas frame."""

from __future__ import annotations

import heapq
import importlib
from typing import Any

_BATCH_ROWS = 2000


def frame_of(dataset: Any) -> Any:
    """Returns the table that has one row for each of the data set's, or None."""
    frames: list[Any] = [getattr(dataset, name, None) for name in ("dataframe", "dataset")]
    tables = (item for item in frames if hasattr(item, "iloc") or hasattr(item, "column_names"))
    return next((table for table in tables if len(table) == len(dataset)), None)


def names(frame: Any) -> list[str]:
    if frame is None:
        return []
    return list(frame.columns if hasattr(frame, "iloc") else frame.column_names)


def row(frame: Any, index: int) -> Any:
    return frame.iloc[index] if hasattr(frame, "iloc") else frame[index]


def values(frame: Any, name: str) -> list[Any]:
    if hasattr(frame, "iloc"):
        return frame[name].tolist()
    return [value for batch in _batches(frame, name) for value in batch.to_pylist()]


def is_missing(frame: Any, name: str, field: str | None) -> list[bool]:
    """Returns for each row whether the column, or this field of it, has no value."""
    if name not in names(frame):
        return [True] * len(frame)
    if hasattr(frame, "iloc"):
        return [field_of(value, field) is None for value in frame[name]]
    missing: list[bool] = []
    for batch in _batches(frame, name):
        part = _field(batch, field) if field else batch
        if part is None:  # not a struct with that field, but perhaps JSON
            return [field_of(item[name], field) is None for item in frame.select_columns([name])]
        missing += part.is_null(nan_is_null=True).to_pylist()
    return missing


def field_of(value: Any, field: str | None) -> Any:
    if field:
        value = value.get(field) if hasattr(value, "get") else None
    return None if isinstance(value, float) and value != value else value


def extremes(frame: Any, name: str, count: int) -> list[int]:
    """Returns the rows whose prompts have the most characters, and the one with the fewest."""
    sizes = [_characters(prompt) for prompt in frame[name]] if hasattr(frame, "iloc") else []
    for batch in () if sizes else _batches(frame, name):
        sizes += map(_characters, batch.to_pylist())
    longest = heapq.nlargest(count, range(len(sizes)), key=sizes.__getitem__)
    return [*longest, sizes.index(min(sizes))]


def _characters(prompt: Any) -> int:
    if isinstance(prompt, str) or not hasattr(prompt, "__iter__"):
        return len(str(prompt or ""))
    return sum(len(str(field_of(message, "content"))) for message in prompt)


def _batches(frame: Any, name: str) -> Any:
    """Yields the column in parts, as Arrow has it, so that nothing is decoded."""
    for table in frame.select_columns([name]).with_format("arrow").iter(_BATCH_ROWS):
        yield table[name]


def _field(column: Any, name: str) -> Any:
    is_struct = importlib.import_module("pyarrow.types").is_struct(column.type)
    if not is_struct or column.type.get_field_index(name) < 0:
        return None
    return importlib.import_module("pyarrow.compute").struct_field(column, [name])
