"""Runs a command such as `trl` or `swift`, and its training script in the same process."""

from __future__ import annotations

import importlib
import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn, cast

from ... import events
from ...hooks import after_import, wrap
from ...plan import Plan
from .. import torch_program
from ..calls import Function
from . import arguments

_plan: Plan | None = None
_has_launched = False


def install(plan: Plan) -> None:
    global _plan
    _plan = plan
    if plan.facts.get("entry"):
        wrap(subprocess, "run", _run_child)
        after_import("torch.distributed.run", lambda module: wrap(module, "run", _launch))
        after_import(
            "accelerate.commands.launch", lambda module: wrap(module, "launch_command", _launch)
        )


def run_entry() -> None:
    assert _plan
    module, _, function = _plan.facts["entry"].partition(":")
    del sys.path[0]  # an installed command does not import from the working folder
    # `trl` parses the options once itself, as a single process, before it launches the script.
    arguments.count_processes(None if module.startswith("trl.") else _plan)
    getattr(importlib.import_module(module), function)()


def _run_child(original: Function, *args: Any, **kwargs: Any) -> Any:
    command: Any = args[0] if args else kwargs["args"]
    words = list(map(str, cast("list[Any]", command))) if isinstance(command, list) else []
    scripts = [at for at, word in enumerate(words) if word.endswith(".py")]
    if scripts and words[0] == sys.executable and not _has_launched:
        _run_script(words[scripts[0] :])
    return original(*args, **kwargs)


def _launch(_original: Function, options: Any) -> NoReturn:
    _run_script([str(options.training_script), *options.training_script_args])


def _run_script(words: list[str]) -> NoReturn:
    global _has_launched
    assert _plan
    _has_launched = True
    torch_program.set_ranks(_plan)  # the command may have taken some from a config file
    arguments.count_processes(_plan)
    sys.argv = words
    sys.path.insert(0, str(Path(words[0]).parent))
    runpy.run_path(words[0], run_name="__main__")
    events.give_up("The program ended before it began to train.")
