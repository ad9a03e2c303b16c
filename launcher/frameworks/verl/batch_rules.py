"""Checks verl's batch arithmetic: what its validation checks, and what fails only in a worker."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import divisors, fitting, gpu_total, multiples_near, nearest, step_for
from ...options.rules import Rules, finding, set_option
from .sections import (
    ACTOR,
    AGENTS_PER_PROMPT,
    ROLLOUT,
    WHO,
    data_parallel,
    is_megatron,
    is_static,
    megatron_sizes,
    mini_option,
    pads_batches,
    step_rows,
    trained_sections,
)

RULES = Rules("verl")


def _batch_fixes(config: Config, step: int) -> list[Fix]:
    batch = config.size(Role.TRAIN_BATCH)
    sizes = multiples_near(batch, math.lcm(step, config.size(Role.MINI_BATCH)))
    sizes += multiples_near(batch, step)
    return [
        set_option(
            config, Role.TRAIN_BATCH, size, f"A step then learns from {count(size, 'prompt')}."
        )
        for size in dict.fromkeys(sizes)
    ]


def _sample_fixes(config: Config, multiple: int, prompts: int) -> list[Fix]:
    samples = config.size(Role.SAMPLES_PER_PROMPT)
    sizes = multiples_near(samples, step_for(multiple, prompts)) if samples > 1 else []
    return [
        set_option(
            config, Role.SAMPLES_PER_PROMPT, size, f"Each prompt then gets {size} responses."
        )
        for size in sizes
        if 1 < size <= 2 * samples
    ]


def _mini_fixes(config: Config, section: str) -> list[Fix]:
    batch, mini = config.size(Role.TRAIN_BATCH), config.size(mini_option(section))
    step = step_for(data_parallel(config, section) or 1, config.size(Role.SAMPLES_PER_PROMPT))
    sizes = nearest(mini, (size for size in divisors(batch) if size % step == 0))
    if mini < batch or not sizes:
        sizes += [size for size in multiples_near(mini, step) if size not in sizes]
    return [
        set_option(
            config, mini_option(section), size, f"Each update then uses {count(size, 'prompt')}."
        )
        for size in sizes
    ]


@RULES.rule()
def megatron_sizes_divide_the_gpus(config: Config) -> Iterator[Finding]:
    gpus = gpu_total(config)
    for section in trained_sections(config) if is_megatron(config) else ():
        sizes = megatron_sizes(config, section)
        if gpus % (group := math.prod(sizes.values())):
            title = f"Megatron's {group} model-parallel ranks do not divide {count(gpus, 'GPU')}"
            explanation = (
                f"The {WHO[section]}'s tensor, pipeline and context sizes multiply to that."
            )
            fixes = [
                set_option(config, name, n)
                for name, size in sizes.items()
                for n in fitting(gpus, size)
            ]
            yield finding(
                config,
                "megatron-sizes",
                "parallel-divisibility",
                title,
                explanation,
                options=sizes,
                fixes=fixes,
            )


@RULES.rule()
def batch_divides_among_gpus(config: Config) -> Iterator[Finding]:
    if not is_static(config) and pads_batches(config):
        return
    batch, least = config.size(Role.TRAIN_BATCH), gpu_total(config)
    samples = config.size(Role.SAMPLES_PER_PROMPT) * config.size_or(AGENTS_PER_PROMPT, 1)
    among, fixes = count(least, "GPU"), list[Fix]()
    if is_megatron(config) and (ranks := data_parallel(config)):
        micro = config.size_or(Role.MICRO_BATCH, 1) if is_static(config) else 1
        least, among = ranks * micro, f"{ranks} ranks with micro-batches of {micro}"
        if batch * samples % ranks == 0:
            fixes = [
                set_option(config, Role.MICRO_BATCH, n)
                for n in fitting(batch * samples // ranks, micro)
            ]
    elif not is_static(config):
        least = data_parallel(config) or 1
    if batch * samples % least:
        title = f"A batch of {count(batch * samples, 'response')} does not divide among {among}"
        explanation = f"{batch} prompts with {samples} each must give a multiple of {least}."
        fixes += _batch_fixes(config, step_for(least, samples)) + _sample_fixes(
            config, least, batch
        )
        options = (Role.TRAIN_BATCH, Role.SAMPLES_PER_PROMPT, Role.GPU_COUNT)
        yield finding(
            config, "batch-by-gpus", "batch-size", title, explanation, options=options, fixes=fixes
        )


@RULES.rule(before=(0, 5))
def prompts_divide_among_gpus(config: Config) -> Iterator[Finding]:
    batch, gpus = step_rows(config), gpu_total(config)
    if batch % gpus and batch * config.size(Role.SAMPLES_PER_PROMPT) % gpus == 0:
        title = f"{count(batch, 'prompt')} do not divide among {count(gpus, 'GPU')}"
        explanation = "The first batch then fails with `only support equal chunk`."
        fixes = _batch_fixes(config, gpus)
        yield finding(
            config,
            "prompts-by-gpus",
            "batch-size",
            title,
            explanation,
            options=[Role.TRAIN_BATCH],
            fixes=fixes,
        )


@RULES.rule(since=(0, 5))
def batch_divides_among_agents(config: Config) -> Iterator[Finding]:
    if pads_batches(config) or config.get(f"{ROLLOUT}.mode") != "async":
        return
    name, rows = (
        f"{ROLLOUT}.agent.num_workers",
        config.size(Role.TRAIN_BATCH) * config.size(Role.SAMPLES_PER_PROMPT),
    )
    if rows % (workers := config.size(name)):
        title = f"{count(rows, 'response')} do not divide among {workers} agent workers"
        explanation = "The first batch then fails with `only support equal chunk`."
        fixes = [set_option(config, name, n) for n in fitting(rows, workers)]
        yield finding(
            config, "batch-by-agents", "batch-size", title, explanation, options=[name], fixes=fixes
        )


def _oversized_mini_batches(config: Config) -> Iterator[tuple[str, Finding]]:
    batch = step_rows(config)
    for section in trained_sections(config):
        is_own = section == ACTOR or config.is_given(mini_option(section))
        if is_own and batch < (mini := config.size(mini_option(section))):
            title = (
                f"The batch of {batch} is smaller than the {WHO[section]}'s mini-batch of {mini}"
            )
            fixes = _mini_fixes(config, section) + _batch_fixes(config, mini)
            options = (mini_option(section), Role.TRAIN_BATCH)
            yield (
                section,
                finding(
                    config, "mini-batch", "batch-size", title, "", options=options, fixes=fixes
                ),
            )


@RULES.rule(since=(0, 3))
def batch_holds_a_mini_batch(config: Config) -> Iterator[Finding]:
    for section, item in _oversized_mini_batches(config):
        if is_static(config, section):
            explanation = (
                "verl refuses that at the start. Older forks silently scale the loss down."
            )
            yield replace(item, explanation=explanation)


@RULES.rule()
def forks_scale_the_loss(config: Config) -> Iterator[Finding]:
    for _, item in _oversized_mini_batches(config) if config.schema.is_before(0, 3) else ():
        explanation = "This version accepts that, and silently scales the loss down by their ratio."
        yield replace(item, explanation=explanation, severity="warning")


@RULES.rule(since=(0, 8))
def mini_batches_fill_the_batch(config: Config) -> Iterator[Finding]:
    batch = config.size(Role.TRAIN_BATCH)
    for section in trained_sections(config):
        mini = config.size(mini_option(section))
        is_own = section == ACTOR or config.is_given(mini_option(section))
        if is_own and batch % mini and (batch > mini or not is_static(config, section)):
            title = (
                f"The {WHO[section]}'s mini-batch of {mini} does not divide the batch of {batch}"
            )
            is_padded = pads_batches(config)
            explanation = (
                "verl 0.9 pads the batch, which wastes work."
                if is_padded
                else "The first update then fails."
            )
            fixes = _mini_fixes(config, section) + _batch_fixes(config, mini)
            options, severity = (
                (mini_option(section), Role.TRAIN_BATCH),
                "warning" if is_padded else "error",
            )
            yield finding(
                config,
                "uneven-mini-batch",
                "batch-size",
                title,
                explanation,
                options=options,
                fixes=fixes,
                severity=severity,
            )


@RULES.rule()
def mini_batch_divides_among_ranks(config: Config) -> Iterator[Finding]:
    for section in trained_sections(config):
        rows, ranks = (
            config.size(mini_option(section)) * config.size(Role.SAMPLES_PER_PROMPT),
            data_parallel(config, section),
        )
        is_exact = config.schema.is_since(0, 8)  # earlier workers round down
        if ranks and (rows % ranks if is_exact else rows < ranks):
            is_inherited = section != ACTOR and not config.is_given(mini_option(section))
            if is_inherited and ranks == data_parallel(config):
                continue
            title = f"A mini-batch of {count(rows, 'response')} does not divide among {ranks} ranks"
            explanation = "Validation lets that through; a worker fails once the model is loaded."
            fixes = _mini_fixes(config, section)
            fixes += _sample_fixes(config, ranks, config.size(mini_option(section)))
            yield finding(
                config,
                "mini-batch-by-ranks",
                "batch-size",
                title,
                explanation,
                options=[mini_option(section)],
                fixes=fixes,
            )
