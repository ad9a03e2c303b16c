"""Puts the guards and a driver in place, and then runs the user's program as Python would."""

from __future__ import annotations

import importlib
import json
import runpy
import sys
from pathlib import Path

from . import events, guards, touched, writes
from .plan import Plan


def start(plan_file: Path) -> None:
    plan = Plan(**json.loads(plan_file.read_text(encoding="utf-8")))
    events.write_to(Path(plan.scratch, "events.jsonl"))
    is_script = plan.program.endswith(".py")
    sys.path.insert(0, str(Path(plan.program).resolve().parent if is_script else Path.cwd()))
    sys.argv = [plan.program, *plan.arguments]
    events.enter("environment", "Importing the program's packages")
    try:
        writes.redirect(plan.scratch)
        touched.watch_reads()
        guards.install()
        importlib.import_module(f"{__package__}.drivers.{plan.driver}").prepare(plan)
    except Exception as error:
        events.machinery_failed(error)
    try:
        if is_script:
            runpy.run_path(str(Path(plan.program).absolute()), run_name="__main__")
        else:
            runpy.run_module(plan.program, run_name="__main__", alter_sys=True)
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            events.crashed(error, is_fatal=True)
            events.finish()
    events.give_up("The program ended before it began to train.")
