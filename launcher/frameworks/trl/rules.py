"""Holds the rules for what TRL's configs and scripts refuse, on any machine."""

import re
from collections.abc import Iterator

from ....triage.core.findings import Finding, Fix
from ....triage.core.numbers import count
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.divisibility import tensor_parallel_divides
from ...options.option_findings import option_finding
from ...options.rules import Rules, finding, manual_fix, set_option
from ..hf_trainer.conflicts import conflict, not_given
from ..hf_trainer.generation import evaluation_batch, generation_batch, several_responses
from ..hf_trainer.rules import evaluates
from ..hf_trainer.schema import program_of
from ..hf_trainer.traits import trainer_of
from .commands import own_script

RULES = Rules("TRL")

_CORRECTION = "vllm_importance_sampling_correction"
_USUAL_TOP_K = 512
_ITEM = r"[\w.-]+"
_WITH_COMMAS = re.compile(rf"""\[?['"]?{_ITEM}(?:['"]?, ?['"]?{_ITEM})+['"]?\]?""")
_WHERE = "A local folder, or an id on the Hub."


def generates_groups(config: Config) -> bool:
    """Returns whether it is GRPO or RLOO, which compare several responses to each prompt."""
    if options := program_of(config).options:
        return "steps_per_generation" in options and "num_generations" in options
    return own_script(config.settings.command) in {"grpo", "rloo"}


def batch_findings(config: Config, processes: int) -> Iterator[Finding]:
    """Returns the findings that depend on the number of processes."""
    yield from generation_batch(config, processes, takes_both_sizes=False)
    if evaluates(config):
        yield from evaluation_batch(config, processes)
    if config.is_on("use_vllm") and config.get("vllm_mode") == "colocate":
        yield from tensor_parallel_divides(config, processes, "rank")


@RULES.rule()
def prompts_have_several_responses(config: Config) -> Iterator[Finding]:
    if generates_groups(config):
        yield from several_responses(config)


@RULES.rule()
def batches_hold_groups(config: Config) -> Iterator[Finding]:
    if generates_groups(config):
        yield from batch_findings(config, trainer_of(config).processes(config))


@RULES.rule()
def a_model_and_data_are_given(config: Config) -> Iterator[Finding]:
    if not own_script(config.settings.command) or config.unread or not config.schema.defaults:
        return
    if not config.is_on(Role.MODEL):
        yield not_given(config, "no-model", Role.MODEL, _WHERE)
    if not config.is_on(Role.TRAIN_FILES) and not config.is_on("datasets"):
        yield not_given(config, "no-dataset", Role.TRAIN_FILES, _WHERE)


@RULES.rule()
def lists_have_no_commas(config: Config) -> Iterator[Finding]:
    for name in filter(config.is_set, config.spec.lists):
        text = " ".join(config.texts(name))
        if _WITH_COMMAS.fullmatch(text) and own_script(config.settings.command):
            meant = " ".join(re.findall(_ITEM, text))
            fix = Fix(f"Set {name} to {meant}", "It means the same.", "safe", {name: meant})
            explanation = "A flag takes items with blanks between them, and a file a YAML list."
            title = f"The commas in {name} do not make a list"
            yield option_finding("bad-list", title, explanation, name, [fix])


@RULES.rule()
def rewards_match_their_weights(config: Config) -> Iterator[Finding]:
    if own_script(config.settings.command) not in {"grpo", "rloo"} or config.unread:
        return
    functions = config.texts("reward_funcs") if config.has("reward_funcs") else []
    rewards = len(functions) + config.is_on("reward_model_name_or_path")
    if not rewards and config.schema.defaults:
        detail = "Give `--reward_funcs`, such as `accuracy_reward` or `my_file.my_function`."
        yield finding(
            config,
            "no-reward",
            "config",
            "No reward is given",
            "The trainer needs a reward function or a reward model.",
            options=["reward_funcs"],
            fixes=[manual_fix("Name a reward", detail)],
        )
    elif (weights := len(config.texts("reward_weights"))) not in (0, rewards):
        yield conflict(
            config,
            f"There are {count(weights, 'weight')} for {count(rewards, 'reward')}",
            "Each reward needs one.",
            set_option(config, "reward_weights", None, "All rewards then count the same."),
        )


@RULES.rule()
def losses_match_their_weights(config: Config) -> Iterator[Finding]:
    weights, losses = len(config.texts("loss_weights")), len(config.texts("loss_type"))
    if weights not in (0, losses):
        yield conflict(
            config,
            f"There are {count(weights, 'weight')} for {count(losses, 'loss', 'losses')}",
            "Each loss needs one.",
            set_option(config, "loss_weights", None, "All losses then count the same."),
        )


@RULES.rule()
def one_quantization_is_chosen(config: Config) -> Iterator[Finding]:
    if config.is_on("load_in_4bit") and config.is_on("load_in_8bit"):
        yield conflict(
            config,
            "load_in_4bit and load_in_8bit are both on",
            "A model is loaded in one of them.",
            set_option(config, "load_in_8bit", "false", "It is then loaded in 4 bits."),
            set_option(config, "load_in_4bit", "false", "It is then loaded in 8 bits."),
        )


@RULES.rule()
def generation_options_agree(config: Config) -> Iterator[Finding]:
    if not generates_groups(config):
        return
    if config.is_on("log_completions_hub_repo") and not config.is_on("log_completions"):
        yield conflict(
            config,
            "Completions cannot be uploaded without being logged",
            "`log_completions_hub_repo` is set, and `log_completions` is off.",
            set_option(config, "log_completions_hub_repo", None),
        )
    if config.is_on("auto_find_batch_size") and _is_in_config(config, "auto_find_batch_size"):
        yield conflict(
            config,
            "The batch size cannot be found automatically here",
            "A smaller batch would split the groups of responses.",
            set_option(config, "auto_find_batch_size", "false"),
        )


@RULES.rule()
def vllm_can_correct_its_samples(config: Config) -> Iterator[Finding]:
    if not config.is_on("use_vllm") or not config.is_on(_CORRECTION):
        return
    uncorrected = set_option(config, _CORRECTION, "false", "The loss then ignores vLLM's drift.")
    is_filtered = config.number("top_p") < 1 or config.is_on("min_p")
    if is_filtered and config.get("top_k") == 0 and _is_in_config(config, "top_k"):
        effect = f"Only the {_USUAL_TOP_K} likeliest tokens can then be sampled."
        yield conflict(
            config,
            "top_p and min_p need top_k with vLLM",
            "The correction needs a limit on the tokens that vLLM reports.",
            set_option(config, "top_k", _USUAL_TOP_K, effect),
            uncorrected,
        )
    if config.number("repetition_penalty") != 1 and _is_in_config(config, "repetition_penalty"):
        yield conflict(
            config,
            "A repetition penalty biases vLLM's correction",
            "vLLM applies it to the probabilities, and the trainer does not.",
            set_option(config, "repetition_penalty", "1.0", "Repeats are then not discouraged."),
            uncorrected,
        )


def _is_in_config(config: Config, name: str) -> bool:
    """Returns whether the installed config checks the option. Each release checks more."""
    checked = program_of(config).checked
    return name in checked or not program_of(config).options
