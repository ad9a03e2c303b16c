"""Lets the trainer load its data without tokenizing every row, and copies no weights.

The filter on prompt lengths is put off, and later applied to a sample. The trainer thus builds its
loaders on all rows, so that neither the sample nor the filter can leave too few for a batch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import events
from ...hooks import after_import, wrap
from .objects import calling_object

Function = Callable[..., Any]

_LIMIT = "max_prompt_length"


class LengthFilter(NamedTuple):
    dataset: Any
    frame: Any  # the rows that it was called on
    keeps: Callable[[Any], Any]


_filters: list[LengthFilter] = []
_has_loader = False


def install() -> None:
    after_import("datasets", lambda datasets: wrap(datasets.Dataset, "filter", _filter))
    after_import("pandas", lambda pandas: wrap(pandas.DataFrame, "apply", _apply))
    after_import("torch.utils.data", _watch_loaders)
    after_import("verl.utils.fs", _copy_nothing)


def length_filter(dataset: Any) -> LengthFilter | None:
    return next((item for item in _filters if item.dataset is dataset), None)


def _owner(function: Any) -> Any:
    """Returns the data set that is being built, if the function reads its length limit."""
    code = getattr(function, "__code__", None)
    if code is None or _LIMIT not in (*code.co_names, *code.co_freevars):
        return None
    dataset = calling_object(_LIMIT, "__getitem__")
    return None if length_filter(dataset) else dataset


def _filter(original: Function, frame: Any, function: Any = None, *args: Any, **kwargs: Any) -> Any:
    kwargs.pop("num_proc", None)
    dataset = _owner(function)
    if dataset is None or args or set(kwargs) - {"desc"}:
        return original(frame, function, *args, **kwargs)
    _filters.append(LengthFilter(dataset, frame, function))
    return frame


def _apply(original: Function, frame: Any, func: Any, *args: Any, **kwargs: Any) -> Any:
    """Puts off `frame[frame.apply(keeps, axis=1)]`, with which the early releases filter."""
    dataset = _owner(func) if not args and kwargs == {"axis": 1} else None
    if dataset is None or frame.empty or original(frame.head(1), func, axis=1).dtype != bool:
        return original(frame, func, *args, **kwargs)
    _filters.append(LengthFilter(dataset, frame, func))
    return frame.assign(is_kept=True)["is_kept"]


def _watch_loaders(module: Any) -> None:
    wrap(module.RandomSampler, "__init__", _new_sampler)
    wrap(module.DataLoader, "__init__", _new_loader)
    after_import(
        "torchdata.stateful_dataloader",
        lambda stateful: wrap(stateful.StatefulDataLoader, "__init__", _new_loader),
    )


def _new_sampler(
    original: Function, sampler: Any, data_source: Any, *args: Any, **kwargs: Any
) -> None:
    _end_if_empty(data_source)
    original(sampler, data_source, *args, **kwargs)


def _new_loader(original: Function, loader: Any, dataset: Any, *args: Any, **kwargs: Any) -> None:
    global _has_loader
    _end_if_empty(dataset)
    original(loader, dataset, *args, **kwargs)
    _has_loader = True


def _end_if_empty(dataset: Any) -> None:
    if hasattr(dataset, "__len__") and len(dataset) == 0:
        # Every trainer builds its training loader first.
        events.data("validation" if _has_loader else "training", rows=0, read=0, kept=0)
        events.give_up("The trainer cannot be built on a data set without rows.")


def _copy_nothing(module: Any) -> None:
    def stay(_original: Function, src: str) -> str:
        return src

    def refuse(_original: Function, src: str, *_args: Any, **_kwargs: Any) -> None:
        events.give_up(f"The trainer copies {src} from HDFS here, which a dry run does not do.")

    for name, replacement in (("copy_to_shm", stay), ("copy", refuse)):
        if hasattr(module, name):
            wrap(module, name, replacement)
