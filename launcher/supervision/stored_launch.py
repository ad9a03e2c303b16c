"""Stores in launch.json the environment of a run that may have to start without its launcher.

Of a secret, only the name is stored.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.secrets import is_secret
from ..backends.base import LaunchSpec
from ..backends.companion_launch import UNSTORED_VARIABLES, with_companions
from ..host.storage import read_record, write_record
from ..runs.record import Run
from ..runs.state import LAUNCH_FILE
from ..settings.secret_placeholders import secrets_of, with_secrets

_SHORTEST_PART = 8  # a shorter secret could be part of any value by chance


class QueuedLaunch(NamedTuple):
    spec: LaunchSpec
    shell: Mapping[str, str]  # the launcher's environment, which the run's supervisor gets


def store_launch(folder: Path, launch: QueuedLaunch) -> None:
    spec = launch.spec
    env = {name: text for name, text in spec.env.items() if name not in UNSTORED_VARIABLES}
    fields = {
        "program": spec.program,
        "expects_gpus": spec.expects_gpus,
        "env": _without_secrets(env, spec.secrets.values()),
        "shell": _without_secrets(launch.shell, spec.secrets.values()),
    }
    write_record(folder / LAUNCH_FILE, fields)


def has_stored_launch(run: Run) -> bool:
    """The first release stored none."""
    return (run.folder / LAUNCH_FILE).exists()


def stored_shell(run: Run) -> dict[str, str]:
    """Returns the environment that the run was launched from, or else this process's."""
    try:
        return _with_secrets(read_record(run.folder / LAUNCH_FILE)["shell"], os.environ)
    except (UserError, KeyError, AttributeError):
        return dict(os.environ)


def stored_launch(run: Run) -> tuple[QueuedLaunch, list[str]]:
    """Returns the launch with this process's secrets, and the inherited ones that it lacks.

    It raises MissingSecret where the run's own settings need one.
    """
    settings, record = with_secrets(run.settings, {}), read_record(run.folder / LAUNCH_FILE)
    try:
        env = _with_secrets(record["env"], {**os.environ, **settings.env})
        spec = LaunchSpec(
            env,
            str(record["program"]),
            settings.command,
            settings.folder,
            secrets_of(settings),
            bool(record["expects_gpus"]),
        )
    except (KeyError, AttributeError):
        raise UserError(f"{run.folder / LAUNCH_FILE} is damaged.") from None
    spec = with_companions(spec, run, settings)
    return QueuedLaunch(spec, stored_shell(run)), sorted(record["env"].keys() - env.keys())


def _without_secrets(env: Mapping[str, str], own: Collection[str]) -> dict[str, str | None]:
    def holds_secret(name: str, value: str) -> bool:
        has_own = any(secret in value for secret in own if len(secret) >= _SHORTEST_PART)
        return has_own or value in own or is_secret(name, value, is_variable=True)

    return {name: None if holds_secret(name, value) else value for name, value in env.items()}


def _with_secrets(stored: Mapping[str, Any], known: Mapping[str, str]) -> dict[str, str]:
    values = {name: known.get(name) if value is None else value for name, value in stored.items()}
    return {name: str(value) for name, value in values.items() if value is not None}
