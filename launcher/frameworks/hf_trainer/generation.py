"""Does the batch arithmetic of GRPO, which TRL and ms-swift share."""

import math
from collections.abc import Iterator

from ....triage.core.findings import Finding, Fix
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import divisors, multiples_near, nearest, step_for
from ...options.rules import finding, set_option

_GENERATION, _STEPS = "generation_batch_size", "steps_per_generation"


def several_responses(config: Config) -> Iterator[Finding]:
    if config.size(Role.SAMPLES_PER_PROMPT) == 1:
        yield finding(
            config,
            "one-response",
            "batch-size",
            "GRPO needs more than one response per prompt",
            "It compares them with each other.",
            options=[Role.SAMPLES_PER_PROMPT],
            fixes=[_set_responses(config, n) for n in (8, 4, 2)],
        )


def generation_batch(
    config: Config, processes: int, *, takes_both_sizes: bool
) -> Iterator[Finding]:
    """Holds the responses of one generation against the steps and the groups that they fill."""
    samples = config.size(Role.SAMPLES_PER_PROMPT)
    across = config.size(Role.MICRO_BATCH) * processes
    given, steps = config.size_or(_GENERATION, 0), config.size_or(_STEPS, 0)
    if given and steps and (given != across * steps or not takes_both_sizes):
        yield _two_sizes(config, across, takes_both_sizes=takes_both_sizes)
        return
    sizes = multiples_near(given, math.lcm(across, samples)) if given and not steps else []
    resized = [set_option(config, _GENERATION, n, _effect(n)) for n in sizes]
    if given % across:
        yield finding(
            config,
            "generation-batch",
            "batch-size",
            f"The batch of {across} across all processes does not divide the generation batch of "
            f"{given}",
            "A generation is split into complete steps.",
            options=[_GENERATION],
            fixes=resized,
        )
        return
    option = _STEPS if steps else Role.GRADIENT_ACCUMULATION
    steps = steps or config.size_or(option, 1)
    total = given or across * steps
    if total % samples:
        origin = f"{across} across all processes, times {count(steps, 'step')}"
        counts = [] if given else multiples_near(steps, step_for(samples, across))
        fixes = resized + [set_option(config, option, n, _effect(across * n)) for n in counts]
        fixes += [_set_responses(config, n) for n in nearest(samples, divisors(total)[1:])]
        yield finding(
            config,
            "generation-groups",
            "batch-size",
            f"{samples} responses per prompt do not divide the generation batch of {total}",
            f"That batch ({f'`{_GENERATION}`' if given else origin}) must hold complete groups.",
            options=(Role.SAMPLES_PER_PROMPT, option),
            fixes=fixes,
        )


def _two_sizes(config: Config, across: int, *, takes_both_sizes: bool) -> Finding:
    given, steps = config.size(_GENERATION), config.size(_STEPS)
    title = "The generation batch and the steps per generation are both given"
    explanation = "Each follows from the other, so only one may be set."
    if takes_both_sizes:
        title = f"The generation batch of {given} is not {across} times {count(steps, 'step')}"
        explanation = (
            f"Given both, `{_GENERATION}` must be the batch of all processes times `{_STEPS}`."
        )
    agree = given == across * steps
    fixes = [
        set_option(config, _STEPS, None, None if agree else _effect(given)),
        set_option(config, _GENERATION, None, None if agree else _effect(across * steps)),
    ]
    options = (_GENERATION, _STEPS)
    return finding(
        config, "generation-steps", "batch-size", title, explanation, options=options, fixes=fixes
    )


def evaluation_batch(config: Config, processes: int) -> Iterator[Finding]:
    name, in_training = "per_device_eval_batch_size", config.size(Role.SAMPLES_PER_PROMPT)
    samples, total = (
        config.size_or("num_generations_eval", in_training),
        config.size(name) * processes,
    )
    if in_training > 1 and total % samples:
        sizes = multiples_near(config.size(name), step_for(samples, processes))
        yield finding(
            config,
            "evaluation-groups",
            "batch-size",
            f"{samples} responses per prompt do not divide the evaluation batch of {total}",
            "That is the batch of all processes together, and it must hold complete groups.",
            options=[name],
            fixes=[set_option(config, name, n) for n in sizes],
        )


def _effect(responses: int) -> str:
    return f"Each generation then has {count(responses, 'response')}."


def _set_responses(config: Config, number: int) -> Fix:
    effect = f"Each prompt then gets {number} responses."
    return set_option(config, Role.SAMPLES_PER_PROMPT, number, effect)
