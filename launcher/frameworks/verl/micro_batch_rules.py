"""Checks how verl splits a GPU's share into micro-batches, by a size or by a token budget."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import divisors, fitting, gpu_total, longest_sequence, nearest
from ...options.rules import Rules, finding, set_option
from .sections import (
    ACTOR,
    REF,
    ROLLOUT,
    WHO,
    data_parallel,
    has_reference,
    is_megatron,
    is_static,
    mini_option,
    pads_batches,
    sequence_parallel_option,
    trained_sections,
)

RULES = Rules("verl")

_USUAL_MICRO_BATCH = 4


def _micro_names(section: str) -> tuple[str, str]:
    """Returns the deprecated size over all GPUs, and the size for each."""
    name = f"{section}.{'log_prob' if section in {REF, ROLLOUT} else 'ppo'}_micro_batch_size"
    return name, f"{name}_per_gpu"


def _passes(config: Config) -> list[str]:
    return [*trained_sections(config), *([REF] if has_reference(config) else []), ROLLOUT]


def _rows_per_gpu(config: Config, section: str) -> int:
    """Returns what one GPU splits into micro-batches, or 0 if that is not an integer."""
    is_update = section not in {REF, ROLLOUT}
    prompts = config.size(mini_option(section) if is_update else Role.TRAIN_BATCH)
    if not is_update and pads_batches(config):
        mini = config.size(Role.MINI_BATCH)
        prompts = math.ceil(prompts / mini) * mini
    is_by_prompt = section == "critic" and config.schema.is_before(0, 4)
    rows = prompts * (1 if is_by_prompt else config.size(Role.SAMPLES_PER_PROMPT))
    ranks = data_parallel(config, ACTOR if section == ROLLOUT else section)
    return rows // ranks if ranks and rows % ranks == 0 else 0


def _overall_fixes(config: Config, section: str) -> list[Fix]:
    """Returns the fixes for an early fork, which has only the size over all GPUs."""
    overall, ranks = _micro_names(section)[0], data_parallel(config, section) or 1
    if section in {REF, ROLLOUT}:
        return [set_option(config, overall, ranks)]
    sizes = (size for size in divisors(config.size(mini_option(section))) if size % ranks == 0)
    given = config.size(overall)
    # A smaller one comes first, since it cannot run out of memory.
    ordered = sorted(nearest(given, sizes), key=lambda size: size > given)
    return [set_option(config, overall, size) for size in ordered]


def _per_gpu_fixes(config: Config, section: str) -> list[Fix]:
    overall, per_gpu = _micro_names(section)
    if not config.has(per_gpu):
        return _overall_fixes(config, section)
    if config.is_given(per_gpu) and config.get(per_gpu) is not None:
        return [set_option(config, overall, None if config.is_given(overall) else "null")]
    wanted = config.size_or(Role.MICRO_BATCH, _USUAL_MICRO_BATCH)
    if config.is_on(overall):
        wanted = max(1, config.size(overall) // (data_parallel(config) or 1))
    size = fitting(_rows_per_gpu(config, section) or wanted, wanted + 1)[0]
    fix = set_option(config, per_gpu, size)
    if config.is_on(overall):
        fix = replace(
            fix, changes={overall: None if config.is_given(overall) else "null", **fix.changes}
        )
    return [fix]


def _may_lack_sizes_per_gpu(config: Config) -> bool:
    """A fork of 0.1 has defaults for the overall sizes instead, and its frames are like 0.2's."""
    if config.schema.is_complete or not config.schema.is_before(0, 3):
        return False
    return not any(name.endswith("_batch_size_per_gpu") for name in config.given_names())


@RULES.rule()
def one_micro_batch_size_each(config: Config) -> Iterator[Finding]:
    for section in () if _may_lack_sizes_per_gpu(config) else _passes(config):
        if not is_static(config, section if section == "critic" else ACTOR):
            continue
        overall, per_gpu = _micro_names(section)
        given = [name for name in (overall, per_gpu) if config.get(name) is not None]
        if not given:
            title = f"The {WHO[section]} has no micro-batch size"
            explanation = f"Without dynamic batching, verl needs `{per_gpu}`."
        elif len(given) == 2:
            title = f"The {WHO[section]} has two micro-batch sizes"
            explanation = f"verl takes `{per_gpu}` or the deprecated `{overall}`, and not both."
            if not config.is_given(per_gpu):
                explanation += " The first follows the second unless it is set."
        else:
            continue
        fixes = _per_gpu_fixes(config, section)
        yield finding(
            config,
            "micro-batch-choice",
            "batch-size",
            title,
            explanation,
            options=(per_gpu, overall),
            fixes=fixes,
        )


def _overall_only(config: Config) -> Iterator[tuple[str, str]]:
    for section in _passes(config):
        overall, per_gpu = _micro_names(section)
        has_per_gpu = config.has(per_gpu) and config.get(per_gpu) is not None
        if is_static(config, section) and config.is_on(overall) and not has_per_gpu:
            yield section, overall


@RULES.rule(since=(0, 9))
def workers_need_sizes_per_gpu(config: Config) -> Iterator[Finding]:
    for section, overall in _overall_only(config):
        if not config.has(f"{overall}_per_gpu"):
            continue
        title = f"The {WHO[section]} needs its micro-batch size per GPU"
        explanation = (
            f"`{overall}` passes validation, but the workers read only `{overall}_per_gpu`."
        )
        fixes = _per_gpu_fixes(config, section)
        yield finding(
            config,
            "overall-micro-batch",
            "batch-size",
            title,
            explanation,
            options=[overall],
            fixes=fixes,
        )


def _why_overall_size_fails(config: Config, section: str, overall: str) -> str | None:
    size, gpus = config.size(overall), gpu_total(config)
    if section in {REF, ROLLOUT}:
        is_early_fork = not config.has(f"{overall}_per_gpu")
        if is_early_fork and size < (ranks := data_parallel(config) or 1):
            return f"It is divided among {count(ranks, 'GPU')}, which leaves each with none."
        return None
    mini = config.size(mini_option(section))
    if mini % size or size * config.size_or(sequence_parallel_option(config, section), 1) < gpus:
        return (
            f"It must divide the mini-batch of {mini}, and give each of {count(gpus, 'GPU')} a "
            "sequence."
        )
    return None


@RULES.rule()
def overall_micro_batch_fits(config: Config) -> Iterator[Finding]:
    for section, overall in _overall_only(config):
        if explanation := _why_overall_size_fails(config, section, overall):
            size = config.size(overall)
            title = f"The {WHO[section]}'s overall micro-batch of {size} does not fit"
            fixes = _per_gpu_fixes(config, section)
            yield finding(
                config,
                "overall-micro-fit",
                "batch-size",
                title,
                explanation,
                options=[overall],
                fixes=fixes,
            )


def _uneven_micro_batches(config: Config, sections: list[str]) -> Iterator[Finding]:
    for section in sections:
        per_gpu = _micro_names(section)[1]
        if is_static(config, section) and config.is_on(per_gpu):
            rows, size = _rows_per_gpu(config, section), config.size(per_gpu)
            if rows % size:
                title = (
                    f"The {WHO[section]}'s micro-batch of {size} does not divide "
                    f"{count(rows, 'sequence')}"
                )
                explanation = (
                    "That is one GPU's share. Validation lets it through, and a worker fails."
                )
                fixes = [set_option(config, per_gpu, n) for n in fitting(rows, size)]
                yield finding(
                    config,
                    "uneven-micro-batch",
                    "batch-size",
                    title,
                    explanation,
                    options=[per_gpu],
                    fixes=fixes,
                )


@RULES.rule(since=(0, 4))
def update_micro_batches_divide(config: Config) -> Iterator[Finding]:
    yield from _uneven_micro_batches(config, trained_sections(config))


@RULES.rule(since=(0, 8))
def log_prob_micro_batches_divide(config: Config) -> Iterator[Finding]:
    yield from _uneven_micro_batches(config, [s for s in _passes(config) if s in {REF, ROLLOUT}])


@RULES.rule(since=(0, 9))
def actor_and_rollout_batch_alike(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.log_prob_use_dynamic_bsz"
    if is_static(config) != is_static(config, ROLLOUT):
        title = "The actor and the log-prob pass disagree on dynamic batching"
        fixes = [set_option(config, name, not is_static(config))]
        explanation = "A worker asserts that they agree, and gives no message."
        yield finding(
            config,
            "dynamic-mismatch",
            "batch-size",
            title,
            explanation,
            options=[name],
            fixes=fixes,
        )


@RULES.rule()
def token_budgets_hold_a_sequence(config: Config) -> Iterator[Finding]:
    longest = longest_sequence(config)
    for section in _passes(config):
        name = (
            f"{section}.{'log_prob' if section in {REF, ROLLOUT} else 'ppo'}_max_token_len_per_gpu"
        )
        is_own = section not in {REF, ROLLOUT} or config.is_given(name)
        if is_own and not is_static(config, section) and (ranks := data_parallel(config)):
            context = config.size_or(f"{ACTOR}.megatron.context_parallel_size", 1)
            split = context if is_megatron(config) else gpu_total(config) // ranks
            if (budget := config.size(name)) * split < longest:
                title = (
                    f"The {WHO[section]}'s budget of {budget:,} tokens is below the longest "
                    "sequence"
                )
                explanation = (
                    f"A step fails as soon as a sequence exceeds it, and they may have {longest:,}."
                )
                fixes = [set_option(config, name, math.ceil(longest / split))]
                # Newer workers measure the sequences that came, not the limit.
                severity = "error" if config.schema.is_before(0, 8) else "warning"
                yield finding(
                    config,
                    "token-budget",
                    "sequence-length",
                    title,
                    explanation,
                    options=[name],
                    fixes=fixes,
                    severity=severity,
                )
