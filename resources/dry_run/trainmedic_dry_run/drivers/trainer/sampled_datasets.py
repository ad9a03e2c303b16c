"""Has `datasets` map and filter only a sample of a large data set.

The result repeats the sample's rows until it is as long as the real one would be. So the program
can still split it, index it and count its steps.
"""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from ... import events
from ...hooks import after_import
from ...sampling import MOST_ROWS, sample
from ..calls import Function, intercept
from . import certainty

SOURCE = "data_source"
PREPARING = "Preparing the data"

# What was sampled has a few more rows than were asked for, and must not be sampled again.
_MOST_DISTINCT = 2 * MOST_ROWS
_FEWEST_KEPT = 20
# Long rows take long to tokenize, so fewer of them are sampled.
_SAMPLE_BYTES, _FEWEST_ROWS = 300_000, 200
_PLAIN_METHODS = ("remove_columns", "rename_column", "rename_columns", "select_columns")

_is_inside = False
_watchers: list[list[Any]] = []


def install() -> None:
    after_import("datasets", _patch)


@contextmanager
def results() -> Generator[list[Any]]:
    """Collects what each map and filter within the block makes of the sample."""
    _watchers.append([])
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def is_table(dataset: Any) -> bool:
    return hasattr(dataset, "select") and hasattr(dataset, "column_names")


def sampled_positions(dataset: Any) -> list[int]:
    """Returns where the rows are that a dry run reads."""
    return _choose(dataset)[0] if is_table(dataset) else sample(len(dataset))


def sampled(dataset: Any) -> Any:
    """Returns the rows of a table that a dry run reads."""
    return dataset.select(sampled_positions(dataset))


def source_counts(dataset: Any) -> dict[str, int]:
    return dict(Counter(map(str, _sources(dataset)))) if is_table(dataset) else {}


def _sources(dataset: Any) -> list[Any]:
    if SOURCE not in dataset.column_names:
        return []
    column = dataset.data.column(SOURCE)
    indices = dataset._indices
    return (column if indices is None else column.take(indices.column(0))).to_pylist()


def _choose(dataset: Any) -> tuple[list[int], Any]:
    """Returns the sample's positions, and for each row which of them stands in for it."""
    numpy, total = importlib.import_module("numpy"), len(dataset)
    if total <= MOST_ROWS or dataset.data.num_rows == total <= _MOST_DISTINCT:
        return list(range(total)), numpy.arange(total)
    if dataset._indices is not None:
        stored = dataset._indices.column(0).to_numpy()
        _, firsts, stand_ins = numpy.unique(stored, return_index=True, return_inverse=True)
        if len(firsts) <= _MOST_DISTINCT and len(firsts) < total:
            return firsts.tolist(), stand_ins
    sources = list(map(str, _sources(dataset)))
    affordable = _SAMPLE_BYTES * dataset.data.num_rows // max(1, dataset.data.nbytes)
    positions = sample(total, sources, min(MOST_ROWS, max(_FEWEST_ROWS, affordable)))
    if not sources:
        return positions, numpy.arange(total) * len(positions) // total
    members: dict[str, list[int]] = {}
    for at, position in enumerate(positions):
        members.setdefault(sources[position], []).append(at)
    turns = {source: cycle(places) for source, places in members.items()}
    return positions, numpy.array([next(turns[source]) for source in sources])


def _patch(datasets: Any) -> None:
    if not hasattr(datasets, "Dataset"):  # a folder of that name imports too
        return
    datasets.disable_caching()  # or it would write beside the user's files
    intercept(datasets.Dataset, "map", _transform)
    intercept(datasets.Dataset, "filter", _filter)
    checked = [(datasets.Dataset, name) for name in _PLAIN_METHODS]
    checked += [(datasets.load, "load_dataset"), (datasets.DatasetDict, "__getitem__")]
    for owner, name in checked:
        if hasattr(owner, name):
            setattr(owner, name, certainty.step("data", PREPARING)(getattr(owner, name)))
    datasets.load_dataset = datasets.load.load_dataset


def _apply(original: Function, dataset: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    global _is_inside
    in_this_process = {"num_proc": None, "cache_file_name": None, "keep_in_memory": True}
    _is_inside = True
    try:
        with certainty.step("data", PREPARING):
            result = original(dataset, *args, **{**kwargs, **in_this_process})
    finally:
        _is_inside = False
    for watcher in _watchers:
        watcher.append(result)
    return result


def _transform(original: Function, dataset: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_inside or (args[0] if args else kwargs.get("function")) is None:
        return original(dataset, *args, **kwargs)  # `datasets` itself calls it like this
    if len(dataset) <= MOST_ROWS:
        return _apply(original, dataset, args, kwargs)
    positions, stand_ins = _choose(dataset)
    result = _apply(original, dataset.select(positions), args, kwargs)
    return _repeated(result, len(positions), stand_ins)


def _filter(original: Function, dataset: Any, *args: Any, **kwargs: Any) -> Any:
    if _is_inside:
        return original(dataset, *args, **kwargs)
    if len(dataset) <= MOST_ROWS:
        return _apply(original, dataset, args, kwargs)
    positions, stand_ins = _choose(dataset)
    result = _apply(original, dataset.select(positions), args, kwargs)
    if len(result) < _FEWEST_KEPT and not _repeats_rows(dataset):  # it may look for rare rows
        return _apply(original, dataset, args, kwargs)
    if not len(result) and not certainty.is_within("data"):
        events.give_up("None of the sampled rows passes the program's filter, but others may.")
    return _repeated(result, len(positions), stand_ins)


def _repeats_rows(dataset: Any) -> bool:
    indices = dataset._indices
    return indices is not None and len(indices.column(0).unique()) < len(dataset)


def _repeated(result: Any, read: int, stand_ins: Any) -> Any:
    """Returns the result of `read` rows, at the length that it would have for all of them."""
    if len(result) == read:
        return result.select(stand_ins, keep_in_memory=True)
    if not len(result):
        return result
    length = round(len(stand_ins) * len(result) / read)
    positions = importlib.import_module("numpy").arange(length) % len(result)
    return result.select(positions, keep_in_memory=True)
