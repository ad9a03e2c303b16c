"""Makes a trainer's step and its evaluation small enough for the CPU."""

from __future__ import annotations

import importlib
from itertools import islice
from typing import Any

from ..calls import Function, do_nothing, intercept
from . import certainty
from .arguments import assign
from .measuring import IGNORED_LABEL

BATCH = 2  # the least that a group of responses or a contrastive loss needs

# The logits of a large vocabulary take about 1 MB per token, several times over.
_MOST_TOKENS = 32
_NEW_TOKENS = 4
_SEQUENCE_ENDINGS = ("_ids", "_mask", "labels", "loss_scale")
_SIZES = {
    **dict.fromkeys(("per_device_train_batch_size", "per_device_eval_batch_size"), BATCH),
    **dict.fromkeys(("generation_batch_size", "num_generations", "num_generations_eval"), BATCH),
    **dict.fromkeys(("gradient_accumulation_steps", "steps_per_generation", "num_iterations"), 1),
    **dict.fromkeys(("max_completion_length", "max_new_tokens", "max_tokens"), _NEW_TOKENS),
    "_train_batch_size": BATCH,
    "min_new_tokens": None,
    "dynamic_sample": False,
}
_GENERATION = ("generation_config", "request_config")


def shrink_training(trainer: Any) -> None:
    """Sets up one step, which is logged and evaluated as in the real run, and not saved."""
    args = trainer.args
    strategy = "eval_strategy" if "eval_strategy" in vars(args) else "evaluation_strategy"
    has_evaluation = getattr(args, strategy) != "no"
    utils = importlib.import_module("transformers.trainer_utils")
    never = getattr(utils, "SaveStrategy", utils.IntervalStrategy).NO
    changes = {
        **dict.fromkeys(("max_steps", "eval_steps", "logging_steps"), 1),
        **dict.fromkeys(("load_best_model_at_end", "eval_on_start", "eval_use_evalscope"), False),
        **dict.fromkeys(("optim_args", "resume_from_checkpoint"), None),
        strategy: utils.IntervalStrategy("steps" if has_evaluation else "no"),
        "eval_delay": 0,
        "save_strategy": never,
        "optim": type(args.optim)("sgd"),  # it keeps no state, and many of the others need a GPU
    }
    assign(args, changes)
    _shrink_batches(trainer)
    intercept(trainer, "training_step", _on_a_window)
    intercept(trainer, "_save_checkpoint", do_nothing)  # a callback can still ask for one


def shrink_evaluation(trainer: Any) -> None:
    """Has each evaluation or prediction take one short batch."""

    def evaluate(original: Function, *args: Any, **kwargs: Any) -> Any:
        real, trainer.args.per_device_eval_batch_size = (
            trainer.args.per_device_eval_batch_size,
            BATCH,
        )
        with certainty.step("model", "Evaluating a shrunken model", is_certain=False):
            result = original(*args, **kwargs)
        trainer.args.per_device_eval_batch_size = real
        return result

    for name in ("evaluate", "predict"):
        intercept(trainer, name, evaluate)
    intercept(trainer, "prediction_step", _on_a_window)
    intercept(trainer, "evaluation_loop", _on_one_batch)


def _shrink_batches(trainer: Any) -> None:
    generators = [getattr(trainer, name, None) for name in _GENERATION]
    for owner in (trainer, trainer.args, *filter(None, generators)):
        assign(owner, _SIZES)
    if getattr(trainer, "generation_kwargs", None):
        trainer.generation_kwargs.update(max_new_tokens=_NEW_TOKENS, min_new_tokens=None)


class _OneBatch:
    def __init__(self, loader: Any) -> None:
        self._loader = loader
        self.dataset = range(BATCH)

    def __iter__(self) -> Any:
        return islice(self._loader, 1)

    def __len__(self) -> int:
        return 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


def _on_one_batch(original: Function, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
    return original(_OneBatch(dataloader), *args, **kwargs)


def _on_a_window(original: Function, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    if "max_new_tokens" in kwargs or "max_length" in kwargs:
        kwargs = {**kwargs, "max_length": None, "max_new_tokens": _NEW_TOKENS}
    return original(model, _window(inputs), *args, **kwargs)


def _window(inputs: Any) -> Any:
    """Returns the tokens around the first one that is trained on."""
    if not hasattr(inputs, "keys") or any(key.startswith("pixel_values") for key in inputs):
        return inputs  # an image needs all of its tokens
    width = getattr(inputs.get("input_ids"), "shape", [0])[-1]
    start = min(max(0, _first_trained(inputs) - _MOST_TOKENS // 2), max(0, width - _MOST_TOKENS))
    window: dict[str, Any] = {}
    for key, value in inputs.items():
        if key.endswith(_SEQUENCE_ENDINGS) and getattr(value, "ndim", 0) >= 2:
            first = start if value.shape[-1] == width else 0
            span = slice(first, first + _MOST_TOKENS)
            is_square = value.ndim == 4
            window[key] = (value[..., span, span] if is_square else value[..., span]).contiguous()
        elif width <= _MOST_TOKENS or not key.startswith(("cu_seq_lens_", "max_length_")):
            window[key] = value
    return window


def _first_trained(inputs: Any) -> int:
    labels = inputs.get("labels")
    trained = labels != IGNORED_LABEL if labels is not None else inputs.get("completion_mask")
    if getattr(trained, "ndim", 0) != 2:
        return 0
    return int(trained.any(dim=0).int().argmax())
