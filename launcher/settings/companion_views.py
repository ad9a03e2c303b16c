"""Shows a companion as settings of its own, and as the text that a user types."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ...triage.core.errors import UserError
from . import Settings, is_assignment, parse_variables
from .companion import Companion
from .shell_words import split_words

# These tell the trainer's launcher how to spread it. `swift rollout` would heed them too.
TRAINERS_VARIABLES = (
    "NPROC_PER_NODE",
    "NNODES",
    "NODE_RANK",
    "MASTER_ADDR",
    "MASTER_PORT",
    "PET_MASTER_PORT",
    "FORCE_TORCHRUN",
)


def own_settings(settings: Settings, companion: Companion) -> Settings:
    """Returns the settings of a run that would start only this companion."""
    shared = {name: text for name, text in settings.env.items() if name not in TRAINERS_VARIABLES}
    own = Settings(
        companion.command,
        str(Path(settings.folder, companion.folder or "")),
        companion.interpreter,
        {**shared, **companion.env},
        settings.gpus if companion.gpus is None else companion.gpus,
        settings.pre_command,
        trusted="all" if settings.trusted == "all" else "none",
    )
    if companion.interpreter:
        return own
    own = replace(own, interpreter=settings.named_python, trusted=settings.trusted)
    return replace(own, packages=settings.packages, overlays=settings.overlays)


def companion_gpus(settings: Settings) -> tuple[int, ...]:
    """Returns the GPUs that the companions name, which the run needs besides the trainer's."""
    return tuple(sorted({index for item in settings.companions for index in item.gpus or ()}))


def with_companion_gpus(visible: str | None, settings: Settings) -> str | None:
    """Extends the trainer's CUDA_VISIBLE_DEVICES to all GPUs that the run uses."""
    if visible is None or not companion_gpus(settings):
        return visible
    own = filter(None, visible.replace(" ", "").split(","))
    return ",".join(dict.fromkeys([*own, *map(str, companion_gpus(settings))]))


def companion_named(settings: Settings, name: str) -> Companion:
    if found := next((item for item in settings.companions if item.name == name), None):
        return found
    names = ", ".join(item.name for item in settings.companions)
    others = f"Its companions are {names}." if names else "It has none."
    raise UserError(f"The run has no companion {name!r}. {others}")


def with_companion(settings: Settings, companion: Companion) -> Settings:
    """Replaces the companion of that name, or adds it as the last."""
    by_name = {item.name: item for item in (*settings.companions, companion)}
    return replace(settings, companions=tuple(by_name.values()))


def with_texts(companion: Companion, change: Callable[[str], str]) -> Companion:
    """Changes each of the texts that may hold a placeholder."""
    return replace(
        companion,
        command=tuple(map(change, companion.command)),
        env={name: change(text) for name, text in companion.env.items()},
        ready=change(companion.ready),
    )


def command_line(companion: Companion) -> str:
    """Returns its variables and its command, as they would be typed in bash."""
    assignments = (f"{name}={shlex.quote(text)}" for name, text in companion.env.items())
    return " ".join([*assignments, shlex.join(companion.command)])


def with_command_line(companion: Companion, text: str) -> Companion:
    words = split_words(text)
    assignments = list(takewhile(is_assignment, words))
    return with_variables(
        replace(companion, command=words[len(assignments) :]), parse_variables(assignments)
    )


def with_variables(companion: Companion, env: Mapping[str, str]) -> Companion:
    """Takes GPU numbers out of the variables, so that the queue books those GPUs."""
    env = dict(env)
    numbers = env.get("CUDA_VISIBLE_DEVICES", "unset").split(",")
    if numbers != [""] and not all(number.strip().isdecimal() for number in numbers):
        return replace(companion, env=env)
    del env["CUDA_VISIBLE_DEVICES"]
    return replace(companion, env=env, gpus=tuple(map(int, filter(None, numbers))))
