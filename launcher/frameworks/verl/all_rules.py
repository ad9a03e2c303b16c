"""Applies verl's rules, as far as they hold for the entry point and the installed version."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from . import batch_rules, micro_batch_rules, option_rules, rollout_rules
from .entries import has_own_trainer

# These follow from how verl's trainer hands a step's batch to the workers.
_ABOUT_THE_STEP = {"batch-by-gpus", "prompts-by-gpus", "batch-by-agents", "mini-batch"}
_OWN_TRAINER = "That holds for verl's trainer. This project's own may pad or regroup the batch."


def findings(config: Config, renames: Mapping[str, str]) -> Iterator[Finding]:
    found = (
        *option_rules.findings(config, renames),
        *rollout_rules.RULES.findings(config),
        *batch_rules.RULES.findings(config),
        *micro_batch_rules.RULES.findings(config),
    )
    for item in _for_own_trainer(found) if has_own_trainer(config.settings) else found:
        yield replace(item, fixes=tuple(fix for fix in item.fixes if _is_taken(config, fix)))


def _for_own_trainer(found: Iterable[Finding]) -> Iterator[Finding]:
    for item in found:
        is_log_prob_pass = item.id == "uneven-micro-batch" and "log_prob" in item.options[0]
        if item.id in _ABOUT_THE_STEP or is_log_prob_pass:
            explanation = f"{item.explanation} {_OWN_TRAINER}"
            yield replace(item, severity="warning", explanation=explanation)
        elif item.id != "uneven-mini-batch":  # the trainer picks the size that the workers get
            yield item


def _is_taken(config: Config, fix: Fix) -> bool:
    """Returns whether the installed version has every option that the fix sets."""
    names = (name for name, text in fix.changes.items() if text is not None)
    known = (name[0] == "+" or name in config.schema.fields or config.has(name) for name in names)
    return not config.schema.is_complete or all(known)
