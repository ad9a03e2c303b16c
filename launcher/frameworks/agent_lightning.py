"""agent-lightning's training scripts. `python -m agentlightning.verl` is verl's adapter's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..adapter import Command
from ..options.config import Config
from ..syntax import Flags, FlagsAndDotList, Syntax
from .script import Script

if TYPE_CHECKING:
    from ...triage.findings import Finding

_SIGNS = re.compile(r"--(?:agl-|n-runners|llm-proxy)|agentlightning\.|(?:.*/)?train_\w+_agent\.py$")
_ASYNC = "agentlightning.async_rollout.async_train_batch_size"


class AgentLightning(Script):
    id = "agent-lightning"
    title = "agent-lightning"
    position = 40
    start = ("python3", "train_calc_agent.py")

    def claims(self, command: Command) -> bool:
        return super().claims(command) and any(map(_SIGNS.match, command))

    def syntax(self, command: Command) -> Syntax:
        return FlagsAndDotList()

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..checking.rules import fault, setting, tensor_parallel_divides
        from ..options.argparse_source import flag_faults

        yield from flag_faults(config, Flags())
        batch, pool = config.maybe("train_batch"), config.maybe(_ASYNC)
        if type(batch) is type(pool) is int and pool <= batch:
            title = f"The asynchronous batch of {pool} must exceed the batch of {batch}"
            fixes = [
                setting(config, _ASYNC, 2 * batch, "More rollouts are then in flight, and older.")
            ]
            yield fault(
                config,
                "async-batch",
                "batch-size",
                title,
                "agent-lightning 1.0 refuses that.",
                [_ASYNC],
                fixes,
            )
        gpus, size = config.maybe("gpu_count"), config.maybe("tensor_parallel")
        if type(gpus) is type(size) is int and min(gpus, size) > 0:
            yield from tensor_parallel_divides(config, gpus * config.size_or("node_count", 1))

    def modules(self, config: Config) -> list[str]:
        return ["agentlightning", "verl"]


FRAMEWORK = AgentLightning()
