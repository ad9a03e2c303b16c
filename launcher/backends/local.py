"""Runs the trainer on this machine."""

import tempfile

from ..host.environment import activated, additions, free_port, launched_command, require_startable
from ..host.gpus import snapshot
from ..host.process_ids import RUN_TAG
from ..runs.record import Run
from ..settings import Settings
from .base import Backend, LaunchSpec

# Ray adds up to 68 bytes to it, and a socket's path may have 107.
_SHORT_TEMP = "/tmp"


class LocalBackend(Backend):
    is_local = True
    has_relay = False

    def claims(self, settings: Settings) -> bool:
        return True

    def prepare(self, settings: Settings) -> Settings:
        require_startable(settings)
        return settings

    def added_env(self, settings: Settings) -> dict[str, str]:
        added = additions(settings, "", str(free_port()), activated(settings))
        if "RAY_TMPDIR" in added:
            added["RAY_TMPDIR"] = tempfile.mkdtemp(prefix="tm-", dir=_SHORT_TEMP)
        return added

    def launch_spec(self, run: Run, settings: Settings) -> LaunchSpec:
        return LaunchSpec(
            {**activated(settings), **run.added_env, "PWD": settings.folder, RUN_TAG: run.id},
            str(require_startable(settings)),
            launched_command(settings),
            settings.folder,
            expects_gpus=run.policy.is_queued and bool(snapshot().gpus),
        )
