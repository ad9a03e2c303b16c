"""Reads a `docker run` command, and finds on this machine the files that its container sees."""

import csv
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from . import UNKNOWN_END, UNKNOWN_START, Settings
from .leading_flags import Command, Leading, leading_flags, program_at

ENGINES = ("docker", "podman", "nerdctl")
# Paths that only the container has are put under this one, which does not exist.
ONLY_INSIDE = Path(f"/{UNKNOWN_START}container{UNKNOWN_END}")

_LARGEST_FILE = 1 << 20
_ENGINE_SWITCHES = {"-D", "--debug", "--tls", "--tlsverify", "-r", "--remote", "--syslog"}
SWITCHES = frozenset(
    """-d --detach -i --interactive -t --tty -T --no-TTY -P --publish-all -q --quiet --rm --rmi
    --init --privileged --read-only --read-only-tmpfs --no-healthcheck --oom-kill-disable
    --sig-proxy --use-api-socket --disable-content-trust --env-host --http-proxy --no-hosts
    --passwd --replace --rootfs --tls-verify --unsetenv-all --build --no-deps --service-ports
    --remove-orphans --help""".split()  # noqa: SIM905 (a list would take thirty lines)
)


class Container(NamedTuple):
    """Describes a `docker run` or a `docker exec`."""

    flags: Leading
    start: int  # the place of the first word that runs inside

    def host_path(self, text: str, folder: str) -> Path:
        """Returns where a path of the container is here. `folder` is where docker starts."""
        inside = PurePosixPath(self.flags.last("-w", "--workdir") or "", text)
        if not inside.is_absolute() or text.startswith("~"):  # the image decides these
            return ONLY_INSIDE / text
        inside = PurePosixPath(posixpath.normpath(inside))
        mounts = self._mounts()
        for target in (inside, *inside.parents):
            if source := mounts.get(target):
                return Path(folder, source, inside.relative_to(target)).absolute()
            if target in mounts:
                break
        return ONLY_INSIDE / inside.relative_to(inside.anchor)

    def inner_path(self, path: Path, folder: str) -> str | None:
        """Returns where the container sees a path of this machine, if it does."""
        for target, source in self._mounts().items():
            if source and path.is_relative_to(top := Path(folder, source).absolute()):
                inside = str(target / path.relative_to(top))
                if self.host_path(inside, folder) == path:  # no other mount covers it
                    return inside
        return None

    def _mounts(self) -> dict[PurePosixPath, str | None]:
        """Returns each mounted path's source, which is None unless it is a path of this machine."""
        mounts: dict[str, str | None] = {}
        for text in self.flags.values("-v", "--volume"):
            source, _, rest = text.partition(":")
            is_path = rest and source.startswith(("/", "."))
            mounts[rest.partition(":")[0] or source] = source if is_path else None
        for text in self.flags.values("--tmpfs"):
            mounts[text.partition(":")[0]] = None
        for text in self.flags.values("--mount"):
            fields = _fields(text)
            source = fields.get("source") or fields.get("src")
            target = fields.get("target") or fields.get("dst") or fields.get("destination") or ""
            mounts[target] = source if fields.get("type") == "bind" else None
        return {PurePosixPath(posixpath.normpath(path)): source for path, source in mounts.items()}

    def with_variables(self, command: Command, env: Mapping[str, str]) -> Command:
        """Returns the command with `-e` for each of them, after any that it has."""
        added = (word for name, value in env.items() for word in ("-e", f"{name}={value}"))
        return (*command[: self.flags.end], *added, *command[self.flags.end :])

    def variable(self, name: str, outside: Mapping[str, str], folder: str) -> str | None:
        """Returns what `-e` or a file makes it. A name alone passes on the outside's value."""
        files = (_lines(Path(folder, text)) for text in self.flags.values("--env-file"))
        for text in reversed([*chain.from_iterable(files), *self.flags.values("-e", "--env")]):
            if text == name:
                return outside.get(name)
            if text.startswith(f"{name}="):
                return text.partition("=")[2]
        return None


def _lines(path: Path) -> list[str]:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < _LARGEST_FILE:
            return [line.lstrip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    return []


def _fields(mount: str) -> dict[str, str]:
    pairs = (field.partition("=") for row in csv.reader(mount.splitlines()) for field in row)
    return {key: value for key, _, value in pairs}


def subcommand_at(command: Command, engine_at: int) -> int:
    """Returns the place of `run` in `docker --context gpu container run`."""
    at = leading_flags(command, engine_at + 1, _ENGINE_SWITCHES).end
    return at + (command[at : at + 1] == ("container",))


@lru_cache(maxsize=64)
def container_in(command: Command) -> Container | None:
    if (engine := program_at(command, ENGINES)) is None:
        return None
    at = subcommand_at(command, engine)
    if command[at : at + 1] not in {("run",), ("exec",)}:
        return None
    flags = leading_flags(command, at + 1, SWITCHES)
    return Container(flags, flags.end + 1)


def host_path(settings: Settings, text: str) -> Path:
    """Returns where a path that the run's program opens is on this machine."""
    if container := container_in(settings.command):
        return container.host_path(text, settings.folder)
    return Path(settings.folder, text).absolute()


def inner_path(settings: Settings, path: Path) -> str:
    """Returns the name by which the run's program opens a path of this machine."""
    container = container_in(settings.command)
    return (container and container.inner_path(path, settings.folder)) or str(path)
