"""Calls a GRPO or RLOO trainer's reward functions with the arguments that it would pass."""

from __future__ import annotations

import asyncio
import copy
import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ... import events
from ...rewards import WrongResult, try_reward
from ..calls import Function, forwarded
from .sampled_datasets import SOURCE

Row = dict[str, Any]
Call = tuple[tuple[Any, ...], dict[str, Any]]
# Returns the arguments for a group of equal answers to one row.
CallMaker = Callable[[Any, Row, str], Call]

_TRUTH_COLUMNS = ("solution", "ground_truth", "answer", "target", "label", "reference")
_MOST_ROWS = 30


class _Recorded(BaseException):
    """Carries a call's arguments out of the trainer, past its own handlers."""


def recorded_call(trainer: Any, score: Callable[[], object]) -> Call:
    """Returns the arguments with which `score` calls the trainer's reward functions."""

    def record(*args: Any, **kwargs: Any) -> None:
        raise _Recorded(args, kwargs)

    real = trainer.reward_funcs
    trainer.reward_funcs = [record] * len(real)
    try:
        score()
    except _Recorded as recorded:
        return recorded.args[0], recorded.args[1]
    finally:
        trainer.reward_funcs = real
    raise RuntimeError("The trainer called no reward function.")


def try_rewards(
    trainer: Any, rows: Sequence[Row], make_call: CallMaker, *, is_certain: bool
) -> bool:
    """Returns whether every function worked on every row that was tried."""
    functions = [item for item in trainer.reward_funcs if not hasattr(item, "state_dict")]
    if len(functions) < len(trainer.reward_funcs):
        events.unchecked("reward", "A reward model's scores need its weights.")
    have_worked = True
    for function in functions:
        name = _name(function)
        events.enter("reward", f"Calling {name}", is_certain=is_certain)
        for row in _telling_rows(rows):
            score = partial(_score, trainer, function, make_call, row)
            source = None if row.get(SOURCE) is None else str(row[SOURCE])
            is_callable = _takes(
                function, _call(trainer, make_call, row, ""), is_certain=is_certain
            )
            if not is_callable or not try_reward(name, source, _truth(row), score):
                have_worked = False
                break
        else:
            events.passed("reward", f"`{name}` scored right, empty and meaningless answers.")
    return have_worked


def _name(function: Any) -> str:
    inner = getattr(function, "func", function)
    return getattr(inner, "__name__", type(inner).__name__)


def _telling_rows(rows: Sequence[Row]) -> list[Row]:
    """Returns the first row of each source, and of each set of columns without a value."""
    firsts: dict[object, Row] = {}
    for row in rows:
        empty = tuple(name for name, value in row.items() if value is None)
        firsts.setdefault((str(row.get(SOURCE)), empty), row)
    return list(firsts.values())[:_MOST_ROWS]


def _truth(row: Row) -> str | None:
    nested: Any = row.get("reward_model")
    values: Row = {**nested, **row} if hasattr(nested, "keys") else row
    found = (values.get(name) for name in _TRUTH_COLUMNS)
    return next((str(value) for value in found if isinstance(value, (str, int, float))), None)


def _call(trainer: Any, make_call: CallMaker, row: Row, answer: str) -> Call:
    try:
        return make_call(trainer, copy.deepcopy(row), answer)
    except Exception as error:
        events.machinery_failed(error)


def _takes(function: Function, call: Call, *, is_certain: bool) -> bool:
    """Reports a function whose parameters do not fit the call."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*call[0], **call[1])
    except TypeError as error:
        title = f"The reward {_name(function)} does not take the arguments that it gets"
        given = ", ".join(f"`{name}`" for name in call[1])
        explanation = (
            f"The call fails: {error}. The trainer passes {given}. Every other parameter needs a "
            "column of its name, and `**kwargs` takes what the function does not use."
        )
        severity = "error" if is_certain else "warning"
        events.problem("reward-signature", "user-code", title, explanation, severity=severity)
        return False
    except ValueError:
        pass  # native code has no signature
    return True


def _score(
    trainer: Any, function: Function, make_call: CallMaker, row: Row, answer: str
) -> float | None:
    args, kwargs = _call(trainer, make_call, row, answer)
    result = forwarded(function)(*args, **kwargs)
    if inspect.iscoroutine(result):
        result = asyncio.run(result)
    count = trainer.num_generations
    needed = f"The trainer needs a list with a number for each of the {count} completions."
    if isinstance(result, (str, dict)) or not hasattr(result, "__iter__"):
        raise WrongResult(f"It returned `{result!r:.200}`. {needed}")
    scores = list(result)
    if len(scores) != count:
        raise WrongResult(f"It returned {len(scores)} scores. {needed}")
    for score in scores:
        if score is not None and not hasattr(score, "__float__"):
            raise WrongResult(f"It returned `{score!r:.200}` as a score. {needed}")
    # The trainers turn None into NaN, and take both for "does not apply".
    return None if scores[0] is None or math.isnan(scores[0]) else float(scores[0])
