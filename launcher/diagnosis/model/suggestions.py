"""Reads the settings that an answer suggests, and refuses those that a model may not choose.

A log can steer a model, so an answer is trusted no more than the log. Free text never gets into a
command: a value is a number, a switch, or a word from a list that Trainmedic already has.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ....triage.core.errors import UserError
from ....triage.core.roles import Role
from ...frameworks import framework_of
from ...options.by_name import OptionsByName
from ...options.config import Config
from ...options.deepspeed_file import KEY_PREFIX
from ...options.values import guessed
from ...settings.syntax import Flags, Overrides
from .answer import Answer

EXAMPLE = "SET option=value"

_MOST_SUGGESTIONS = 8
_NUMBER, _SWITCH = "a number", "true or false"
_THINKING = re.compile(r"(?s)\A.*</think>|<think>.*")
_SUGGESTION = re.compile(r"[\s>*`\d.)-]*SET[*:]* +`?([^\s=`]{1,200})`? *= *(.{0,200})")
_REMARK = re.compile(r"\s+[#(].*")

_CODE_ROLES = (
    *(Role.SCRIPT, Role.PLUGINS, Role.TRUST_REMOTE_CODE, Role.MODEL, Role.TRAIN_FILES),
    *(Role.VAL_FILES, Role.REWARD_FUNCTION, Role.REWARD_FILE, Role.REWARD_NAME),
)
_OUTPUT_ROLES = (
    *(Role.OUTPUT_FOLDER, Role.EXPERIMENT_NAME, Role.RESUME, Role.CHECKPOINTS_KEPT, Role.LOGGER),
)
_NAMES_CODE = re.compile(
    r"(?:^|_)(?:paths?|dirs?|files?|folders?|urls?|modules?|class|cls|lib|plugins?|script|command"
    r"|cmd|interpreter|python|executable|entrypoint|code|config|pickle|unsafe|weights_only)$"
    r"|(?:function|class|cls)_name$|pythonpath|_target_$|trust|^ld_|^m$"
)
_NAMES_OUTPUTS = re.compile(
    r"overwrite|resume|push|^hub_|upload|report_to|total_limit|save_top_k|ckpt_to_keep"
    r"|(?:^|_)(?:del|delete|clean|cleanup|remove_previous)(?:_|$)"
)
_NAMES_HARDWARE = re.compile(r"gpu_ids|visible_devices|(?:^|_)(?:addr|address|ip|host|endpoint)$")
_NAMES_A_NUMBER = re.compile(
    r"(?:^|_)(?:size|len|length|steps|num|max|min|ratio|coef|rate|factor|seed|timeout)(?:_|$)"
)
# These are safe for an option whose choices the framework does not list.
_USUAL_WORDS = (
    {"bf16", "fp16", "fp32", "bfloat16", "float16", "float32"},
    {"eager", "sdpa", "flash_attention_2"},
    {"left", "right", "middle", "error"},
)


class Suggestion(NamedTuple):
    name: str
    value: str
    may_be_truncated: bool = False

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


class Refused(UserError):
    """Says why a suggestion is not a fix."""


def suggestions_in(answer: Answer) -> list[Suggestion]:
    """Of several values for one option, the last counts. What a model thought aloud does not."""
    by_name = {item.name: item for item in _suggestions(answer)}
    return list(by_name.values())[:_MOST_SUGGESTIONS]


def _suggestions(answer: Answer) -> Iterator[Suggestion]:
    lines = _THINKING.sub("", answer.text).split("\n")
    for number, line in enumerate(lines, 1):
        found = _SUGGESTION.fullmatch(line)
        if found and EXAMPLE not in line:  # a small model repeats the question
            value = _REMARK.sub("", found[2]).strip().removesuffix(".").strip("`*'\" ")
            is_open = bool(answer.truncated) and number == len(lines)
            yield Suggestion(found[1].lstrip("+-"), value, is_open)


def as_change(suggestion: Suggestion, config: Config) -> tuple[str, str | None]:
    """Returns the option's real name and the value's spelling, or raises Refused."""
    if suggestion.may_be_truncated:
        raise Refused("The answer was truncated in this line.")
    options = OptionsByName(config)
    option = options.option(suggestion.name)
    if not option or not (
        option.is_set or option.name in config.schema.fields or config.has(option.name)
    ):
        raise Refused("This run has no such option, as far as Trainmedic can tell.")
    _require_changeable(option.name, config)
    old, new = _typed(option.value), _typed(suggestion.value)
    if new == old and isinstance(new, bool) == isinstance(old, bool):
        raise Refused("The option already has this value.")
    _require_harmless(option.name, old, new, config)
    name = option.name
    if not config.is_set(name):  # Hydra needs a `+` for some
        name = framework_of(config.settings).spelling(name, config.schema)
    if isinstance(new, bool):
        return name, options.spelled(option.name, new)
    return name, "null" if new is None else suggestion.value


def _typed(text: str | None) -> object:
    return None if text in {None, "None"} else guessed(text or "")


def _require_changeable(name: str, config: Config) -> None:
    field = config.schema.fields.get(name)
    is_count = field is not None and field.type == "int"
    words = "_".join(name.split(".")[-2:]).lower().replace("-", "_")
    if name in map(config.name, _OUTPUT_ROLES) or _NAMES_OUTPUTS.search(words):
        raise Refused("A model may not choose what a run resumes from, deletes or uploads.")
    if _NAMES_HARDWARE.search(words):
        raise Refused("A model may not choose which GPUs or hosts a run uses.")
    if (
        (framework_of(config.settings).is_head(name) and not is_count)
        or name in (*map(config.name, _CODE_ROLES), *config.spec.code_options)
        or name in config.schema.hydra.groups
        or (field and field.type in {"file", "folder"})
        or _NAMES_CODE.search(words)
    ):
        raise Refused("A model may not choose the program, its code or its files.")


def _require_harmless(name: str, old: object, new: object, config: Config) -> None:
    field = config.schema.fields.get(name)
    choices = set(field.choices if field else ()) - {Flags.BARE}
    if str(new) in choices or any({old, new} <= words for words in _USUAL_WORDS):
        return
    taken = _values_taken(name, old, config)
    if not taken or isinstance(new, str):
        raise Refused(
            "A model may only change a number or a switch, or take one of the option's known "
            "choices."
        )
    if new is None:
        if not isinstance(config.syntax, Overrides) or name.startswith(KEY_PREFIX):
            raise Refused("This program has no way to spell an empty value.")
    elif taken != (_SWITCH if isinstance(new, bool) else _NUMBER):
        raise Refused(f"The option takes {taken}.")


def _values_taken(name: str, old: object, config: Config) -> str | None:
    """Returns None unless the option is known to take a number or to be a switch."""
    field = config.schema.fields.get(name)
    if isinstance(old, bool) or (field and field.type == "bool"):
        return _SWITCH
    if isinstance(old, int | float) or (field and field.type in {"int", "float"}):
        return _NUMBER
    # An option that is null by default shows no type.
    is_open = old in {None, "auto"} and name not in config.schema.hydra.sections
    return _NUMBER if is_open and _NAMES_A_NUMBER.search(name.rpartition(".")[2]) else None
