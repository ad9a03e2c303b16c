"""Builds the Schema of a program from what a probe says of its parser."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import msgspec
from msgspec import UNSET, structs

from ...host.probes import Answer
from ...options.config import Config
from ...options.discovered import discovered_field, joined
from ...options.fields import Field, FieldType
from ...options.releases import ApiVersion
from ...options.schema import Schema

_TEXT_TYPES = {"text", "choice", "file", "folder"}


class ParserOption(msgspec.Struct, frozen=True):
    kind: FieldType = "text"  # that a flag's text is converted to
    default: Any = UNSET  # unset if it is required, or only running the code could give it
    help: str = ""
    choices: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # with their dashes
    takes_several: bool = False
    takes_no_value: bool = False  # the flag may stand alone
    is_enum: bool = False  # the class refuses other choices, and not only the parser
    is_union: bool = False  # a config file may give it a value of another type
    is_optional: bool = False
    is_required: bool = False


class Program(msgspec.Struct, frozen=True):
    """Holds what resources/probes/trainer_program.py finds in a program's source."""

    options: dict[str, ParserOption] = msgspec.field(default_factory=dict[str, ParserOption])
    unread: tuple[str, ...] = ()  # the classes whose source was not found
    checked: frozenset[str] = frozenset()  # the options that a `__post_init__` may raise for
    launcher_flags: tuple[frozenset[str], ...] = ()  # of each launcher that was asked about
    ignores_unknown_flags: bool = False
    ignores_unknown_keys: bool = False
    takes_config_flag: bool = False
    takes_file: bool = False  # as its only argument
    has_other_sources: bool = False  # of options or values, which are not read
    reward_names: tuple[str, ...] = ()
    passes_eval_data: bool | None = None
    ignores_resume: bool = False
    picks_splits: bool = False  # of `dataset_name`, by `dataset_train_split` and its like
    takes_none: bool = False  # a flag's text `none` is None, where the type allows that
    refuses_short_prefixes: bool = False  # such as `--learning`, which matches two spellings


@dataclass(frozen=True, eq=False)
class TrainerSchema(Schema):
    program: Program = field(default_factory=Program)


_UNKNOWN_PROGRAM = Program()


def program_of(config: Config) -> Program:
    schema = config.schema
    return schema.program if isinstance(schema, TrainerSchema) else _UNKNOWN_PROGRAM


def api_version_of(version: str | None) -> ApiVersion | None:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) if version else None


def trainer_schema(
    described: Iterable[Field], answer: Answer, version: str | None, folder: str | None
) -> TrainerSchema:
    program = msgspec.convert(answer, Program)
    found = {name: _field(name, option) for name, option in program.options.items()}
    defaults = {
        name: option.default
        for name, option in program.options.items()
        if option.default is not UNSET
    }
    why_partial = _why_partial(program)
    fields = joined(described, found, keeps_absent=bool(program.unread))
    return TrainerSchema(
        _with_found_types(fields, found),
        {} if program.has_other_sources else defaults,
        is_complete=not why_partial,
        version=version,
        api_version=api_version_of(version),
        folder=folder,
        why_partial=why_partial,
        program=program,
    )


def _why_partial(program: Program) -> str | None:
    if program.unread:
        return f"The source of `{program.unread[0][:80]}` was not found."
    if program.has_other_sources:
        return "The script also reads options in a way of its own."
    return None


def _field(name: str, option: ParserOption) -> Field:
    default = None if option.default is UNSET else option.default
    kind = "list" if option.takes_several else option.kind
    found = discovered_field(name, default, option.help, kind)
    if isinstance(default, list):
        text = shlex.join(map(str, cast(list[Any], default)))
        found = structs.replace(found, default=text or None)
    return structs.replace(found, choices=option.choices, is_closed=bool(option.choices))


def _with_found_types(fields: Mapping[str, Field], found: Mapping[str, Field]) -> dict[str, Field]:
    """Lets the installed type win, since versions and scripts give one name several types."""
    result = dict(fields)
    for name in fields.keys() & found.keys():
        if not {fields[name].type, found[name].type} <= _TEXT_TYPES:
            result[name] = structs.replace(fields[name], type=found[name].type)
    return result
