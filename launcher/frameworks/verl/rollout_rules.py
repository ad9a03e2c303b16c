"""Checks verl's rules for parallel sizes and the rollout engine."""

from collections.abc import Iterator

from ....triage.core.findings import Finding
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import (
    fitting,
    gpu_total,
    longest_sequence,
    sequence_parallel_divides,
    tensor_parallel_divides,
)
from ...options.rules import Rules, finding, manual_fix, set_option
from .sections import (
    ACTOR,
    MODEL,
    REF,
    ROLLOUT,
    is_megatron,
    sequence_parallel_option,
    trained_sections,
)

RULES = Rules("verl")

_LARGEST_VLLM_LORA_RANK = 512


@RULES.rule()
def rollout_divides_the_gpus(config: Config) -> Iterator[Finding]:
    gpus, name = gpu_total(config), f"{ROLLOUT}.data_parallel_size"
    if gpus % (replicas := config.size_or(name, 1)):
        title = f"The engine's data parallelism {replicas} does not divide {count(gpus, 'GPU')}"
        explanation = "Each engine spans its tensor-parallel size times its data-parallel size."
        fixes = [set_option(config, name, n) for n in fitting(gpus, replicas)]
        yield finding(
            config,
            "engine-replicas",
            "parallel-divisibility",
            title,
            explanation,
            options=[name],
            fixes=fixes,
        )
    else:
        yield from tensor_parallel_divides(config, gpus, times=replicas)


@RULES.rule()
def sequence_parallelism_fits(config: Config) -> Iterator[Finding]:
    for section in () if is_megatron(config) else trained_sections(config):
        name = sequence_parallel_option(config, section)
        yield from sequence_parallel_divides(config, name, gpu_total(config))
        padding = f"{MODEL if section == ACTOR else 'critic.model'}.use_remove_padding"
        is_checked = section == ACTOR or config.schema.is_before(0, 8)
        if is_checked and config.size_or(name, 1) > 1 and not config.get(padding):
            title = "Sequence parallelism needs padding to be removed"
            explanation = f"verl refuses `{name}` above 1 without `{padding}`."
            fixes = [set_option(config, padding, True)]
            yield finding(
                config,
                "remove-padding",
                "config",
                title,
                explanation,
                options=(padding, name),
                fixes=fixes,
            )


@RULES.rule()
def shard_groups_divide_the_gpus(config: Config) -> Iterator[Finding]:
    name, gpus = f"{ACTOR}.fsdp_config.fsdp_size", gpu_total(config)
    if (size := config.size(name)) < gpus and gpus % size:
        title = f"FSDP groups of {size} do not divide {count(gpus, 'GPU')}"
        explanation = "The device mesh cannot be built. -1 shards over all GPUs."
        fixes = [set_option(config, name, -1)]
        yield finding(
            config,
            "fsdp-size",
            "parallel-divisibility",
            title,
            explanation,
            options=[name],
            fixes=fixes,
        )


@RULES.rule(since=(0, 6))
def an_engine_is_named(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.name"
    if config.get(name) in ("???", None):
        explanation = f"`{name}` has no default. Validation misses that, and the rollout fails."
        fixes = [set_option(config, name, "vllm"), set_option(config, name, "sglang")]
        yield finding(
            config,
            "no-engine",
            "config",
            "No rollout engine is named",
            explanation,
            options=[name],
            fixes=fixes,
        )


@RULES.rule(since=(0, 7))
def the_engine_is_asynchronous(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.mode"
    if config.get(name) == "sync":
        title, explanation = "The sync rollout mode has been removed", "Only `async` is left."
        yield finding(
            config,
            "sync-rollout",
            "config",
            title,
            explanation,
            options=[name],
            fixes=[set_option(config, name, "async")],
        )


@RULES.rule()
def the_engine_has_no_pipeline(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.pipeline_model_parallel_size"
    if config.size(name) > 1:
        title, explanation = (
            "The rollout has no pipeline parallelism",
            "verl has not implemented it.",
        )
        fixes = [set_option(config, name, 1)]
        yield finding(
            config,
            "rollout-pipeline",
            "parallel-divisibility",
            title,
            explanation,
            options=[name],
            fixes=fixes,
        )


@RULES.rule()
def experts_span_the_engine(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.expert_parallel_size"
    span = config.size(Role.TENSOR_PARALLEL) * config.size_or(f"{ROLLOUT}.data_parallel_size", 1)
    if config.size(name) not in {1, span} and config.get(f"{ROLLOUT}.name") != "trtllm":
        title = f"Expert parallelism must be 1 or {span}"
        explanation = (
            "It must equal the engine's tensor-parallel size times its data-parallel size."
        )
        fixes = [set_option(config, name, span)]
        yield finding(
            config,
            "expert-parallel",
            "parallel-divisibility",
            title,
            explanation,
            options=[name],
            fixes=fixes,
        )


@RULES.rule(before=(0, 7))
def chunked_prefill_holds_a_sequence(config: Config) -> Iterator[Finding]:
    if config.maybe(f"{ROLLOUT}.mode") == "async":
        return  # only the synchronous rollout makes this demand
    if config.get(f"{ROLLOUT}.name") == "vllm" and config.get(f"{ROLLOUT}.enable_chunked_prefill"):
        name, longest = (
            Role.MAX_BATCHED_TOKENS,
            config.size_or(Role.MAX_MODEL_LEN, longest_sequence(config)),
        )
        if config.size(name) < longest:
            title = (
                f"The engine's batch of {config.size(name):,} tokens is below the longest sequence"
            )
            explanation = f"With chunked prefill, verl wants at least {longest:,}."
            fixes = [set_option(config, name, longest)]
            yield finding(
                config,
                "batched-tokens",
                "sequence-length",
                title,
                explanation,
                options=[name],
                fixes=fixes,
            )


@RULES.rule(before=(0, 5))
def a_freed_cache_needs_eager_mode(config: Config) -> Iterator[Finding]:
    is_vllm = config.get(f"{ROLLOUT}.name") == "vllm"
    if (
        is_vllm
        and not config.get(Role.ENFORCE_EAGER)
        and config.get(f"{ROLLOUT}.free_cache_engine")
    ):
        title = "CUDA graphs cannot go with freeing the engine's cache"
        explanation = "`enforce_eager` is off and `free_cache_engine` is on."
        fixes = [
            set_option(config, Role.ENFORCE_EAGER, True),
            set_option(config, f"{ROLLOUT}.free_cache_engine", False),
        ]
        yield finding(
            config,
            "eager-mode",
            "config",
            title,
            explanation,
            options=[Role.ENFORCE_EAGER],
            fixes=fixes,
        )


@RULES.rule(since=(0, 3))
def sampled_validation_has_a_temperature(config: Config) -> Iterator[Finding]:
    name, temperature = f"{ROLLOUT}.val_kwargs.do_sample", f"{ROLLOUT}.temperature"
    if config.get(name) and config.number(temperature) <= 0:
        title = "Validation samples, but the temperature is 0"
        explanation = f"verl tests `{temperature}` here, not the validation's own."
        fixes = [
            set_option(config, name, False),
            set_option(
                config, temperature, 1.0, "Training's responses are then sampled, not greedy."
            ),
        ]
        yield finding(
            config,
            "validation-temperature",
            "config",
            title,
            explanation,
            options=(temperature, name),
            fixes=fixes,
        )


@RULES.rule()
def vllm_takes_the_lora_rank(config: Config) -> Iterator[Finding]:
    name = f"{MODEL}.lora.rank" if config.is_on(f"{MODEL}.lora.rank") else Role.LORA_RANK
    is_served = config.get(f"{ROLLOUT}.name") == "vllm" and not config.is_on(f"{MODEL}.lora.merge")
    if is_served and config.size(name) > _LARGEST_VLLM_LORA_RANK:
        title = f"vLLM takes LoRA ranks up to {_LARGEST_VLLM_LORA_RANK}"
        fixes = [
            set_option(config, name, _LARGEST_VLLM_LORA_RANK, "The adapters are then smaller.")
        ]
        yield finding(
            config,
            "lora-rank",
            "config",
            title,
            f"The rank is {config.size(name)}.",
            options=[name],
            fixes=fixes,
        )


@RULES.rule()
def early_forks_load_weights_on_one_gpu(config: Config) -> Iterator[Finding]:
    """Without the version, a command's age shows in the micro-batch sizes that 0.3 deprecated."""
    is_old = config.schema.is_before(0, 3) or (
        not config.schema.is_since(0, 3)
        and any(config.is_given(f"{part}.log_prob_micro_batch_size") for part in (REF, ROLLOUT))
    )
    if is_old and gpu_total(config) == 1 and config.get(f"{ROLLOUT}.name") == "vllm":
        title = "On one GPU, verl 0.2 and its forks cannot hand weights to vLLM 0.7 or newer"
        explanation = (
            "The first generation raises `load_format hf not implemented`, whatever `load_format` "
            "says. This applies to verl 0.2 and forks of it, such as code-r1."
        )
        fixes = [
            manual_fix(
                "Avoid that combination", "Use vLLM 0.6.3, two or more GPUs, or verl 0.3 or newer."
            )
        ]
        yield finding(
            config,
            "one-gpu-load-format",
            "dependency",
            title,
            explanation,
            options=[Role.GPU_COUNT],
            fixes=fixes,
            severity="warning",
        )
