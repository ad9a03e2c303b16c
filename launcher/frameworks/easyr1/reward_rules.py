"""Holds the reward function against the installed EasyR1's call of it."""

from collections.abc import Iterator
from pathlib import Path

from ....triage.core.findings import Finding
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.program_source import read_module
from ...options.reward_source import (
    calls_in,
    keys_under,
    named_reward,
    plain_function,
    signature_findings,
)
from ...options.rules import Rules

RULES = Rules("EasyR1")


@RULES.rule()
def the_reward_takes_what_it_gets(config: Config) -> Iterator[Finding]:
    file, name = named_reward(config)
    module = read_module(config.home_path(file))
    if config.schema.folder and (function := plain_function(module.tree.body, name)):
        manager = read_module(Path(config.schema.folder, "workers/reward/function.py"))
        own = keys_under(config, "worker.reward.reward_function_kwargs")
        calls = [call._replace(keywords=own) for call in calls_in(manager, "reward_fn")]
        yield from signature_findings(config, module, function, calls, Role.REWARD_FILE)
