"""Tells whether the interpreter that checks can ask is the one that the run gets."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ..frameworks import framework_of
from ..frameworks.hf_trainer.traits import TrainerTraits
from ..settings import Settings, is_python, parse_variables
from ..settings.launchers import LAUNCHERS

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL | re.ASCII)


def without_env_program(settings: Settings) -> Settings:
    """Returns `env A=B python train.py` as that program, with those variables."""
    command = settings.command
    if not command or Path(command[0]).name != "env":
        return settings
    assignments = list(takewhile(_ASSIGNMENT.fullmatch, command[1:]))
    env = {**settings.env, **parse_variables(assignments)}
    return replace(settings, command=command[1 + len(assignments) :], env=env)


def is_direct(settings: Settings) -> bool:
    """Returns whether no other program, such as uv or Apptainer, chooses the environment."""
    program = Path(settings.command[0]).name if settings.command else ""
    framework = framework_of(settings)
    commands = framework.commands if isinstance(framework, TrainerTraits) else ()
    return is_python(program) or program in {*LAUNCHERS, *commands}


def why_uncertain(settings: Settings) -> str:
    """Returns why the run may have packages that the interpreter does not show, or nothing."""
    if settings.trusted == "all" and not settings.pre_command.strip():
        return ""
    return "The script's own environment or the set-up snippet may bring it; no check runs those."
