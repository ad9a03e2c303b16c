"""Prints the options of one RLlib algorithm. Run by the user's interpreter; Ray is not started."""

from __future__ import annotations

import importlib
import inspect
import json
import re
import sys
from typing import Any

SECTIONS = (
    *("environment", "env_runners", "learners", "training", "framework", "evaluation"),
    *("resources", "reporting", "debugging", "checkpointing", "fault_tolerance", "api_stack"),
    *("offline_data", "rl_module", "multi_agent", "experimental"),
)


def options(algorithm: str) -> dict[str, Any]:
    registry = importlib.import_module("ray.tune.registry")
    config = registry.get_trainable_cls(algorithm).get_default_config()
    values: Any = config.__dict__
    found: dict[str, Any] = {}
    for section in SECTIONS:
        for method in (vars(owner).get(section) for owner in type(config).__mro__):
            if not inspect.isfunction(method):
                continue
            for name, parameter in inspect.signature(method).parameters.items():
                is_removed = parameter.default == -1 or parameter.kind == parameter.VAR_KEYWORD
                if name != "self" and not is_removed:
                    about = re.search(rf"\n( +){name}: (.*(?:\n\1 .*)*)", method.__doc__ or "")
                    default = values.get(name, values.get(f"_{name}"))
                    found[f"{section}.{name}"] = {
                        "default": default if isinstance(default, (int, float, str)) else None,
                        "help": " ".join(about[2].split())[:400] if about else "",
                    }
    return found


if __name__ == "__main__":
    try:
        answer = {"options": options(sys.argv[1])}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print("\n" + json.dumps({"watch": sys.path[1:], **answer}))
