"""Tells signatures about the machine on which a run failed."""

import os
from functools import cached_property

from ..host.environment import free_port
from ..host.gpus import recent_snapshot
from ..host.near_paths import nearest_path
from ..options.config import Config
from ..settings.variables import visible_at_start


class ThisMachine:
    """Implements `Machine` for one run's settings."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def gpus(self) -> int:
        return len(recent_snapshot().visible(visible_at_start(self._config.settings)))

    def cpus(self) -> int:
        return len(os.sched_getaffinity(0))

    def free_port(self) -> int:
        return self._port

    def nearest_path(self, path: str) -> str | None:
        return nearest_path(self._config.settings.folder, path)

    @cached_property
    def _port(self) -> int:
        """Stays the same, since a fix's title and its change both name it."""
        return free_port()
