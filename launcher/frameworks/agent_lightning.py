"""Adapts agent-lightning's training scripts.

`python -m agentlightning.verl` is verl's adapter's.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.roles import Role
from ..options.config import Config
from ..settings import Settings
from ..settings.companion_references import companion_texts, option_names
from ..settings.syntax import Flags, FlagsAndDotList, Syntax
from .base import Command
from .script import Script

NO_DRY_RUN = (
    "agent-lightning gets its rollouts and rewards from a server and its agents, which a dry run "
    "does not start."
)
_SIGNS = re.compile(r"--(?:agl-|n-runners|llm-proxy)|agentlightning\.|(?:.*/)?train_\w+_agent\.py$")
_IS_ASYNC = "agentlightning.async_rollout.enabled"
_ASYNC = "agentlightning.async_rollout.async_train_batch_size"
_MODEL_PATH = "actor_rollout_ref.model.path"
_PROXY_MODEL = "default_proxy.model_name"
_SERVERS_OWN_MODEL = "Qwen/Qwen2.5-7B-Instruct"  # where its command names none


def is_agent_lightning(command: Command) -> bool:
    return any(map(_SIGNS.match, command))


class AgentLightning(Script):
    id = "agent-lightning"
    title = "agent-lightning"
    position = 40
    start = ("python3", "train_calc_agent.py")

    def claims(self, settings: Settings) -> bool:
        return super().claims(settings) and is_agent_lightning(settings.command)

    def is_named_by(self, command: Command) -> bool:
        return self.can_read(command) and is_agent_lightning(command)

    def syntax(self, command: Command) -> Syntax:
        return FlagsAndDotList()

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.argparse_source import flag_findings
        from ..options.divisibility import tensor_parallel_divides
        from ..options.rules import finding, set_option

        yield from flag_findings(config, Flags())
        yield from _about_its_server(config)
        batch, pool = config.maybe(Role.TRAIN_BATCH), config.maybe(_ASYNC)
        # An override wins over the examples' flag.
        is_async = config.maybe(_IS_ASYNC, config.is_given("async"))
        if is_async and type(batch) is type(pool) is int and pool <= batch:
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


def _about_its_server(config: Config) -> Iterator[Finding]:
    from ..options.rules import finding  # these are slow to load
    from .companion_options import companion_config, key_for

    settings = config.settings
    for companion in settings.companions:
        if not {"agl-server", "agentlightning.server"} & {Path(w).name for w in companion.command}:
            continue
        server = companion_config(settings, companion)
        model = config.maybe(_MODEL_PATH) or config.maybe(Role.MODEL)
        served = server.maybe(_PROXY_MODEL) if server.has(_PROXY_MODEL) else _SERVERS_OWN_MODEL
        if model and served and served != model and not option_names([str(served)]):
            changes = {key_for(companion, _PROXY_MODEL): f'"<option:{_MODEL_PATH}|model>"'}
            fix = Fix("Give the server the trainer's model", "It then follows it.", "safe", changes)
            yield finding(
                config,
                "proxy-model",
                "config",
                f"The server's proxy asks for {served}, and the trainer serves {model}",
                "The proxy finds the model's servers by that name, so every call of an agent "
                "would get status 503.",
                options=[Role.MODEL],
                fixes=[fix],
            )
        has_local_agents = "runner_type=local" in companion_texts(settings)
        if has_local_agents and server.maybe("host", "0.0.0.0") == "0.0.0.0":
            detail = "The controller runs its agents here, so they still reach it."
            changes = {key_for(companion, "host"): "127.0.0.1"}
            yield finding(
                config,
                "open-server",
                "access",
                "agl-server listens on every network interface",
                "Whoever reaches its port and has its key can have the controller run code.",
                fixes=[Fix("Listen on this machine only", detail, "safe", changes)],
                severity="warning",
            )


FRAMEWORK = AgentLightning()
