"""Recovers the settings that a log was launched with, from what it printed.

The command is only ever shown. Whatever the log leaves open in it is marked, as after an import.
"""

import re
from typing import NamedTuple

from ....triage.parsing.log import Log
from ...frameworks import frameworks
from ...frameworks.base import working_folder
from ...frameworks.resolver import resolve, use_variant
from ...options.config import Config
from ...settings import LogOrigin, Settings

# A log that has none of these shows neither a command nor its options.
_SIGNS = (
    *("torchrun ", "torchrun',", "deepspeed ", "accelerate launch", "llamafactory-cli ", "lmf "),
    *("swift sft", "swift rlhf", "swift pt", "trl ", "with overrides: ", "sigkill_handler] ["),
    *("'actor_rollout_ref':", '"worker":', "Namespace(", "Arguments(", "Config("),
)
_PYTHON_COMMAND = re.compile(r"python[\d.]*(?: \S*(?:-|\.py)| \\|', ')")


class RecoveredSettings(NamedTuple):
    config: Config
    has_command: bool  # without one, only the framework and its variant are known


def recovered_settings(logs: list[Log]) -> RecoveredSettings | None:
    found = list(filter(None, map(_recovered, logs)))
    return next((item for item in found if item.has_command), next(iter(found), None))


def _recovered(log: Log) -> RecoveredSettings | None:
    answers = ((item, item.recover(log)) for item in frameworks().values())
    framework, own = next((pair for pair in answers if pair[1]), (None, None))
    listed = own.command if own else None
    if listed or any(sign in log.text for sign in _SIGNS) or _PYTHON_COMMAND.search(log.text):
        from .shown import shown_config  # slow to load

        if config := shown_config(log, listed):
            return RecoveredSettings(config, has_command=True)
    if not framework:
        return None
    origin = LogOrigin(framework.id, framework.id)
    config = resolve(Settings(framework.start, working_folder(), log_origin=origin), "command")
    use_variant(config, config.variant or framework.spec.variant_in(log.text))
    return RecoveredSettings(config, has_command=False)
