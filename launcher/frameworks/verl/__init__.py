"""Adapts verl's PPO and GRPO entry point, and the recipes that share its options."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ...options.config import Config
from ...options.hydra_grammar import Override, parse_override
from ...options.schema import Schema
from ...settings import Settings
from ...settings.syntax import Overrides, Syntax
from ..base import Command, Framework, Recovered
from .recovery import MAIN, recover

if TYPE_CHECKING:
    from ....triage.core.findings import Finding
    from ....triage.parsing.log import Log
    from ..memory import Estimate
    from ..model_shapes import Model
    from ..points import ConsoleReader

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

        return discover(self, settings, self.entry(settings.command))

    def read(self, config: Config) -> None:
        from ...options.hydra_overrides import apply_overrides, sort_words

        apply_overrides(config, sort_words(config.words), self.spec.renamed)

    def variant(self, config: Config) -> str | None:
        if "megatron" in (
            config.maybe("actor_rollout_ref.actor.strategy"),
            config.maybe("model_engine"),
        ):
            return "megatron"
        return None if config.schema.is_complete else self.spec.variant_in(" ".join(config.words))

    def findings(self, config: Config) -> Iterable[Finding]:
        from . import batch_rules, micro_batch_rules, option_rules, rollout_rules

        yield from option_rules.findings(config, self.spec.renamed)
        yield from rollout_rules.RULES.findings(config)
        yield from batch_rules.RULES.findings(config)
        yield from micro_batch_rules.RULES.findings(config)

    def modules(self, config: Config) -> Sequence[str]:
        return ["verl", *(["transfer_queue"] if config.maybe("trainer.use_v1") else [])]

    def estimate_memory(self, config: Config, model: Model, capacity: int | None) -> Estimate:
        from .memory import estimate_fsdp_memory

        return estimate_fsdp_memory(config, model, capacity)

    def console_reader(self) -> ConsoleReader:
        from .console import StepLineReader

        return StepLineReader()


FRAMEWORK = Verl()
