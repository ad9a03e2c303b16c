"""Measures LLaMA-Factory's data, and lets it take options that need a GPU."""

from __future__ import annotations

import copy
import inspect
import sys
from typing import Any

from ...hooks import after_import
from ...plan import Plan
from ..calls import Function, intercept
from . import certainty
from .measuring import Measured, Name, decoded, reported
from .sampled_datasets import PREPARING, is_table, sampled


def install(_plan: Plan) -> None:
    after_import("llamafactory.hparams.parser", _assume_a_gpu)
    after_import("llamafactory.data.loader", _watch_datasets)


def _assume_a_gpu(module: Any) -> None:
    module.is_torch_bf16_gpu_available = lambda: True
    module.get_train_args = certainty.step("options", "Reading options")(module.get_train_args)


def _watch_datasets(module: Any) -> None:
    intercept(module, "_get_preprocessed_dataset", _preprocess)
    module.get_dataset = certainty.step("data", PREPARING)(module.get_dataset)


def _preprocess(original: Function, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(original).bind(*args, **kwargs).arguments
    name: Name = "validation" if given.get("is_eval") else "training"
    if is_table(given["dataset"]) and given["stage"] != "pt" and not reported(name):
        _measure(original, name, given)
    return original(*args, **kwargs)


def _measure(preprocess: Function, name: Name, given: dict[str, Any]) -> None:
    """Prepares the sample once without the limit, to see how long the rows are."""
    dataset, options = given["dataset"], copy.copy(given["data_args"])
    measured = Measured(name, dataset, "cutoff_len", options.cutoff_len, "truncated")
    options.cutoff_len, options.packing = sys.maxsize, False
    rows = sampled(dataset)
    for row in preprocess(**{**given, "dataset": rows, "data_args": options}):
        ids = max((row[key] for key in row if key.endswith("input_ids")), key=len)
        measured.lengths.append(len(ids))
        measured.prompt = measured.prompt or decoded(given["tokenizer"], ids)
    measured.read, measured.kept = len(rows), len(measured.lengths)
    measured.report()
