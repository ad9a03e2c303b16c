"""Prints the options of one ms-swift subcommand. The user's interpreter imports it."""

from __future__ import annotations

import importlib
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

_KINDS = {"int": "int", "float": "float", "string_to_bool": "bool"}


def options(class_name: str) -> dict[str, Any]:
    try:
        arguments = getattr(importlib.import_module("swift.arguments"), class_name)
    except ModuleNotFoundError as error:
        if error.name != "swift.arguments":
            raise
        older = class_name.replace("Sft", "Train").replace("Pretrain", "Train")
        arguments = getattr(importlib.import_module("swift.llm"), older)
    utilities = importlib.import_module("swift.utils.utils")
    with getattr(utilities, "_patch_get_type_hints", nullcontext)():
        parser = importlib.import_module("transformers").HfArgumentParser([arguments])
    return {
        action.option_strings[0].lstrip("-"): {
            "kind": _KINDS.get(getattr(action.type, "__name__", ""), "text"),
            "takes_several": action.nargs in ("+", "*"),
            "takes_no_value": action.nargs in ("?", "*"),
            "default": action.default,
            "choices": [str(choice) for choice in action.choices or ()],
            "help": (action.help or "")[:400],
        }
        for action in parser._actions
        if action.dest != "help" and action.nargs != 0  # that is the `--no_x` of a switch
    }


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    try:
        answer = {"options": options(sys.argv[1])}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    package = getattr(sys.modules.get("swift"), "__file__", None)
    edited = Path(package).parent.glob("**/*arg*.py") if package else ()
    print("\n" + json.dumps({"watch": [*sys.path[1:], *map(str, edited)], **answer}, default=str))
