"""Recovers the settings that a log was launched with, from what it printed."""

from itertools import product
from typing import NamedTuple

from ....triage.parsing.log import Log
from ...frameworks import frameworks
from ...frameworks.base import working_folder
from ...frameworks.resolver import resolve, use_variant
from ...options.config import Config
from ...settings import Settings


class RecoveredSettings(NamedTuple):
    config: Config
    has_command: bool  # without one, only the framework and its variant are known


def recovered_settings(logs: list[Log]) -> RecoveredSettings | None:
    for log, framework in product(logs, frameworks().values()):
        if recovered := framework.recover(log):
            settings = Settings(recovered.command or framework.start, working_folder())
            config = resolve(settings, "command")
            use_variant(config, config.variant or framework.spec.variant_in(log.text))
            return RecoveredSettings(config, bool(recovered.command))
    return None
