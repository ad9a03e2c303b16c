"""Holds ms-swift's own rules."""

from collections.abc import Iterator

from ....triage.core.findings import Finding
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import sequence_parallel_divides, tensor_parallel_divides
from ...options.rules import Rules, finding, manual_fix, set_option
from ..hf_trainer.generation import evaluation_batch, generation_batch, several_responses

RULES = Rules("ms-swift")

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
    if _is_grpo(config) and not has_teacher:
        yield from several_responses(config)


@RULES.rule()
def the_generation_batch_adds_up(config: Config) -> Iterator[Finding]:
    if _is_grpo(config):
        yield from generation_batch(config, _processes(config), takes_both_sizes=True)


@RULES.rule()
def the_evaluation_batch_holds_groups(config: Config) -> Iterator[Finding]:
    has_data = config.is_on("val_dataset") or config.is_on("split_dataset_ratio")
    strategy = config.maybe("eval_strategy") or config.maybe("save_strategy")
    if _is_grpo(config) and has_data and strategy != "no":
        yield from evaluation_batch(config, _processes(config))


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
        and config.text(Role.TRUNCATION) not in {"left", "delete"}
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
