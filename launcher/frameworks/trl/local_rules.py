"""Holds a TRL run against this machine: its GPUs, its data's splits and its reward functions."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ...host.small_files import exists, read_small
from ...options.config import Config
from ...options.defined_names import OPEN_NAMES, defined_names
from ...options.rules import Rules, finding, manual_fix, set_option
from ..hf_trainer.processes import processes_here
from ..hf_trainer.rules import evaluates, missing_eval_data
from ..hf_trainer.schema import program_of
from .commands import own_script
from .rules import batch_findings, generates_groups
from .splits import local_splits, training_columns

RULES = Rules("TRL")

_TRAIN_SPLIT, _TEST_SPLIT = "dataset_train_split", "dataset_test_split"
_TEXT_FIELD = "dataset_text_field"
# With one of these, SFT does not look for its text column.
_SFT_COLUMNS = ("messages", "conversations", "prompt", "input_ids", "image", "images")
# Each of TRL's other scripts needs all the columns of one group.
_NEEDED_COLUMNS = {
    "grpo": [("prompt",)],
    "rloo": [("prompt",)],
    "dpo": [("chosen", "rejected")],
    "reward": [("chosen", "rejected"), ("chosen_ids",), ("chosen_input_ids",)],
    "kto": [("completion", "label"), ("chosen", "rejected")],
}
_PATH_MARKS = re.compile(r"[:/]")
_MOST_FILES = 100
_USUAL_TEXTS = {"text", "content", "body", "document", "sentence"}


@RULES.rule()
def batches_hold_groups_on_this_machine(config: Config) -> Iterator[Finding]:
    if generates_groups(config):
        yield from batch_findings(config, processes_here(config))


@RULES.rule()
def the_data_has_its_splits(config: Config) -> Iterator[Finding]:
    picks_splits = program_of(config).picks_splits or own_script(config.settings.command)
    name = config.text(Role.TRAIN_FILES)
    if not picks_splits or not name or config.is_on("datasets") or config.is_on("dataset_config"):
        return
    if not (splits := local_splits(config.path(name))):
        return
    training, testing = config.text(_TRAIN_SPLIT), config.text(_TEST_SPLIT)
    listed = f"The splits of `{name}` are {', '.join(splits)}."
    if training not in splits:
        meant = closest(training, splits) or splits[0]
        fixes = [set_option(config, _TRAIN_SPLIT, meant, "See that this is the training data.")]
        title = f"The data has no split {training}"
        yield finding(
            config, "missing-split", "data", title, listed, options=[_TRAIN_SPLIT], fixes=fixes
        )
    if evaluates(config) and testing not in splits:
        others = [split for split in splits if split not in {training, "train"}]
        fixes = [set_option(config, _TEST_SPLIT, split) for split in others[:1]]
        yield missing_eval_data(config, f"It needs the split `{testing}`. {listed}", fixes)


@RULES.rule()
def the_data_has_a_column_to_train_on(config: Config) -> Iterator[Finding]:
    is_plain = not any(map(config.is_on, ("datasets", "dataset_config", "dataset_kwargs")))
    if own_script(config.settings.command) != "sft" or not is_plain:
        return
    wanted, columns = config.text(_TEXT_FIELD), training_columns(config)
    if not columns or {wanted, *_SFT_COLUMNS}.intersection(columns):
        return
    fixes = [manual_fix("Rename its columns", "SFT takes messages, or prompt and completion.")]
    texts = columns if len(columns) == 1 else [item for item in columns if item in _USUAL_TEXTS]
    if meant := closest(wanted, columns, 0.7) or next(iter(texts), None):
        fixes.insert(0, set_option(config, _TEXT_FIELD, meant, "Only that column is trained on."))
    title, listed = f"The data has no column {wanted}", f"It has {', '.join(columns[:20])}."
    yield finding(
        config, "missing-column", "data", title, listed, options=[_TEXT_FIELD], fixes=fixes
    )


@RULES.rule()
def the_data_has_the_methods_columns(config: Config) -> Iterator[Finding]:
    method = own_script(config.settings.command) or ""
    groups = _NEEDED_COLUMNS.get(method)
    columns = training_columns(config) if groups else []
    if not groups or not columns or any(set(group) <= set(columns) for group in groups):
        return
    absent = next(name for name in groups[0] if name not in columns)
    advice = f"`trl {method}` reads {' and '.join(groups[0])}, and has no option to map columns."
    yield finding(
        config,
        "missing-column",
        "data",
        f"The data has no column {absent}",
        f"It has {', '.join(columns[:20])}.",
        options=[Role.TRAIN_FILES],
        fixes=[manual_fix("Rename its columns", advice)],
    )


@RULES.rule()
def conversations_have_a_template(config: Config) -> Iterator[Finding]:
    is_plain = not any(map(config.is_on, ("chat_template_path", "dataset_kwargs")))
    if own_script(config.settings.command) != "sft" or not is_plain:
        return
    columns = training_columns(config)
    if "messages" not in columns or "input_ids" in columns:
        return
    folder = config.path(config.text(Role.MODEL))
    if not (tokenizer := read_small(folder / "tokenizer_config.json")):
        return
    # A tokenizer with code of its own, or Mistral's, formats a conversation without a template.
    has_own_way = '"auto_map"' in tokenizer or exists(folder / "tekken.json")
    has_template = '"chat_template"' in tokenizer or any(folder.glob("*chat_template*"))
    if not has_own_way and not has_template:
        advice = "`--chat_template_path` takes a Jinja file, or a model that has one."
        yield finding(
            config,
            "no-chat-template",
            "data",
            "The data holds conversations, and the model has no chat template",
            f"There is none in `{folder}`. Base models often lack one.",
            options=[Role.MODEL, "chat_template_path"],
            fixes=[manual_fix("Give a chat template, or use an instruct model", advice)],
        )


@RULES.rule()
def reward_functions_exist(config: Config) -> Iterator[Finding]:
    if not own_script(config.settings.command):  # another script looks them up in its own way
        return
    given, registered = config.texts("reward_funcs"), program_of(config).reward_names
    for name in given:
        module, _, function = name.rpartition(".")
        if module and not _PATH_MARKS.search(name):
            defined = _names_in(config.path(f"{module.replace('.', '/')}.py"))
            known = [f"{module}.{item}" for item in defined]
        else:
            known = list(registered)
        if known and name not in known:
            near = closest(function, [item.rpartition(".")[2] for item in known], 0.5)
            meant = _in_the_project(config, name) or (near and f"{module}.{near}".lstrip("."))
            fix = manual_fix("Name another", "Your own is written as `my_file.my_function`.")
            if meant:
                text = shlex.join(meant if item == name else item for item in given)
                detail = "See that this is the reward that you meant."
                fix = Fix(f"Use {meant}", detail, "changes-training", {"reward_funcs": text})
            yield finding(
                config,
                "missing-reward",
                "user-code",
                f"There is no reward {name}",
                f"There are {', '.join(known[:20])}.",
                options=["reward_funcs"],
                fixes=[fix],
            )


def _in_the_project(config: Config, name: str) -> str | None:
    """Finds a function that is named without its module, with another one, or as in a file."""
    function = re.split(r"[.:/]", name)[-1]
    for path in sorted(config.path(".").glob("*.py"))[:_MOST_FILES]:
        if re.search(rf"(?m)^(?:async )?def {re.escape(function)}\(", read_small(path)):
            return f"{path.stem}.{function}"
    return None


def _names_in(path: Path) -> list[str]:
    """Returns all that a file may bind, its functions first, or nothing if that is not known."""
    with suppress(SyntaxError, ValueError, RecursionError):
        bound, functions = defined_names(path)
        if not bound & OPEN_NAMES:
            return list(dict.fromkeys([*functions, *sorted(bound)]))
    return []
