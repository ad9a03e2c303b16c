"""Holds EasyR1's rules. None of its arithmetic is checked while its config loads."""

import math
from collections.abc import Iterator

from ....triage.core.findings import Finding, Fix
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import (
    divisors,
    fitting,
    gpu_total,
    longest_sequence,
    multiples_near,
    nearest,
    sequence_parallel_divides,
    step_for,
    tensor_parallel_divides,
)
from ...options.option_findings import value_findings
from ...options.rules import Rules, finding, manual_fix, set_option

RULES = Rules("EasyR1")

_ACTOR, _CRITIC = "worker.actor", "worker.critic"


def _trained(config: Config) -> list[str]:
    return [_ACTOR, _CRITIC] if config.get("algorithm.adv_estimator") == "gae" else [_ACTOR]


def _prompts(config: Config, option: str, sizes: list[int], unit: str) -> list[Fix]:
    return [
        set_option(config, option, n, f"Each {unit} then uses {count(n, 'prompt')}.") for n in sizes
    ]


@RULES.rule()
def values_have_their_types(config: Config) -> Iterator[Finding]:
    yield from value_findings(config, is_enforced=True)


@RULES.rule()
def derived_options_are_left_alone(config: Config) -> Iterator[Finding]:
    for name in config.given_names():
        if (field := config.schema.fields.get(name)) and field.is_derived:
            source = f"algorithm.{name.rpartition('.')[2]}"
            fix = set_option(config, name, None)
            if source in config.schema.fields:
                changes = {name: None, source: config.text(name)}
                fix = Fix(
                    f"Use {source}", "The value then takes effect.", "changes-training", changes
                )
            explanation = "EasyR1 accepts it, and then overwrites it with a value of its own."
            yield finding(
                config,
                "ignored-option",
                "config",
                f"{name} is ignored",
                explanation,
                options=[name],
                fixes=[fix],
                severity="warning",
            )


@RULES.rule()
def parallel_sizes_divide_the_gpus(config: Config) -> Iterator[Finding]:
    yield from tensor_parallel_divides(config, gpu_total(config))
    for section in _trained(config):
        yield from sequence_parallel_divides(config, f"{section}.ulysses_size", gpu_total(config))


@RULES.rule()
def groups_have_several_responses(config: Config) -> Iterator[Finding]:
    estimator, name = config.text("algorithm.adv_estimator"), Role.SAMPLES_PER_PROMPT
    if estimator in {"grpo", "rloo"} and config.size(name) == 1:
        title = f"{estimator} needs more than one response per prompt"
        fixes = [
            set_option(config, name, n, f"Each prompt then gets {n} responses.") for n in (5, 4)
        ]
        yield finding(
            config,
            "one-response",
            "batch-size",
            title,
            "It compares them with each other.",
            options=[name],
            fixes=fixes,
        )


@RULES.rule()
def prompts_divide_among_gpus(config: Config) -> Iterator[Finding]:
    name = "data.mini_rollout_batch_size"
    name = name if config.is_on(name) else config.name(Role.TRAIN_BATCH)
    size, gpus = config.size(name), gpu_total(config)
    if size % gpus:
        title = f"{count(size, 'prompt')} do not divide among {count(gpus, 'GPU')}"
        explanation = "The first batch then fails with `only support equal chunk`."
        sizes = multiples_near(size, gpus) + multiples_near(
            size, math.lcm(gpus, config.size(Role.MINI_BATCH))
        )
        fixes = _prompts(config, name, list(dict.fromkeys(sizes)), "rollout")
        yield finding(
            config, "prompts-by-gpus", "batch-size", title, explanation, options=[name], fixes=fixes
        )


@RULES.rule()
def batches_nest(config: Config) -> Iterator[Finding]:
    batch, samples, gpus = (
        config.size(Role.TRAIN_BATCH),
        config.size(Role.SAMPLES_PER_PROMPT),
        gpu_total(config),
    )
    for section in _trained(config):
        who, name = section.removeprefix("worker."), f"{section}.global_batch_size"
        mini, ranks = config.size(name), max(1, gpus // config.size(f"{section}.ulysses_size"))
        step = step_for(ranks, samples)
        minis = _prompts(
            config, name, nearest(mini, (n for n in divisors(batch) if n % step == 0)), "update"
        )
        if batch % mini:
            title = f"The {who}'s batch of {mini} does not divide the rollout batch of {batch}"
            fixes = minis + _prompts(
                config, Role.TRAIN_BATCH, multiples_near(batch, mini), "rollout"
            )
            explanation = "Each rollout is split into complete updates."
            yield finding(
                config,
                "uneven-mini-batch",
                "batch-size",
                title,
                explanation,
                options=(name, Role.TRAIN_BATCH),
                fixes=fixes,
            )
        experience = f"{section}.micro_batch_size_per_device_for_experience"
        if batch * samples % (size := config.size(experience)):
            title = (
                f"The {who}'s log-prob micro-batch of {size} does not divide "
                f"{count(batch * samples, 'response')}"
            )
            fixes = [set_option(config, experience, n) for n in fitting(batch * samples, size)]
            explanation = "That holds with dynamic batching too."
            yield finding(
                config,
                "uneven-micro-batch",
                "batch-size",
                title,
                explanation,
                options=[experience],
                fixes=fixes,
            )
        rows, update = mini * samples // ranks, f"{section}.micro_batch_size_per_device_for_update"
        if not rows:
            title = (
                f"The {who}'s batch of {count(mini * samples, 'response')} is too small for "
                f"{ranks} ranks"
            )
            yield finding(
                config,
                "mini-batch-by-ranks",
                "batch-size",
                title,
                "Each needs at least one.",
                options=[name],
                fixes=minis,
            )
        elif rows % (size := config.size(update)):
            title = f"The {who}'s micro-batch of {size} does not divide {count(rows, 'sequence')}"
            fixes = [set_option(config, update, n) for n in fitting(rows, size)]
            explanation = (
                "That is one GPU's share of an update. It holds with dynamic batching too."
            )
            yield finding(
                config,
                "uneven-micro-batch",
                "batch-size",
                title,
                explanation,
                options=[update],
                fixes=fixes,
            )
        elif config.is_on(offload := f"{section}.fsdp.enable_cpu_offload") and rows != size:
            title = "FSDP's CPU offload cannot go with gradient accumulation"
            explanation = f"It needs the {who}'s micro-batch to be all of a GPU's {rows} sequences."
            fixes = [set_option(config, offload, "false"), set_option(config, update, rows)]
            yield finding(
                config,
                "offload-accumulation",
                "config",
                title,
                explanation,
                options=[offload],
                fixes=fixes,
            )


@RULES.rule()
def the_engine_holds_a_sequence(config: Config) -> Iterator[Finding]:
    name, longest = Role.MAX_BATCHED_TOKENS, longest_sequence(config)
    if config.size(name) < longest:
        title = f"The engine's batch of {config.size(name):,} tokens is below the longest sequence"
        explanation = f"Prompt and response may have {longest:,} together."
        yield finding(
            config,
            "batched-tokens",
            "sequence-length",
            title,
            explanation,
            options=[name],
            fixes=[set_option(config, name, longest)],
        )


@RULES.rule()
def filtering_keeps_something(config: Config) -> Iterator[Finding]:
    names = ("algorithm.filter_low", "algorithm.filter_high")
    if config.get("algorithm.online_filtering") and config.number(names[0]) >= config.number(
        names[1]
    ):
        explanation = "A group is kept where its mean reward lies between the two limits."
        fixes = [
            manual_fix(
                "Put the lower limit below the upper", "The example config has 0.01 and 0.99."
            )
        ]
        yield finding(
            config,
            "empty-filter",
            "config",
            "DAPO's filter keeps no group",
            explanation,
            options=names,
            fixes=fixes,
        )


@RULES.rule()
def a_resume_path_names_a_step(config: Config) -> Iterator[Finding]:
    path = config.text(Role.RESUME)
    if path and "global_step_" not in path.rstrip("/").rpartition("/")[2]:
        fixes = [
            set_option(
                config,
                Role.RESUME,
                None,
                "It then resumes from the output folder, or starts from scratch.",
            )
        ]
        explanation = f"It must end in `global_step_N`, and is `{path}`."
        yield finding(
            config,
            "resume-path",
            "checkpoint",
            "The path to resume from names no step",
            explanation,
            options=[Role.RESUME],
            fixes=fixes,
        )


@RULES.rule()
def the_timeline_is_recorded(config: Config) -> Iterator[Finding]:
    name = "trainer.ray_timeline"
    if config.is_on(name) and config.variable("RAY_PROFILING") != "1":
        fix = Fix("Set RAY_PROFILING=1", "", "safe", env={"RAY_PROFILING": "1"})
        explanation = "Ray records events only with `RAY_PROFILING=1`."
        yield finding(
            config,
            "empty-timeline",
            "config",
            "The Ray timeline would be empty",
            explanation,
            options=[name],
            fixes=[fix],
            severity="warning",
        )


@RULES.rule()
def saves_can_be_resumed(config: Config) -> Iterator[Finding]:
    name = "trainer.save_model_only"
    if config.get(name) and config.get("trainer.find_last_checkpoint"):
        title, explanation = (
            "This run's checkpoints cannot be resumed",
            "They hold the model alone.",
        )
        yield finding(
            config,
            "model-only",
            "checkpoint",
            title,
            explanation,
            options=[name],
            fixes=[set_option(config, name, "false")],
            severity="warning",
        )


@RULES.rule()
def variables_reach_the_container(config: Config) -> Iterator[Finding]:
    if "--cleanenv" in config.settings.command:
        fix = manual_fix("Remove --cleanenv", "Or pass each variable as `APPTAINERENV_NAME`.")
        explanation = "`--cleanenv` drops them, the choice of GPUs included."
        title = "The run's variables do not reach the container"
        yield finding(
            config,
            "clean-environment",
            "config",
            title,
            explanation,
            options=["container"],
            fixes=[fix],
            severity="warning",
        )
