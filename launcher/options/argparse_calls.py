"""Reads a script's flags from its calls of `add_argument`."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from ..settings.syntax import Flags
from .discovered import discovered_field
from .fields import Field, FieldType
from .program_source import Module, keywords, last_name, literal
from .schema import ListFlag

_TYPES: dict[str, FieldType] = {"int": "int", "float": "float", "str": "text", "": "text"}
_SWITCH_ACTIONS = {"store_true", "store_false", "store_const", "count", "BooleanOptionalAction"}
# With any of these, a parser may take flags that no call of `add_argument` spells out.
_OPEN_ENDED = re.compile(
    r"parse_known_args|add_subparsers|parents ?=|prefix_chars|REMAINDER|sys\.argv|import \*"
    r"|configargparse|jsonargparse|simple_parsing"
)
_GROUP_MAKERS = ("ArgumentParser", "add_argument_group", "add_mutually_exclusive_group")
# An option that goes straight to one of these does what the keyword's name says.
_TELLING_CALLS = ("Trainer", "Fabric", "fit", "DataLoader")


@dataclass
class Parser:
    fields: dict[str, Field] = field(default_factory=dict[str, Field])
    defaults: dict[str, Any] = field(default_factory=dict[str, Any])
    spellings: dict[str, str] = field(default_factory=dict[str, str])  # each flag's option
    passed_as: dict[str, str] = field(default_factory=dict[str, str])  # each keyword's option
    required: list[str] = field(default_factory=list[str])
    lists: dict[str, ListFlag] = field(default_factory=dict[str, ListFlag])
    positionals: list[str] = field(default_factory=list[str])
    has_other_arguments: bool = False
    is_strict: bool = False  # it refuses flags that it does not define
    is_certain: bool = False  # nothing else can add to it


def read_parser(modules: Sequence[Module]) -> Parser:
    """Returns the parser of the first module, which those that it imports may help to build."""
    script, parser = modules[0], Parser()
    parser.is_certain = _is_self_contained(script)
    helpers = [item for item in modules[1:] if not parser.is_certain and _helps(item, script)]
    by_attribute: dict[str, str] = {}
    for module in (*helpers, script):
        for call in module.calls_of("add_argument"):
            _add_argument(parser, module, call, by_attribute)
    texts = "".join(module.text for module in (*helpers, script))
    parser.is_strict = bool(parser.fields) and ".parse_args(" in texts
    for call in script.calls_of("set_defaults"):
        for attribute, value in keywords(call).items():
            if attribute in by_attribute:
                parser.defaults[by_attribute[attribute]] = literal(value)
    for call in script.calls_of(*_TELLING_CALLS):
        for keyword, value in keywords(call).items():
            if isinstance(value, ast.Attribute) and value.attr in by_attribute:
                parser.passed_as.setdefault(keyword, by_attribute[value.attr])
    return parser


def _helps(module: Module, script: Module) -> bool:
    """Leaves out a module that has a parser only for being run by itself."""
    if "add_argument" not in module.text:
        return False
    return "__main__" not in module.text or "add_argument" not in script.text


def _is_self_contained(script: Module) -> bool:
    parses = script.calls_of("parse_args")
    has_one_parser = len(script.calls_of("ArgumentParser")) == 1 and bool(parses)
    if not has_one_parser or _OPEN_ENDED.search(script.text):
        return False
    flags = (flag for call in script.calls_of("add_argument") for flag in call.args)
    if not all(isinstance(flag, ast.Constant) for flag in flags):
        return False
    makers = script.calls_of(*_GROUP_MAKERS)
    parsers = {
        last_name(node.targets[0])
        for node in ast.walk(script.tree)
        if isinstance(node, ast.Assign) and node.value in makers
    }
    passed = (item for call in script.calls for item in (*call.args, *keywords(call).values()))
    is_handed_on = any(last_name(item) in parsers for item in passed)
    is_returned = any(
        isinstance(node, ast.Return) and last_name(node.value) in parsers
        for node in ast.walk(script.tree)
    )
    return bool(parsers) and not is_handed_on and not is_returned


def _add_argument(
    parser: Parser, module: Module, call: ast.Call, by_attribute: dict[str, str]
) -> None:
    given = keywords(call)
    if constant := module.constant(given.get("choices")):
        given["choices"] = constant
    flags = [flag for flag in map(literal, call.args) if isinstance(flag, str)]
    names = [flag[2:] for flag in flags if flag.startswith("--")]
    count = literal(given.get("nargs"), ...) if "nargs" in given else None
    if not names:
        is_positional = bool(flags) and not flags[0].startswith("-")
        if is_positional and count in (None, "?") and not parser.has_other_arguments:
            parser.positionals.append(flags[0])
        else:
            parser.has_other_arguments = True
        return
    name, action = names[0], str(literal(given.get("action")) or last_name(given.get("action")))
    default = False if action == "store_true" else literal(given.get("default"))
    parser.fields[name], parser.defaults[name] = _field(name, default, action, given), default
    parser.spellings |= dict.fromkeys(flags, name)
    if count not in (None, "?"):
        holds_numbers = last_name(given.get("type")) in {"int", "float"}
        parser.lists[name] = ListFlag(count if isinstance(count, int) else None, holds_numbers)
    if action == "BooleanOptionalAction":
        parser.spellings[f"--no-{name}"] = f"no-{name}"
    if literal(given.get("required")):
        parser.required.append(name)
    by_attribute[str(literal(given.get("dest")) or name.replace("-", "_"))] = name


def _field(name: str, default: Any, action: str, given: dict[str, ast.expr]) -> Field:
    converter = ast.unparse(given["type"]) if "type" in given else ""
    kind = "list" if "nargs" in given or action == "append" else _TYPES.get(converter, "text")
    found = discovered_field(name, default, str(literal(given.get("help")) or ""), kind)
    if action in _SWITCH_ACTIONS:
        return structs.replace(found, choices=(Flags.BARE,))
    choices: Any = literal(given.get("choices"))
    if type(choices) not in {list, tuple, set}:
        return found
    # Another converter, such as `str.lower`, runs before argparse compares the value.
    return structs.replace(found, choices=tuple(map(str, choices)), is_closed=converter in _TYPES)
