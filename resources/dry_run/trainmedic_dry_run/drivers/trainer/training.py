"""Takes over where a Trainer begins its loop: checks its data and rewards, and takes one step."""

from __future__ import annotations

import importlib
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ... import events
from ...hooks import after_import
from ...plan import Plan
from .. import torch_program
from ..calls import Function, intercept
from . import arguments, batches, certainty, step, swift, trl
from .measuring import rows_of, validation_set
from .reward_calls import try_rewards
from .sampled_datasets import PREPARING, is_table

_LIBRARIES = {"transformers", "trl", "swift", "llamafactory"}
_GENERATING = ("_prepare_inputs", "_generate_and_score_completions", "_generate")
_GENERATING_TRAINERS = {"GRPOTrainer", "RLOOTrainer"}
# With one of these, the prompts or the rewards' arguments come from rollouts.
_ROLLOUTS = ("rollout_func", "environment_factories", "environments", "multi_turn_scheduler")

_watched: set[type] = set()


def install(plan: Plan) -> None:
    after_import("transformers.trainer", partial(_watch_trainers, plan))


def _watch_trainers(plan: Plan, module: Any) -> None:
    def new(cls: Any, *_args: Any, **_kwargs: Any) -> Any:
        # Subclasses act on the options before they call the base class.
        if cls not in _watched:
            _watched.add(cls)
            intercept(cls, "__init__", partial(_build, plan))
        return object.__new__(cls)

    module.Trainer.__new__ = staticmethod(new)


def _build(plan: Plan, original: Function, trainer: Any, *args: Any, **kwargs: Any) -> None:
    if "_is_in_a_dry_run" in vars(trainer):  # a subclass calls a watched base class
        original(trainer, *args, **kwargs)
        return
    trainer._is_in_a_dry_run = True
    options = importlib.import_module("transformers").TrainingArguments
    for value in (*args, *kwargs.values()):
        if isinstance(value, options):
            arguments.prepare_for_the_trainer(value)
            arguments.report_passed(value)
    with certainty.step("options", "Building the trainer", is_certain=_is_a_librarys(original)):
        original(trainer, *args, **kwargs)
    arguments.prepare_for_the_trainer(trainer.args)  # it may have made them itself
    arguments.report_passed(trainer.args)
    events.passed("environment", "The program imported its packages.")
    step.shrink_evaluation(trainer)
    intercept(trainer, "_load_from_checkpoint", _skip_checkpoint)
    intercept(trainer, "train", _train)
    intercept(trainer, "_inner_training_loop", partial(_loop, plan, trainer))


def _is_a_librarys(method: Function) -> bool:
    """A method of the user's may count on the real model's size."""
    return method.__module__.partition(".")[0] in _LIBRARIES


def _skip_checkpoint(original: Function, checkpoint: Any, *args: Any, **kwargs: Any) -> None:
    if not Path(checkpoint).is_dir():
        original(checkpoint, *args, **kwargs)  # raises the real error
    events.unchecked("model", "The checkpoint's weights and optimizer were not loaded.")


def _train(original: Function, *args: Any, **kwargs: Any) -> Any:
    with certainty.step("options", "Starting to train", is_certain=_is_a_librarys(original)):
        return original(*args, **kwargs)


def _loop(plan: Plan, trainer: Any, original: Function, *_args: Any, **kwargs: Any) -> NoReturn:
    torch_program.go_on_after_steps()
    events.passed("code", "It ran up to the trainer's loop. What follows the training was not run.")
    is_generating = any(base.__name__ in _GENERATING_TRAINERS for base in type(trainer).__mro__)
    with certainty.step("data", PREPARING):
        is_usable = _check_rollouts(trainer) if is_generating else batches.check(plan, trainer)
    if not is_usable:
        events.unchecked("model", "No step was taken, since it would meet the same problem.")
    elif plan.has_second_stage:
        anew = {**kwargs, "batch_size": step.BATCH, "resume_from_checkpoint": None}
        _take_a_step(trainer, partial(original, **anew))
    else:
        events.passed("model", "A shrunken copy was built from its config.")
        events.unchecked("model", "The second stage was turned off, so it took no step.")
    events.finish()


def _check_rollouts(trainer: Any) -> bool:
    """Checks the prompts and the rewards, and returns whether a step can be taken."""
    if any(getattr(trainer, name, None) for name in _ROLLOUTS):
        events.give_up("The rewards need rollouts in an environment, which need the real model.")
    dataset, args = trainer.train_dataset, trainer.args
    is_swift = hasattr(trainer, "template")
    if is_swift:
        rows = list(rows_of(dataset))
    else:
        rows = trl.measure_prompts(trainer, "training", dataset)
        if validation_set(trainer) is not None:
            trl.measure_prompts(trainer, "validation", validation_set(trainer))
    prompts = (getattr(args, "generation_batch_size", None) or 0) // trainer.num_generations
    has_enough_rows = batches.has_enough_rows(dataset, prompts)
    make_call = swift.reward_call if is_swift else trl.reward_call
    # A subclass that generates in its own way may pass further arguments.
    generating = (getattr(trainer, name) for name in _GENERATING if hasattr(trainer, name))
    is_certain = all(map(_is_a_librarys, generating))
    have_worked = try_rewards(trainer, rows, make_call, is_certain=is_certain)
    if is_table(dataset):
        shortest = min(range(len(rows)), key=lambda at: len(str(rows[at])))
        trainer.train_dataset = batches.sample_of(dataset).select([shortest] * step.BATCH)
    return has_enough_rows and have_worked


def _take_a_step(trainer: Any, loop: Function) -> None:
    with certainty.step("model", "Taking one step on a shrunken model", is_certain=False):
        step.shrink_training(trainer)
        loop()
    evaluated = " and an evaluation" if _has_evaluated(trainer) else ""
    if trainer.state.global_step:
        events.passed("model", f"A shrunken copy with random weights took one step{evaluated}.")
    else:
        events.unchecked("model", "The trainer ended before its first step.")


def _has_evaluated(trainer: Any) -> bool:
    return any(key.startswith("eval") for entry in trainer.state.log_history for key in entry)
