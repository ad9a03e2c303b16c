"""Runs any PyTorch program as one process, until its optimizer has taken a step."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from .. import events
from ..hooks import after_import, wrap
from ..plan import Plan


def prepare(plan: Plan) -> None:
    if plan.facts.get("is_distributed"):
        ranks = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"}
        os.environ.update(ranks, MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
    after_import("torch", _stop_after_a_step)


def _stop_after_a_step(torch: Any) -> None:
    # From here on, it may fail only because it is one process without a GPU.
    events.enter("code", "Running the program up to its first step", is_certain=False)
    wrap(torch.optim.Optimizer, "__init__", _watch_optimizer)
    if torch.distributed.is_available():

        def alone(original: Callable[..., Any], *_args: Any, **_kwargs: Any) -> Any:
            return original("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)

        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        wrap(torch.distributed, "init_process_group", alone)


def _watch_optimizer(
    original: Callable[..., Any], optimizer: Any, *args: Any, **kwargs: Any
) -> None:
    original(optimizer, *args, **kwargs)
    optimizer.register_step_post_hook(_stepped)


def _stepped(*_: Any) -> None:
    events.passed("options", "The program took its arguments.")
    events.passed("environment", "The program imported its packages.")
    events.passed("code", "It ran up to the end of its first step, as one process on the CPU.")
    events.passed("model", "It took one step.")
    events.passed("data", "The first batch was loaded. The other rows were not read.")
    events.finish()
