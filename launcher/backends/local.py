"""Runs the trainer on this machine."""

import os
import tempfile

from ..host.environment import activated, additions, free_port, require_startable
from ..host.process_ids import RUN_TAG
from ..runs.record import Run
from ..settings import Settings
from .base import Backend, LaunchSpec
from .companion_launch import require_companions_startable, with_companions
from .value_recording import require_valid_switch, with_recorder

# Ray adds up to 68 bytes to it, and a socket's path may have 107.
_SHORT_TEMP = "/tmp"


class LocalBackend(Backend):
    is_local = True
    has_relay = False

    def claims(self, settings: Settings) -> bool:
        return True

    def prepare(self, settings: Settings) -> Settings:
        require_startable(settings)
        require_companions_startable(settings)
        require_valid_switch({**os.environ, **settings.env})
        return settings

    def added_env(self, settings: Settings) -> dict[str, str]:
        from ..frameworks.resolver import resolve  # no supervisor needs these
        from ..scripts.named_cluster import names_a_cluster

        port, joins = str(free_port()), names_a_cluster(resolve(settings))
        added = additions(settings, "", port, activated(settings), names_a_cluster=joins)
        if "RAY_TMPDIR" in added:
            added["RAY_TMPDIR"] = tempfile.mkdtemp(prefix="tm-", dir=_SHORT_TEMP)
        return added

    def launch_spec(self, run: Run, settings: Settings) -> LaunchSpec:
        env = {**activated(settings), **run.added_env, "PWD": settings.folder, RUN_TAG: run.id}
        alone = LaunchSpec(
            with_recorder(env, run.folder),
            str(require_startable(settings)),
            settings.command,
            settings.folder,
        )
        return with_companions(alone, run, settings)
