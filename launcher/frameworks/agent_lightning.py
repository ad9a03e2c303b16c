"""Adapts agent-lightning's training scripts.

`python -m agentlightning.verl` is verl's adapter's.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

from ...triage.core.errors import UserError
from ...triage.core.roles import Role
from ..options.config import Config
from ..settings import Settings
from ..settings.syntax import Flags, FlagsAndDotList, Syntax
from .base import Command
from .script import Script

if TYPE_CHECKING:
    from ...triage.core.findings import Finding

NO_DRY_RUN = (
    "agent-lightning gets its rollouts and rewards from a server and its agents, which a dry run "
    "does not start."
)
_SIGNS = re.compile(r"--(?:agl-|n-runners|llm-proxy)|agentlightning\.|(?:.*/)?train_\w+_agent\.py$")
_ASYNC = "agentlightning.async_rollout.async_train_batch_size"


def is_agent_lightning(command: Command) -> bool:
    return any(map(_SIGNS.match, command))


class AgentLightning(Script):
    id = "agent-lightning"
    title = "agent-lightning"
    position = 40
    start = ("python3", "train_calc_agent.py")

    def claims(self, settings: Settings) -> bool:
        return super().claims(settings) and is_agent_lightning(settings.command)

    def syntax(self, command: Command) -> Syntax:
        return FlagsAndDotList()

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.argparse_source import flag_findings
        from ..options.divisibility import tensor_parallel_divides
        from ..options.rules import finding, set_option

        yield from flag_findings(config, Flags())
        batch, pool = config.maybe(Role.TRAIN_BATCH), config.maybe(_ASYNC)
        if type(batch) is type(pool) is int and pool <= batch:
            title = f"The asynchronous batch of {pool} must exceed the batch of {batch}"
            fixes = [
                set_option(
                    config, _ASYNC, 2 * batch, "More rollouts are then in flight, and older."
                )
            ]
            yield finding(
                config,
                "async-batch",
                "batch-size",
                title,
                "agent-lightning 1.0 refuses that.",
                options=[_ASYNC],
                fixes=fixes,
            )
        gpus, size = config.maybe(Role.GPU_COUNT), config.maybe(Role.TENSOR_PARALLEL)
        if type(gpus) is type(size) is int and min(gpus, size) > 0:
            yield from tensor_parallel_divides(config, gpus * config.size_or(Role.NODE_COUNT, 1))

    def modules(self, config: Config) -> Sequence[str]:
        return ["agentlightning", "verl"]

    def dry_run_plan(self, config: Config) -> NoReturn:
        raise UserError(NO_DRY_RUN)


FRAMEWORK = AgentLightning()
