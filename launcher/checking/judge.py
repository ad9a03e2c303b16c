"""Applies every rule that is quick enough to be asked again and again, as a search does."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, Literal

from ...triage.errors import UserError
from ...triage.findings import Finding
from ..frameworks import framework_of
from ..gpus import Snapshot, recent_snapshot
from ..options.config import Config
from ..options.schema import Schema, Unrunnable
from ..settings import Settings, unknown_parts
from . import file_rules, logger_rules, model_rules
from .gpu_rules import chosen_cards, gpu_findings
from .memory import Estimate, estimate, memory_findings
from .rules import by_hand, fault

# The command alone; also the installed version's options; also files; also this machine's GPUs.
Scope = Literal["command", "options", "files", "machine"]


class Judge:
    """For variants of one run's settings: it looks up the options and the GPUs once."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._schemas: dict[Hashable, Schema] = {}
        self._memories: dict[object, dict[object, list[Any]]] = {}
        self._snapshot: Snapshot | None = None

    def config(self, settings: Settings) -> Config:
        framework = framework_of(settings.command)
        if self.scope == "command":
            assumed = framework.assumed_schema(settings.command)
            return framework.config(settings, assumed, reads_files=False)
        key = (framework.id, framework.schema_key(settings.command))
        if key not in self._schemas:
            try:
                self._schemas[key] = framework.discover(settings)
            except UserError as error:
                assumed = framework.assumed_schema(settings.command)
                facts = {"is_unrunnable": isinstance(error, Unrunnable)}
                self._schemas[key] = replace(assumed, why_partial=str(error), facts=facts)
        return framework.config(settings, self._schemas[key], reads_files=True)

    def __call__(self, settings: Settings) -> list[Finding]:
        config = self.config(settings)
        config.memory = self._memories.setdefault((config.schema, *config.files), {})
        return self._findings(config)

    def _findings(self, config: Config) -> list[Finding]:
        found = [*config.faults, *framework_of(config.settings.command).findings(config)]
        found += logger_rules.RULES.findings(config)
        found += _unchecked(config)
        if self.scope in {"files", "machine"}:
            found += model_rules.RULES.findings(config)
            found += file_rules.RULES.findings(config)
        found += config.recalled(self._about_gpus)
        return list({(item.id, item.title, item.options): item for item in found}.values())

    def _about_gpus(self, config: Config) -> list[Finding]:
        found = list(gpu_findings(config, self._gpus())) if self.scope == "machine" else []
        return found + (
            list(memory_findings(config, memory)) if (memory := self.estimate(config)) else []
        )

    def estimate(self, config: Config) -> Estimate | None:
        cards = chosen_cards(config, self._gpus()) if self.scope == "machine" else []
        capacity = min((state.card.memory_bytes or 0 for state in cards), default=0)
        return estimate(config, capacity or None, reads_files=self.scope in {"files", "machine"})

    def _gpus(self) -> Snapshot:
        self._snapshot = self._snapshot or recent_snapshot()
        return self._snapshot


def _unchecked(config: Config) -> Iterator[Finding]:
    if why := config.schema.why_partial:
        if config.schema.facts["is_unrunnable"]:
            yield fault(
                config, "unrunnable", "config", "The framework cannot take these settings", why, []
            )
        else:
            explanation = (
                f"{why} So only the main options are checked, and rules that depend on the version "
                "are warnings."
            )
            yield fault(
                config,
                "unchecked-options",
                "config",
                "The installed version's options could not be read",
                explanation,
                [],
                (),
                "warning",
            )
    if parts := unknown_parts(config.settings):
        names = [
            name
            for name, value in config.given.items()
            if any(part in str(value) for part in parts)
        ]
        fixes = [by_hand("Fill in the marked values", "Or run the script as it is.")]
        explanation = (
            "Only running the script could give "
            f"{', '.join(f'`{part}`' for part in parts[:3])}{' and more' if parts[3:] else ''}, so "
            "what depends on that is not checked."
        )
        yield fault(
            config,
            "unknown-value",
            "config",
            "Some values could not be known",
            explanation,
            names,
            fixes,
            "warning",
        )
