"""Holds the reward and the data against the reward manager of the installed verl."""

from collections.abc import Iterator
from pathlib import Path

from ....triage.core.findings import Finding, Severity
from ....triage.core.roles import Role
from ...options.config import Config, Unknown
from ...options.data_files import MOST_FILES, READABLE, data_file
from ...options.program_source import Module, read_module
from ...options.reward_source import (
    calls_in,
    keys_under,
    named_reward,
    plain_function,
    signature_findings,
)
from ...options.rules import Rules, finding, manual_fix
from .entries import is_project

RULES = Rules("verl")

# The option that names the manager in each release, and the folder with the managers.
_MANAGERS = {
    "reward.reward_manager.name": "experimental/reward_loop/reward_manager",
    "reward_model.reward_manager": "workers/reward_manager",
}
_REWARD_MODELS = ("reward.reward_model.enable", "reward_model.enable")
# With one of these, other code makes the rows or scores them.
_OWN_CODE = (
    "data.custom_cls.path",
    "actor_rollout_ref.rollout.agent.agent_loop_config_path",
    "actor_rollout_ref.rollout.agent.agent_loop_manager_class",
)


def _manager(config: Config) -> Module:
    option = next(filter(config.has, _MANAGERS), None)
    sources = ("reward.reward_manager.source", "reward_manager.source")
    is_own = any(config.maybe(name, "register") != "register" for name in sources)
    if not option or is_own or not config.schema.folder:
        raise Unknown(Role.REWARD_FILE)
    return read_module(Path(config.schema.folder, _MANAGERS[option], f"{config.text(option)}.py"))


def _severity(config: Config) -> Severity:
    """A project's entry point may score in its own way."""
    return "warning" if is_project(config.settings.command) else "error"


@RULES.rule()
def the_reward_takes_what_verl_gives(config: Config) -> Iterator[Finding]:
    file, name = named_reward(config)
    module, manager = read_module(config.home_path(file)), _manager(config)
    if not (function := plain_function(module.tree.body, name)):
        return
    option = config.name(Role.REWARD_FILE)
    own = keys_under(config, f"{option.rpartition('.')[0]}.reward_kwargs")
    # What a manager adds with `**` comes from a reward model, or from these options.
    has_model = any(map(config.is_on, _REWARD_MODELS))
    possible = None if has_model else keys_under(config, "reward_model.reward_kwargs")
    calls = [
        call._replace(keywords=(*call.keywords, *own), possible=possible)
        for call in calls_in(manager, "compute_score")
    ]
    yield from signature_findings(config, module, function, calls, option, _severity(config))


@RULES.rule()
def the_data_has_what_the_reward_reads(config: Config) -> Iterator[Finding]:
    if any(map(config.is_on, (*_OWN_CODE, *_REWARD_MODELS))):
        return
    source = _manager(config).text.replace("'", '"')
    wanted = [name for name in ("reward_model", "data_source") if f'batch["{name}"]' in source]
    if "batch[self.reward_fn_key]" in source:
        wanted.append(config.text("data.reward_fn_key"))
    for option in (Role.TRAIN_FILES, Role.VAL_FILES) if wanted else ():
        for path in map(config.home_path, config.texts(option)[:MOST_FILES]):
            columns = data_file(path).columns if path.suffix in READABLE else []
            if columns and (absent := [name for name in wanted if name not in columns]):
                advice = "Each row needs `data_source`, and `reward_model` with a `ground_truth`."
                yield finding(
                    config,
                    "missing-column",
                    "data",
                    f"{path.name} has no column {absent[0]}",
                    f"verl's reward manager reads it. `{path}` has {', '.join(columns[:20])}.",
                    options=[option],
                    fixes=[manual_fix("Add the column", advice)],
                    severity=_severity(config),
                )
