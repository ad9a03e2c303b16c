"""Runs a PyTorch program as one process on the CPU, and ends it after its optimizer's step."""

from __future__ import annotations

import os
from typing import Any

from .. import events
from ..hooks import after_import, wrap
from ..plan import Plan
from .calls import Function

_RANKS = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"}
_HAS_OWN_RANK = "RANK" in os.environ

_ends_after_a_step = True


def install(plan: Plan) -> None:
    set_ranks(plan)
    after_import("torch", _patch)


def set_ranks(plan: Plan) -> None:
    for name in _RANKS:
        os.environ.pop(name, None)
    if plan.facts.get("is_distributed"):
        os.environ.update(_RANKS, MASTER_ADDR="127.0.0.1", MASTER_PORT="0")


def go_on_after_steps() -> None:
    """Leaves it to the caller to end the dry run."""
    global _ends_after_a_step
    _ends_after_a_step = False


def _patch(torch: Any) -> None:
    wrap(torch.optim.Optimizer, "__init__", _watch_optimizer)
    if torch.distributed.is_available():

        def alone(original: Function, *args: Any, **kwargs: Any) -> Any:
            names_its_rank = args[1:] or kwargs.keys() & {"init_method", "store", "rank"}
            if not (names_its_rank or _HAS_OWN_RANK or "RANK" in os.environ):
                return original("gloo")  # it fails for lack of a launcher, as the real run would
            return original("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)

        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        wrap(torch.distributed, "init_process_group", alone)


def _watch_optimizer(original: Function, optimizer: Any, *args: Any, **kwargs: Any) -> None:
    original(optimizer, *args, **kwargs)
    optimizer.register_step_post_hook(_stepped)


def _stepped(*_: Any) -> None:
    if not _ends_after_a_step:
        return
    events.passed("options", "The program took its arguments.")
    events.passed("environment", "The program imported its packages.")
    events.passed("code", "It ran up to the end of its first step, as one process on the CPU.")
    events.passed("model", "It took one step.")
    events.unchecked("data", "Only the first batch was loaded.")
    events.finish()
