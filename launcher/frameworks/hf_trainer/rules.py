"""Holds the rules for what the parser and TrainingArguments refuse, on any machine."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ...host.documents import UnreadableConfig, parse_document
from ...options.config import Config
from ...options.divisibility import divisors, multiples_near, nearest
from ...options.option_findings import option_finding, value_findings
from ...options.rules import Rules, finding, manual_fix, set_option
from ...settings.syntax import Flags
from .conflicts import conflict
from .schema import program_of
from .traits import trainer_of

RULES = Rules()

_BEST = "load_best_model_at_end"
_KEEPS_LAST = "The model at the end is then the last one, and not the best."
_USUAL_LOGGING_STEPS = 10
_MISSPELLING = 0.85  # how similar a misspelt choice is at least
_RATIO_SCALE = 1_000_000  # by which transformers compares two fractions of the run
_SHORT_NAMES = {
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp32": "float32",
    "flash_attention_2": "fa2",
}
_SCHEDULES_BY_EVALUATION = {"reduce_lr_on_plateau", "greedy"}


@RULES.rule()
def values_have_their_types(config: Config) -> Iterator[Finding]:
    options = program_of(config).options
    is_parsed = trainer_of(config).style_of_file(config) == "flags"
    for item in value_findings(config, is_enforced=True):
        name = item.options[0]
        option, value = options.get(name), config.raw(name)
        field = config.schema.fields[name]
        is_flag = is_parsed or (config.is_given(name) and isinstance(config.syntax, Flags))
        if name == config.name(Role.GPU_COUNT) and value in ("auto", "gpu", "cpu"):
            continue
        if item.id == "bad-choice" and isinstance(value, str):
            item = _with_completion(config, item, value)
        if value is False and "no" in field.choices:
            yield _unquoted_no(config, name)
        elif not option:  # a script that could not be read may give the name another type
            yield replace(item, severity="warning") if config.has(Role.SCRIPT) else item
        elif is_flag or option.is_enum or (item.id == "bad-number" and not option.is_union):
            yield item
        elif not option.is_union:  # nothing checks a file's value, so it may do no harm
            yield replace(item, severity="warning")


def _with_completion(config: Config, item: Finding, text: str) -> Finding:
    """Offers `adamw_torch` for `adamw` and for `adamw_hf`, where similarity gives `grokadamw`."""
    name = item.options[0]
    choices = config.schema.fields[name].choices
    if (written_out := _SHORT_NAMES.get(text.lower())) in choices:
        return replace(item, fixes=(set_option(config, name, written_out),))
    if closest(text, choices, _MISSPELLING):
        return item
    start = text.lower().partition("_")[0]
    if not (meant := next((choice for choice in choices if choice.startswith(f"{start}_")), None)):
        return item
    return replace(item, fixes=(set_option(config, name, meant, "See that you meant this one."),))


def _unquoted_no(config: Config, name: str) -> Finding:
    fix = Fix(f"Set {name} to the text no", "It means the same.", "safe", {name: "no"})
    explanation = 'YAML reads a bare `no` as false. It must be written `"no"`.'
    return option_finding("bad-choice", f"{name} is false, and not no", explanation, name, [fix])


@RULES.rule()
def required_options_are_given(config: Config) -> Iterator[Finding]:
    options = program_of(config).options if config.schema.is_complete else {}
    for name, option in options.items():
        if option.is_required and not config.is_set(name) and not config.unread:
            fix = manual_fix(f"Give {name}", option.help)
            if name == "output_dir":
                fix = set_option(config, name, "trainer_output")
            title = f"{name} is required"
            yield option_finding("missing-value", title, "It has no default.", name, [fix])


@RULES.rule()
def json_values_are_valid(config: Config) -> Iterator[Finding]:
    options = program_of(config).options
    for name in config.set_names():
        text, option = config.maybe(name), options.get(name)
        is_mapping = option.is_union if option else name.endswith("_kwargs")
        if is_mapping and isinstance(text, str) and text.startswith("{"):
            try:
                json.loads(text)
            except (ValueError, RecursionError) as error:
                title = f"{name} is not valid JSON"
                yield option_finding("bad-json", title, f"{error}.", name, _json_fixes(name, text))


def _json_fixes(name: str, text: str) -> list[Fix]:
    """Reads it as YAML, which takes Python's quotes and those that a shell removed."""
    try:
        content = parse_document(text if ": " in text else text.replace(":", ": "))
        meant = json.dumps(content)
    except (UnreadableConfig, TypeError):
        return [manual_fix("Correct it", "Keys and texts need double quotes.")]
    return [Fix(f"Set {name} to {meant}", "That is the same in JSON.", "safe", {name: meant})]


@RULES.rule()
def one_precision_is_chosen(config: Config) -> Iterator[Finding]:
    for first, second in (("fp16", "bf16"), ("fp16_full_eval", "bf16_full_eval")):
        if all(config.is_set(name) and config.get(name) is True for name in (first, second)):
            yield conflict(
                config,
                f"{first} and {second} are both on",
                "A run has one precision.",
                set_option(config, first, "false", "It then uses bf16, which is more stable."),
                set_option(config, second, "false", "It then uses fp16."),
            )


@RULES.rule()
def intervals_are_usable(config: Config) -> Iterator[Finding]:
    for action in ("logging", "eval", "save"):
        name = f"{action}_steps"
        steps = config.maybe(name)
        if config.maybe(f"{action}_strategy") != "steps" or type(steps) not in {int, float}:
            continue
        if steps == 0 and action == "logging":
            fixes = [set_option(config, name, _USUAL_LOGGING_STEPS)]
            explanation = "To log nothing, set `logging_strategy` to `no`."
            yield option_finding("bad-number", f"{name} must be above 0", explanation, name, fixes)
        elif 1 < steps < math.inf and steps != int(steps):
            fixes = [set_option(config, name, round(steps))]
            explanation = "Only a value below 1 is read as a fraction of the run."
            title = f"{name} must be an integer"
            yield option_finding("bad-number", title, explanation, name, fixes)


@RULES.rule()
def evaluation_has_data(config: Config) -> Iterator[Finding]:
    framework = trainer_of(config)
    if evaluates(config) and framework.has_eval_data(config) is False:
        yield missing_eval_data(config, "The run is given none.", framework.eval_data_fixes(config))


def evaluates(config: Config) -> bool:
    return config.maybe("eval_strategy") in ("steps", "epoch")


def _no_evaluation(config: Config) -> Fix:
    changes: dict[str, str | None] = {"eval_strategy": "no"}
    changes |= {name: "false" for name in ("do_eval", "eval_on_start") if config.is_on(name)}
    if config.is_on(_BEST):
        return Fix(
            "Turn evaluation off", _KEEPS_LAST, "changes-training", changes | {_BEST: "false"}
        )
    return Fix("Turn evaluation off", "What is learned stays the same.", "safe", changes)


def missing_eval_data(config: Config, explanation: str, fixes: list[Fix]) -> Finding:
    """Returns the finding with these fixes, and after them the one that stops evaluating."""
    return finding(
        config,
        "no-eval-data",
        "data",
        "Evaluation is on, but there is no data for it",
        explanation,
        options=["eval_strategy"],
        fixes=[*fixes, _no_evaluation(config)],
    )


@RULES.rule()
def the_best_model_is_saved_when_evaluated(config: Config) -> Iterator[Finding]:
    saving, evaluating = config.get("save_strategy"), config.get("eval_strategy")
    is_known = isinstance(saving, str) and isinstance(evaluating, str)
    if config.get(_BEST) is not True or saving == "best" or not is_known:
        return
    off = Fix("Keep the last model instead", _KEEPS_LAST, "changes-training", {_BEST: "false"})
    if saving != evaluating:
        fixes = [off]
        if evaluating != "no":
            fixes.insert(0, set_option(config, "save_strategy", evaluating))
        elif trainer_of(config).has_eval_data(config):
            fixes.insert(0, set_option(config, "eval_strategy", saving))
        title = "Loading the best model needs an evaluation at every save"
        explanation = f"`eval_strategy` is `{evaluating}`, and `save_strategy` is `{saving}`."
    elif saving == "steps":
        save_steps = config.number("save_steps")
        eval_steps = config.number("eval_steps" if config.is_on("eval_steps") else "logging_steps")
        if not 0 < eval_steps < math.inf or _is_multiple(save_steps, eval_steps):
            return
        fixes = [*_aligning_fixes(config, save_steps, eval_steps), off]
        title = f"Saving every {save_steps:g} steps misses evaluations every {eval_steps:g}"
        explanation = "To load the best model, `save_steps` must be a multiple of `eval_steps`."
    else:
        return
    framework = trainer_of(config)
    if evaluates(config) and framework.has_eval_data(config) is False:
        # Aligning the two would leave an evaluation that has nothing to run on.
        fixes = [_no_evaluation(config), *(fixes if framework.eval_data_fixes(config) else ())]
    options = (_BEST, "eval_strategy", "save_strategy")
    yield finding(config, "best-model", "config", title, explanation, options=options, fixes=fixes)


def _is_multiple(save_steps: float, eval_steps: float) -> bool:
    are_ratios = save_steps < 1 and eval_steps < 1
    scaled_rest = (save_steps * _RATIO_SCALE) % (eval_steps * _RATIO_SCALE)
    return save_steps % eval_steps == 0 or (are_ratios and scaled_rest == 0)


def _aligning_fixes(config: Config, save_steps: float, eval_steps: float) -> list[Fix]:
    if not (1 <= save_steps < math.inf and eval_steps >= 1):
        return [set_option(config, "eval_steps", f"{save_steps:g}")]
    saves, evaluations = int(save_steps), int(eval_steps)
    return [
        *(set_option(config, "eval_steps", n) for n in nearest(evaluations, divisors(saves))[:1]),
        *(set_option(config, "save_steps", n) for n in multiples_near(saves, evaluations)[:1]),
    ]


@RULES.rule()
def the_schedule_has_its_evaluations(config: Config) -> Iterator[Finding]:
    schedule = config.text("lr_scheduler_type")
    if schedule in _SCHEDULES_BY_EVALUATION and config.get("eval_strategy") == "no":
        effect = "The learning rate then falls evenly to zero."
        fixes = [set_option(config, "lr_scheduler_type", "linear", effect)]
        if trainer_of(config).has_eval_data(config):
            fixes.insert(0, set_option(config, "eval_strategy", "steps"))
        title = f"The schedule {schedule} needs evaluations"
        yield conflict(config, title, "It follows the evaluation's loss.", *fixes)


@RULES.rule()
def loader_options_have_workers(config: Config) -> Iterator[Finding]:
    for name in ("dataloader_prefetch_factor", "dataloader_persistent_workers"):
        is_needed = config.is_set(name) and config.is_on(name)
        if is_needed and config.get(Role.LOADER_WORKERS) == 0:
            yield conflict(
                config,
                f"{name} needs data loader workers",
                "With none, the data is loaded in the main process.",
                set_option(config, name, None),
                set_option(config, Role.LOADER_WORKERS, 2),
            )


@RULES.rule()
def the_script_can_resume(config: Config) -> Iterator[Finding]:
    if program_of(config).ignores_resume and config.is_on(Role.RESUME):
        call = "trainer.train(resume_from_checkpoint=training_args.resume_from_checkpoint)"
        yield finding(
            config,
            "resume-ignored",
            "checkpoint",
            "The script would start from scratch",
            "It does not pass the checkpoint to `train()`, so it would overwrite what is saved.",
            options=[Role.RESUME],
            fixes=[manual_fix("Pass the checkpoint on", f"```\n{call}\n```")],
        )
