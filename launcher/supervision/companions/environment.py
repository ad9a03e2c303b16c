"""Builds a companion's environment from the trainer's, which is this process's own."""

import os

from ...host.environment import activated
from ...settings import Settings
from ...settings.companion import Companion
from ...settings.companion_views import TRAINERS_VARIABLES
from ...settings.variables import implied


def environment_for(companion: Companion, settings: Settings) -> dict[str, str]:
    """`settings` hold the trainer's complete environment, with its ports filled in."""
    env = dict(settings.env)
    if companion.interpreter:
        own = activated(Settings((), settings.folder, companion.interpreter))
        env = {
            name: env[name] if os.environ.get(name) == text else text for name, text in own.items()
        }
        # An overlay is built for the run's interpreter.
        for name in {"PATH", "PYTHONPATH"} & env.keys():
            folders = env[name].split(os.pathsep)
            env[name] = os.pathsep.join(
                folder for folder in folders if not folder.startswith(settings.overlays)
            )
    shared = {name: text for name, text in env.items() if name not in TRAINERS_VARIABLES}
    return {**shared, **companion.env, **implied(Settings((), gpus=companion.gpus))}
