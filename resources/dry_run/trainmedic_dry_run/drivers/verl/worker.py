"""Starts rank 0 of the trainer's real workers, on a shrunken model: the second stage."""

from __future__ import annotations

import gc
import importlib.util
import sys
from typing import Any

from ... import events
from ...models import use_shrunken_models
from .engines import EngineReached, stop_at_engines
from .no_gpu import play_rank_zero
from .objects import option

_STRATEGIES = ("fsdp", "fsdp2")


def start_workers(config: Any, pool: Any, colocated: Any) -> None:
    """`colocated` holds the class that the trainer has made of the workers that share the pool."""
    strategy = option(config, "actor_rollout_ref.actor.strategy", "worker.actor.strategy")
    if strategy not in _STRATEGIES:
        events.unchecked("model", f"A worker on `{strategy}` cannot start without a GPU.")
        return
    events.enter("model", "Starting a worker on a small copy of the model", is_certain=False)
    gc.freeze()  # the workers collect garbage often, and would go through all that was imported
    play_rank_zero(pool.world_size, pool.store[0])
    use_shrunken_models()
    stop_at_engines()
    try:
        group = colocated.cls.__ray_actor_class__(*colocated.args, **colocated.kwargs)
        workers: dict[str, Any] = getattr(group, "worker_dict", {"worker": group})
        for worker in workers.values():
            _start(worker)
    except Exception as error:
        during = f"The dry run started rank 0 of {pool.world_size} on a small copy of the model."
        events.crashed(error, during=during)
        return
    events.passed(
        "model",
        f"Rank 0 of {pool.world_size} started on a small copy of the model, up to the inference "
        "engine. No weights were loaded.",
    )


def _start(worker: Any) -> None:
    start = getattr(worker, "init_model", None) or worker.reset
    try:
        start()
    except EngineReached:
        pass
    except Exception as error:
        if not _is_for_lack_of_vllm(error):
            raise
        events.unchecked("model", "The rollout's options were not tried, since vLLM is missing.")


def _is_for_lack_of_vllm(error: Exception) -> bool:
    """The static checks report that, with a fix."""
    is_installed = "vllm" in sys.modules or importlib.util.find_spec("vllm")
    return not is_installed and "vllm" in str(error).lower()
