"""verl's PPO and GRPO entry point, and the recipes that share its options."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from ...adapter import Command, Framework, Recovered
from ...options.config import Config
from ...options.hydra_grammar import Override, parse_override
from ...options.schema import Schema
from ...settings import Settings
from ...syntax import Overrides, Syntax
from .recovering import MAIN, recover

if TYPE_CHECKING:
    from ....triage.findings import Finding
    from ....triage.log import Log

_ENTRY = re.compile(
    r"verl\.trainer\.main_ppo\w*|(?:recipe|verl\.experimental)\.[\w.]*main_?\w*|agentlightning\.verl"
)


class Verl(Framework):
    """Its rules and its discovery load on first use, since diagnosing a paste seldom needs them."""

    id = "verl"
    title = "verl"
    position = 10
    start = ("python3", "-m", MAIN)

    def options_start(self, command: Command) -> int | None:
        for at, word in enumerate(command[1:], 1):
            is_module = command[at - 1] == "-m" and _ENTRY.fullmatch(word)
            if is_module or word.endswith("verl/trainer/main_ppo.py"):
                return at + 1
        return None

    def syntax(self, command: Command) -> Syntax:
        return Overrides()

    def entry(self, command: Command) -> str:
        word = command[(self.options_start(command) or 1) - 1]
        return MAIN if word.endswith(".py") else word

    def has_known_defaults(self, command: Command) -> bool:
        is_other = any(word.startswith(("--config", "-cn", "-cp")) for word in command)
        return self.entry(command) == MAIN and not is_other

    def recover(self, log: Log) -> Recovered | None:
        return recover(log)

    def spelling(self, name: str, schema: Schema) -> str:
        return f"+{name}" if schema.is_complete and name not in schema.defaults else name

    def typed(self, name: str, text: str) -> Any:
        is_literal = "${" in text or text.startswith("~") or text == "???"
        parsed = None if is_literal else parse_override(f"key={text}")
        return parsed.value if isinstance(parsed, Override) else text

    def schema_key(self, command: Command) -> Hashable:
        start = self.options_start(command)
        return tuple(word for word in command[start:] if "." not in word.partition("=")[0])

    def discover(self, settings: Settings) -> Schema:
        from .discovery import discover

        return discover(self, settings)

    def read(self, config: Config) -> None:
        from ...options.hydra_config import apply_overrides, sort_words

        command = config.settings.command
        words = sort_words(command[self.options_start(command) :])
        apply_overrides(config, words, self.data["renamed"])

    def findings(self, config: Config) -> Iterable[Finding]:
        from . import batch_rules, micro_batch_rules, option_rules, rollout_rules

        yield from option_rules.findings(config, self.data["renamed"])
        yield from rollout_rules.RULES.findings(config)
        yield from batch_rules.RULES.findings(config)
        yield from micro_batch_rules.RULES.findings(config)

    def modules(self, config: Config) -> list[str]:
        return ["verl", *(["transfer_queue"] if config.maybe("trainer.use_v1") else [])]


FRAMEWORK = Verl()
