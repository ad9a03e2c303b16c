"""Runs the entry point of verl, a fork of it or EasyR1, up to where it starts its workers.

Ray's tasks and actors run in place. By the time that the trainer asks for its first group of
workers, it has validated its options and built its tokenizer and its data, in every version.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from ... import events
from ...hooks import after_import, wrap
from ...plan import Plan
from . import inline_ray, loading, progress
from .data import check_data
from .objects import calling_object
from .reward_checks import check_reward
from .worker import start_workers


def prepare(plan: Plan) -> None:
    gc.set_threshold(100_000)  # the imports make millions of objects, and little garbage
    inline_ray.install()
    progress.install()
    loading.install()

    def patch(module: Any) -> None:
        wrap(module.RayWorkerGroup, "__init__", partial(_take_over, plan))

    after_import("verl.single_controller.ray.base", patch)


def _take_over(
    plan: Plan,
    _original: Callable[..., Any],
    _group: Any,
    resource_pool: Any = None,
    ray_cls_with_init: Any = None,
    *_args: Any,
    **_kwargs: Any,
) -> NoReturn:
    progress.uninstall()
    trainer = calling_object("config", "tokenizer", "train_dataloader")
    if trainer is None:
        events.give_up("The program starts its workers before it has a trainer with data.")
    events.passed("options", "The trainer took its options, and validated them.")
    events.passed("environment", "The entry point and the trainer imported their packages.")
    try:
        check_reward(trainer, check_data(trainer))
        if plan.has_second_stage:
            start_workers(trainer.config, resource_pool, ray_cls_with_init)
    except Exception as error:  # the calls of the user's code report their own errors
        events.machinery_failed(error)
    events.finish()
