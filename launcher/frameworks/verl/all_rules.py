"""Applies verl's rules, as far as they hold for the entry point and the installed version."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from . import batch_rules, micro_batch_rules, option_rules, rollout_rules
from .entries import has_own_trainer, has_own_workers

# These follow from how verl's trainer hands a step's batch to the workers.
_ABOUT_THE_STEP = {"batch-by-gpus", "prompts-by-gpus", "batch-by-agents", "mini-batch"}
# These follow from what verl's workers build from their sections.
_ABOUT_THE_WORKERS = {"no-engine", "sync-rollout", "unknown-option"}


def findings(config: Config, renames: Mapping[str, str]) -> Iterator[Finding]:
    found = (
        *option_rules.findings(config, renames),
        *rollout_rules.RULES.findings(config),
        *batch_rules.RULES.findings(config),
        *micro_batch_rules.RULES.findings(config),
    )
    own_trainer, own_workers = has_own_trainer(config.settings), has_own_workers(config.settings)
    for item in found:
        if own_trainer and item.id == "uneven-mini-batch":
            continue  # the trainer picks the size that the workers get
        if own_trainer and _is_about_the_step(item):
            item = _as_warning(item, "This project's own trainer may pad or regroup the batch.")
        elif own_workers and item.id in _ABOUT_THE_WORKERS:
            item = _as_warning(item, "This project's own workers may accept it.")
        yield replace(item, fixes=tuple(fix for fix in item.fixes if _is_taken(config, fix)))


def _is_about_the_step(finding: Finding) -> bool:
    is_log_prob_pass = finding.id == "uneven-micro-batch" and "log_prob" in finding.options[0]
    return is_log_prob_pass or finding.id in _ABOUT_THE_STEP


def _as_warning(finding: Finding, why: str) -> Finding:
    return replace(finding, severity="warning", explanation=f"{finding.explanation} {why}")


def _is_taken(config: Config, fix: Fix) -> bool:
    """Returns whether the installed version has every option that the fix sets."""
    names = (name for name, text in fix.changes.items() if text is not None)
    known = (name[0] == "+" or name in config.schema.fields or config.has(name) for name in names)
    return not config.schema.is_complete or all(known)
