"""Prints the options of a program that uses HfArgumentParser or TrlParser, and how it reads them.

Trainmedic's own interpreter runs it, and it imports none of the files that it reads. Its argument
is a JSON object, with the keys that `main` takes.
"""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from source_names import Module, Sources
from trainer_fields import UNKNOWN, FieldReader, Options, keywords_of, last_name

_PARSERS = {"HfArgumentParser", "TrlParser"}
_FILE_READERS = {"parse_json_file", "parse_yaml_file"}
_ARGUMENTS_BEFORE_EVAL_DATASET = 4


def main(
    program: str, roots: list[str], packages: dict[str, str], classes: str, launchers: list[str]
) -> dict[str, Any]:
    """`classes` names the list of dataclasses, for a program that has several parsers."""
    sources = Sources([Path(root) for root in roots], packages)
    answer: dict[str, Any] = {"error": "It is missing, or not valid Python."}
    if module := sources.read(Path(program)):
        answer = _described(sources, module, classes)
        answer["launcher_flags"] = [_flag_names(sources.read(Path(name))) for name in launchers]
    return {"watch": [str(path) for path in sources.paths], **answer}


def _described(sources: Sources, module: Module, classes: str) -> dict[str, Any]:
    reader, calls = FieldReader(sources), _calls(module)
    parsers = [call for call in calls if last_name(call) in _PARSERS]
    lists = [ast.Name(classes, lineno=0)] if classes else list(_class_lists(parsers))
    options: Options = {}
    for listed in lists:
        found = sources.follow(module, listed)
        if found and isinstance(found.node, ast.Tuple | ast.List):
            for name in found.node.elts:
                options |= reader.options_of(found.module, name)
        else:
            options |= reader.options_of(module, listed)
    if not lists:
        return {"error": "It hands no dataclasses to HfArgumentParser or TrlParser."}
    if lists[1:]:  # which parser runs is not known
        options = {name: item | {"is_required": False} for name, item in options.items()}
    options |= _added_options(reader, module, calls)
    habits = {} if classes else _parsing_habits(module, calls) | _training_habits(module, calls)
    return {
        "options": options,
        "unread": reader.unread,
        "checked": sorted(reader.checked),
        **habits,
    }


def _calls(module: Module) -> list[ast.Call]:
    return [node for node in ast.walk(module.tree) if isinstance(node, ast.Call)]


def _class_lists(parsers: list[ast.Call]) -> Iterator[ast.expr]:
    for call in parsers:
        if listed := call.args[0] if call.args else keywords_of(call).get("dataclass_types"):
            yield listed


def _flags_of(call: ast.Call) -> list[str]:
    texts = (str(item.value) for item in call.args if isinstance(item, ast.Constant))
    return [text for text in texts if text.startswith("-")]


def _option_name(flags: list[str]) -> str:
    return max(flags, key=len).lstrip("-").replace("-", "_")


def _flag_names(module: Module | None) -> list[str]:
    calls = [call for call in _calls(module) if last_name(call) == "add_argument"] if module else []
    return sorted({_option_name([flag]) for call in calls for flag in _flags_of(call)})


def _added_options(reader: FieldReader, module: Module, calls: list[ast.Call]) -> Options:
    """Returns the options that the program adds with `add_argument`."""
    options: Options = {}
    for call in calls:
        if last_name(call) == "add_argument" and (flags := _flags_of(call)):
            given = keywords_of(call)
            kind = last_name(given["type"]) if "type" in given else "text"
            option = reader.described(module, given) | {"aliases": flags}
            option["kind"] = kind if kind in {"int", "float"} else "text"
            option["takes_no_value"] = option["takes_no_value"] or "action" in given
            if (default := reader.literal(module, given.get("default"))) is not UNKNOWN:
                option["default"] = default
            options[_option_name(flags)] = option
    return options


def _parsing_habits(module: Module, calls: list[ast.Call]) -> dict[str, Any]:
    called = set(map(last_name, calls))

    def passes(keyword: str, value: bool) -> bool:
        given = (keywords_of(call).get(keyword) for call in calls)
        return any(isinstance(item, ast.Constant) and item.value is value for item in given)

    keeps_rest = passes("return_remaining_strings", True) or "parse_known_args" in called
    return {
        "ignores_unknown_flags": keeps_rest,
        "ignores_unknown_keys": passes("allow_extra_keys", True)
        or passes("fail_with_unknown_args", False)
        or (keeps_rest and "parse_args_and_config" in called),
        "takes_config_flag": "parse_args_and_config" in called,
        "takes_file": bool(called & _FILE_READERS),
        "has_other_sources": _has_other_sources(module, calls),
        "reward_names": _registered_rewards(module),
    }


def _has_other_sources(module: Module, calls: list[ast.Call]) -> bool:
    """Returns whether it takes options, or values for them, in a way that is not read here."""
    for call in calls:
        name, keywords = last_name(call), keywords_of(call)
        is_given_words = name.startswith("parse_args") and (call.args or "args" in keywords)
        has_odd_argument = name == "add_argument" and not _flags_of(call)
        hands_parser_on = name != "print" and "parser" in map(ast.unparse, call.args)
        edits_words = ast.unparse(call.func).startswith("sys.argv.")
        if is_given_words or has_odd_argument or hands_parser_on or edits_words:
            return True
        if name in {"parse_dict", "set_defaults", "set_defaults_with_config"}:
            return True
        if keywords.keys() & {"args_filename", "args_file_flag"}:
            return True
    assignments = (node for node in ast.walk(module.tree) if isinstance(node, ast.Assign))
    return any(ast.unparse(node.targets[0]).startswith("sys.argv") for node in assignments)


def _registered_rewards(module: Module) -> list[str]:
    for binding in module.bindings.get("reward_funcs_registry", []):
        if isinstance(binding.node, ast.Dict):
            return [str(key.value) for key in binding.node.keys if isinstance(key, ast.Constant)]
    return []


def _training_habits(module: Module, calls: list[ast.Call]) -> dict[str, Any]:
    """Returns what the program is seen to do with its trainer. None means that it is not known."""
    text = ast.unparse(module.tree)
    trainers = [call for call in calls if last_name(call).endswith("Trainer")]
    starts = [call for call in calls if ast.unparse(call.func).lower().endswith("trainer.train")]
    is_plain = bool(trainers) and not any(
        len(call.args) > _ARGUMENTS_BEFORE_EVAL_DATASET
        or any(keyword.arg is None for keyword in call.keywords)
        or any(isinstance(item, ast.Starred) for item in call.args)
        for call in trainers
    )
    datasets = [keywords_of(call).get("eval_dataset") for call in trainers]
    passes_eval_data = any(item and ast.unparse(item) != "None" for item in datasets)
    is_started_bare = bool(starts) and not any(call.args or call.keywords for call in starts)
    is_library_trainer = all(_is_from_library(module, last_name(call)) for call in trainers)
    is_seen = is_plain and is_library_trainer
    return {
        "passes_eval_data": passes_eval_data if passes_eval_data or is_seen else None,
        "ignores_resume": is_started_bare and is_seen and "resume_from_checkpoint" not in text,
        "picks_splits": "dataset_train_split]" in text and "load_dataset(" in text,
    }


def _is_from_library(module: Module, name: str) -> bool:
    origins = (getattr(item.node, "module", None) or "" for item in module.bindings.get(name, []))
    return all(origin.partition(".")[0] in {"transformers", "trl"} for origin in origins)


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1])), default=str))
