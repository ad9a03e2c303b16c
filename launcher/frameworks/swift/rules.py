"""ms-swift's rules, chiefly GRPO's batch arithmetic."""

import math
from collections.abc import Iterator

from ....triage.findings import Finding
from ....triage.numbers import count
from ...checking.rules import (
    Rules,
    by_hand,
    divisors,
    fault,
    multiples_near,
    nearest,
    sequence_parallel_divides,
    setting,
    step_for,
    tensor_parallel_divides,
)
from ...options.config import Config
from ...options.option_faults import value_faults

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
    return config.size_or("gpu_count", 1) * config.size_or("node_count", 1)


def _is_grpo(config: Config) -> bool:
    return config.get("subcommand") == "rlhf" and config.get("rlhf_type") == "grpo"


@RULES.rule()
def values_have_their_types(config: Config) -> Iterator[Finding]:
    yield from value_faults(config, is_enforced=True)


@RULES.rule()
def a_model_and_data_are_given(config: Config) -> Iterator[Finding]:
    needed = {
        "model": ("model", "adapters", "resume_from_checkpoint"),
        "dataset": ("dataset", "cached_dataset"),
    }
    for name, sources in needed.items():
        if config.schema.defaults and not any(map(config.is_on, sources)):
            fixes = [by_hand(f"Give --{name}", "A local path, or an id on the hub.")]
            yield fault(
                config,
                f"no-{name}",
                "config",
                f"No {name} is given",
                "ms-swift needs one.",
                [name],
                fixes,
            )


@RULES.rule()
def grpo_has_a_reward(config: Config) -> Iterator[Finding]:
    if _is_grpo(config) and config.schema.defaults and not any(map(config.is_on, _REWARDS)):
        explanation = "It runs to the end without an error, with loss, gradient and reward all 0."
        fixes = [
            by_hand(
                "Name a reward",
                "Give `--reward_funcs`, such as `accuracy format`, or `--reward_model`.",
            )
        ]
        yield fault(
            config,
            "no-reward",
            "training-health",
            "GRPO has no reward",
            explanation,
            ["reward_funcs"],
            fixes,
            "warning",
        )


@RULES.rule()
def grpo_has_several_generations(config: Config) -> Iterator[Finding]:
    has_teacher = config.is_on("teacher_model") or config.is_on("teacher_model_server")
    if _is_grpo(config) and not has_teacher and config.size("samples_per_prompt") == 1:
        fixes = [
            setting(config, "samples_per_prompt", n, f"Each prompt then gets {n} responses.")
            for n in (8, 4, 2)
        ]
        title, explanation = (
            "GRPO needs more than one response a prompt",
            "It compares them with each other.",
        )
        yield fault(
            config, "one-response", "batch-size", title, explanation, ["samples_per_prompt"], fixes
        )


@RULES.rule()
def the_generation_batch_adds_up(config: Config) -> Iterator[Finding]:
    if not _is_grpo(config):
        return
    samples, across = (
        config.size("samples_per_prompt"),
        config.size("micro_batch") * _processes(config),
    )
    given, steps = config.size_or(_GENERATION, 0), config.size_or(_STEPS, 0)
    if given and steps and given != across * steps:
        title = f"The generation batch of {given} is not {across} times {count(steps, 'step')}"
        explanation = (
            f"Given both, `{_GENERATION}` must be the batch of all processes times `{_STEPS}`."
        )
        fixes = [
            setting(config, _STEPS, None, f"Each generation then has {count(given, 'response')}."),
            setting(
                config,
                _GENERATION,
                None,
                f"Each generation then has {count(across * steps, 'response')}.",
            ),
        ]
        yield fault(
            config,
            "generation-steps",
            "batch-size",
            title,
            explanation,
            (_GENERATION, _STEPS),
            fixes,
        )
        return
    resized = [
        setting(config, _GENERATION, n, f"Each generation then has {count(n, 'response')}.")
        for n in (multiples_near(given, math.lcm(across, samples)) if given and not steps else ())
    ]
    if given % across:
        title = (
            f"The batch of {across} across all processes does not divide the generation batch of "
            f"{given}"
        )
        explanation = "A generation is cut into whole steps."
        yield fault(
            config, "generation-batch", "batch-size", title, explanation, [_GENERATION], resized
        )
        return
    option = _STEPS if steps else "gradient_accumulation"
    steps = steps or config.size_or(option, 1)
    total = given or across * steps
    if total % samples:
        title = f"{samples} responses a prompt do not divide the generation batch of {total}"
        origin = (
            f"`{_GENERATION}`"
            if given
            else f"{across} across all processes, times {count(steps, 'step')}"
        )
        fixes = resized + [
            setting(config, option, n, f"Each generation then has {count(across * n, 'response')}.")
            for n in (() if given else multiples_near(steps, step_for(samples, across)))
        ]
        fixes += [
            setting(config, "samples_per_prompt", n, f"Each prompt then gets {n} responses.")
            for n in nearest(samples, divisors(total)[1:])
        ]
        explanation = f"That batch ({origin}) must hold whole groups."
        yield fault(
            config,
            "generation-groups",
            "batch-size",
            title,
            explanation,
            ("samples_per_prompt", option),
            fixes,
        )


@RULES.rule()
def the_evaluation_batch_holds_groups(config: Config) -> Iterator[Finding]:
    has_data = config.is_on("val_dataset") or config.is_on("split_dataset_ratio")
    strategy = config.maybe("eval_strategy") or config.maybe("save_strategy")
    if _is_grpo(config) and has_data and strategy != "no" and config.size("samples_per_prompt") > 1:
        name, processes = "per_device_eval_batch_size", _processes(config)
        samples = config.size_or("num_generations_eval", config.size("samples_per_prompt"))
        if (total := config.size(name) * processes) % samples:
            title = f"{samples} responses a prompt do not divide the evaluation batch of {total}"
            fixes = [
                setting(config, name, n)
                for n in multiples_near(config.size(name), step_for(samples, processes))
            ]
            explanation = (
                "That is the batch of all processes together, and it must hold whole groups."
            )
            yield fault(
                config, "evaluation-groups", "batch-size", title, explanation, [name], fixes
            )


@RULES.rule()
def vllm_is_set_up(config: Config) -> Iterator[Finding]:
    if not _is_grpo(config):
        return
    is_on, mode = config.is_on("use_vllm"), config.get("vllm_mode")
    if is_on and not mode:
        fixes = [setting(config, "vllm_mode", "colocate")]
        yield fault(
            config,
            "vllm-mode",
            "config",
            "vLLM needs a mode",
            "It is `colocate` or `server`.",
            ["vllm_mode"],
            fixes,
        )
    elif not is_on and config.is_set("vllm_mode") and config.schema.is_since(4):
        fixes = [setting(config, "vllm_mode", None), setting(config, "use_vllm", "true")]
        yield fault(
            config,
            "vllm-mode",
            "config",
            "A vLLM mode is given, but vLLM is off",
            "ms-swift refuses that.",
            ["vllm_mode"],
            fixes,
        )
    elif is_on and mode == "colocate":
        yield from tensor_parallel_divides(config, _processes(config), "rank")


@RULES.rule()
def sequence_parallelism_fits(config: Config) -> Iterator[Finding]:
    yield from sequence_parallel_divides(config, "sequence_parallel", _processes(config))


@RULES.rule()
def grpo_truncates_from_the_left(config: Config) -> Iterator[Finding]:
    if (
        _is_grpo(config)
        and config.is_set("truncation")
        and config.get("truncation") not in {"left", "delete"}
    ):
        fixes = [setting(config, "truncation", "left", "A long prompt then loses its start.")]
        title = "GRPO truncates only by left or delete"
        yield fault(
            config,
            "bad-choice",
            "config",
            title,
            f"It is `{config.text('truncation')}`.",
            ["truncation"],
            fixes,
        )
