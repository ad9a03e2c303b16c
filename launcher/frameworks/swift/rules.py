"""Holds ms-swift's rules, chiefly GRPO's batch arithmetic."""

import math
from collections.abc import Iterator

from ....triage.core.findings import Finding
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import (
    divisors,
    multiples_near,
    nearest,
    sequence_parallel_divides,
    step_for,
    tensor_parallel_divides,
)
from ...options.option_findings import value_findings
from ...options.rules import Rules, finding, manual_fix, set_option

RULES = Rules("ms-swift")

_GENERATION, _STEPS = "generation_batch_size", "steps_per_generation"
_REWARDS = (
    "reward_funcs",
    "reward_model",
    "gym_env",
    "use_gym_env",
    "teacher_model",
    "teacher_model_server",
)


def _processes(config: Config) -> int:
    return config.size_or(Role.GPU_COUNT, 1) * config.size_or(Role.NODE_COUNT, 1)


def _is_grpo(config: Config) -> bool:
    return config.get("subcommand") == "rlhf" and config.get("rlhf_type") == "grpo"


@RULES.rule()
def values_have_their_types(config: Config) -> Iterator[Finding]:
    yield from value_findings(config, is_enforced=True)


@RULES.rule()
def a_model_and_data_are_given(config: Config) -> Iterator[Finding]:
    needed = {
        "model": ("model", "adapters", "resume_from_checkpoint"),
        "dataset": ("dataset", "cached_dataset"),
    }
    for name, sources in needed.items():
        if config.schema.defaults and not any(map(config.is_on, sources)):
            fixes = [manual_fix(f"Give --{name}", "A local path, or an id on the hub.")]
            yield finding(
                config,
                f"no-{name}",
                "config",
                f"No {name} is given",
                "ms-swift needs one.",
                options=[name],
                fixes=fixes,
            )


@RULES.rule()
def grpo_has_a_reward(config: Config) -> Iterator[Finding]:
    if _is_grpo(config) and config.schema.defaults and not any(map(config.is_on, _REWARDS)):
        explanation = "It runs to the end without an error, with loss, gradient and reward all 0."
        fixes = [
            manual_fix(
                "Name a reward",
                "Give `--reward_funcs`, such as `accuracy format`, or `--reward_model`.",
            )
        ]
        yield finding(
            config,
            "no-reward",
            "training-health",
            "GRPO has no reward",
            explanation,
            options=["reward_funcs"],
            fixes=fixes,
            severity="warning",
        )


@RULES.rule()
def grpo_has_several_generations(config: Config) -> Iterator[Finding]:
    has_teacher = config.is_on("teacher_model") or config.is_on("teacher_model_server")
    if _is_grpo(config) and not has_teacher and config.size(Role.SAMPLES_PER_PROMPT) == 1:
        fixes = [
            set_option(config, Role.SAMPLES_PER_PROMPT, n, f"Each prompt then gets {n} responses.")
            for n in (8, 4, 2)
        ]
        title, explanation = (
            "GRPO needs more than one response per prompt",
            "It compares them with each other.",
        )
        yield finding(
            config,
            "one-response",
            "batch-size",
            title,
            explanation,
            options=[Role.SAMPLES_PER_PROMPT],
            fixes=fixes,
        )


@RULES.rule()
def the_generation_batch_adds_up(config: Config) -> Iterator[Finding]:
    if not _is_grpo(config):
        return
    samples, across = (
        config.size(Role.SAMPLES_PER_PROMPT),
        config.size(Role.MICRO_BATCH) * _processes(config),
    )
    given, steps = config.size_or(_GENERATION, 0), config.size_or(_STEPS, 0)
    if given and steps and given != across * steps:
        title = f"The generation batch of {given} is not {across} times {count(steps, 'step')}"
        explanation = (
            f"Given both, `{_GENERATION}` must be the batch of all processes times `{_STEPS}`."
        )
        fixes = [
            set_option(
                config, _STEPS, None, f"Each generation then has {count(given, 'response')}."
            ),
            set_option(
                config,
                _GENERATION,
                None,
                f"Each generation then has {count(across * steps, 'response')}.",
            ),
        ]
        yield finding(
            config,
            "generation-steps",
            "batch-size",
            title,
            explanation,
            options=(_GENERATION, _STEPS),
            fixes=fixes,
        )
        return
    resized = [
        set_option(config, _GENERATION, n, f"Each generation then has {count(n, 'response')}.")
        for n in (multiples_near(given, math.lcm(across, samples)) if given and not steps else ())
    ]
    if given % across:
        title = (
            f"The batch of {across} across all processes does not divide the generation batch of "
            f"{given}"
        )
        explanation = "A generation is split into complete steps."
        yield finding(
            config,
            "generation-batch",
            "batch-size",
            title,
            explanation,
            options=[_GENERATION],
            fixes=resized,
        )
        return
    option = _STEPS if steps else Role.GRADIENT_ACCUMULATION
    steps = steps or config.size_or(option, 1)
    total = given or across * steps
    if total % samples:
        title = f"{samples} responses per prompt do not divide the generation batch of {total}"
        origin = (
            f"`{_GENERATION}`"
            if given
            else f"{across} across all processes, times {count(steps, 'step')}"
        )
        fixes = resized + [
            set_option(
                config, option, n, f"Each generation then has {count(across * n, 'response')}."
            )
            for n in (() if given else multiples_near(steps, step_for(samples, across)))
        ]
        fixes += [
            set_option(config, Role.SAMPLES_PER_PROMPT, n, f"Each prompt then gets {n} responses.")
            for n in nearest(samples, divisors(total)[1:])
        ]
        explanation = f"That batch ({origin}) must hold complete groups."
        yield finding(
            config,
            "generation-groups",
            "batch-size",
            title,
            explanation,
            options=(Role.SAMPLES_PER_PROMPT, option),
            fixes=fixes,
        )


@RULES.rule()
def the_evaluation_batch_holds_groups(config: Config) -> Iterator[Finding]:
    has_data = config.is_on("val_dataset") or config.is_on("split_dataset_ratio")
    strategy = config.maybe("eval_strategy") or config.maybe("save_strategy")
    if (
        _is_grpo(config)
        and has_data
        and strategy != "no"
        and config.size(Role.SAMPLES_PER_PROMPT) > 1
    ):
        name, processes = "per_device_eval_batch_size", _processes(config)
        samples = config.size_or("num_generations_eval", config.size(Role.SAMPLES_PER_PROMPT))
        if (total := config.size(name) * processes) % samples:
            title = f"{samples} responses per prompt do not divide the evaluation batch of {total}"
            fixes = [
                set_option(config, name, n)
                for n in multiples_near(config.size(name), step_for(samples, processes))
            ]
            explanation = (
                "That is the batch of all processes together, and it must hold complete groups."
            )
            yield finding(
                config,
                "evaluation-groups",
                "batch-size",
                title,
                explanation,
                options=[name],
                fixes=fixes,
            )


@RULES.rule()
def vllm_is_set_up(config: Config) -> Iterator[Finding]:
    if not _is_grpo(config):
        return
    is_on, mode = config.is_on("use_vllm"), config.get("vllm_mode")
    if is_on and not mode:
        fixes = [set_option(config, "vllm_mode", "colocate")]
        yield finding(
            config,
            "vllm-mode",
            "config",
            "vLLM needs a mode",
            "It is `colocate` or `server`.",
            options=["vllm_mode"],
            fixes=fixes,
        )
    elif not is_on and config.is_set("vllm_mode") and config.schema.is_since(4):
        fixes = [set_option(config, "vllm_mode", None), set_option(config, "use_vllm", "true")]
        yield finding(
            config,
            "vllm-mode",
            "config",
            "A vLLM mode is given, but vLLM is off",
            "ms-swift refuses that.",
            options=["vllm_mode"],
            fixes=fixes,
        )
    elif is_on and mode == "colocate":
        yield from tensor_parallel_divides(config, _processes(config), "rank")


@RULES.rule()
def sequence_parallelism_fits(config: Config) -> Iterator[Finding]:
    yield from sequence_parallel_divides(config, Role.SEQUENCE_PARALLEL, _processes(config))


@RULES.rule()
def grpo_truncates_from_the_left(config: Config) -> Iterator[Finding]:
    if (
        _is_grpo(config)
        and config.is_set(Role.TRUNCATION)
        and config.get(Role.TRUNCATION) not in {"left", "delete"}
    ):
        fixes = [set_option(config, Role.TRUNCATION, "left", "A long prompt then loses its start.")]
        title = "GRPO truncates only by left or delete"
        yield finding(
            config,
            "bad-choice",
            "config",
            title,
            f"It is `{config.text(Role.TRUNCATION)}`.",
            options=[Role.TRUNCATION],
            fixes=fixes,
        )
