"""Holds the rules for what LLaMA-Factory's parser refuses, on any machine."""

from collections.abc import Iterator
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.core.roles import Role
from ...options.config import Config, Unknown
from ...options.option_findings import option_finding
from ...options.rules import Rules, finding, manual_fix, set_option
from ..hf_trainer.conflicts import conflict, not_given
from ..hf_trainer.rules import evaluates, missing_eval_data
from ..hf_trainer.traits import trainer_of

RULES = Rules("LLaMA-Factory")

_METHOD = "finetuning_type"
# Its own code refuses other choices for these, also from a file, which no parser checks.
_CHECKED_CHOICES = {"stage", _METHOD, "pref_loss", "mix_strategy"}
_ONLY_FOR_SFT = ("predict_with_generate", "neat_packing", "train_on_prompt", "mask_history")
_ONLY_FOR_LORA = (
    "adapter_name_or_path",
    "loraplus_lr_ratio",
    "use_rslora",
    "use_dora",
    "pissa_init",
)
_NOT_FOR_LORA = ("use_galore", "use_apollo", "use_badam")
# Of each pair, the fix that removes the first is offered first.
_EXCLUSIVE = (
    ("val_size", "eval_dataset"),
    ("max_samples", "streaming"),
    ("train_on_prompt", "mask_history"),
    ("compute_accuracy", "predict_with_generate"),
    ("resize_vocab", "quantization_bit"),
    ("deepspeed", "use_galore"),
    ("deepspeed", "use_apollo"),
)


def with_certain_choices(item: Finding) -> Finding:
    is_certain = item.id == "bad-choice" and item.options[0] in _CHECKED_CHOICES
    return replace(item, severity="error") if is_certain else item


def names_in(config: Config, option: str) -> list[str]:
    """Returns the items of a list, or of a text with commas between them."""
    texts = config.texts(option) if config.has(option) else []
    return [name.strip() for text in texts for name in text.split(",")]


def _without(config: Config, name: str) -> Fix:
    off = "false" if config.get(name) is True else None
    return set_option(config, name, off, f"The run then does without `{name}`.")


def _chosen(config: Config, name: str) -> str:
    """Returns the option's choice, or raises Unknown if it is invalid, as another rule reports."""
    field, text = config.schema.fields.get(name), config.text(name)
    if not field or text not in field.choices:
        raise Unknown(name)
    return text


def _is_read(config: Config) -> bool:
    """Returns whether an option that is not set here is surely absent."""
    return not config.unread and (bool(config.files) or not config.written("config"))


@RULES.rule()
def a_model_and_data_are_given(config: Config) -> Iterator[Finding]:
    if not _is_read(config):
        return
    if not config.is_on(Role.MODEL):
        yield not_given(config, "no-model", Role.MODEL, "A local folder, or an id on the Hub.")
    if config.is_on("do_train") and not config.is_on("dataset"):
        yield not_given(config, "no-dataset", "dataset", "A name in `dataset_info.json`.")
    if config.get("stage") == "ppo" and not config.is_on("reward_model"):
        fixes = [manual_fix("Give reward_model", "It is the output of a run with `stage: rm`.")]
        title = "PPO needs a reward model"
        yield option_finding("missing-value", title, "It has no default.", "reward_model", fixes)


@RULES.rule()
def there_is_something_to_do(config: Config) -> Iterator[Finding]:
    has_task = any(map(config.is_on, ("do_train", "do_eval", "do_predict", "tokenized_path")))
    if _is_read(config) and not has_task and not evaluates(config):
        yield finding(
            config,
            "no-training",
            "config",
            "The run would not train",
            "Without `do_train`, it loads the model and the data, and ends without an error.",
            options=["do_train"],
            fixes=[Fix("Turn do_train on", "The run then trains.", "safe", {"do_train": "true"})],
        )


@RULES.rule()
def evaluation_and_prediction_have_data(config: Config) -> Iterator[Finding]:
    framework = trainer_of(config)
    names = list(filter(config.is_on, ("do_eval", "do_predict", "predict_with_generate")))
    if names and not evaluates(config) and framework.has_eval_data(config) is False:
        explanation = "Neither `eval_dataset` nor `val_size` is set."
        found = missing_eval_data(config, explanation, framework.eval_data_fixes(config))
        off = replace(found.fixes[-1], changes=dict.fromkeys(names, "false"))
        yield replace(found, options=(*names, "val_size"), fixes=(*found.fixes[:-1], off))


@RULES.rule()
def options_fit_the_stage(config: Config) -> Iterator[Finding]:
    stage = _chosen(config, "stage")
    refused = () if stage == "sft" else _ONLY_FOR_SFT
    if stage in {"rm", "ppo"}:
        refused = (*refused, "load_best_model_at_end")
    for name in filter(config.is_on, refused):
        title = f"{name} does not work in the stage {stage}"
        yield conflict(config, title, "LLaMA-Factory refuses it there.", _without(config, name))


@RULES.rule()
def options_fit_the_method(config: Config) -> Iterator[Finding]:
    method = _chosen(config, _METHOD)
    refused = _NOT_FOR_LORA if method == "lora" else _ONLY_FOR_LORA
    if method in {"full", "freeze"}:
        refused = (*refused, "quantization_bit")
    other = set_option(config, _METHOD, "lora", "Only adapters are then trained.")
    if method == "lora":
        other = set_option(config, _METHOD, "full", "All weights are then trained.")
    for name in filter(config.is_on, refused):
        title = f"{name} does not work with {_METHOD} {method}"
        yield conflict(config, title, "LLaMA-Factory refuses that.", _without(config, name), other)


@RULES.rule()
def options_do_not_exclude_each_other(config: Config) -> Iterator[Finding]:
    for first, second in _EXCLUSIVE:
        if config.is_on(first) and config.is_on(second):
            yield conflict(
                config,
                f"{first} and {second} are both set",
                "LLaMA-Factory takes only one of them.",
                _without(config, first),
                _without(config, second),
            )


@RULES.rule()
def a_stream_has_an_end(config: Config) -> Iterator[Finding]:
    if config.is_on("streaming") and config.get(Role.TOTAL_STEPS) == -1:
        yield conflict(
            config,
            "Streaming needs max_steps",
            "A stream has no length from which epochs could be counted.",
            set_option(config, "streaming", "false", "All data is then loaded and shuffled first."),
        )


@RULES.rule()
def the_stage_can_resume(config: Config) -> Iterator[Finding]:
    stage, method = config.text("stage"), config.text(_METHOD)
    cannot_resume = stage == "ppo" or (stage == "rm" and method in {"full", "freeze"})
    if cannot_resume and config.is_on(Role.RESUME):
        option = "adapter_name_or_path" if method == "lora" else config.name(Role.MODEL)
        advice = f"Give the checkpoint as `{option}`, with a new `output_dir`."
        yield finding(
            config,
            "resume-ignored",
            "checkpoint",
            f"LLaMA-Factory cannot resume the stage {stage} with {_METHOD} {method}",
            "The run would stop, or start from scratch and overwrite what is saved.",
            options=[Role.RESUME],
            fixes=[manual_fix("Start a new run from the saved weights", advice)],
        )
