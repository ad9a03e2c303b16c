"""Runs Trainmedic's own pip for the user's interpreter, which therefore needs no pip."""

import os
import re
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....triage.core.errors import UserError
from ....triage.core.secrets import Masker
from ...settings import Settings
from ..app_log import logger
from ..environment import activated

WHEEL_LINE = re.compile(
    r"(?:Downloading|Using cached|Processing) .*?(?P<name>[\w.]+)-(?P<version>[^-/\s]+)-[^/\s]+"
    r"\.whl(?P<metadata>\.metadata)?(?:\s|$)"
)
BYTES_LINE = re.compile(r"Progress (?P<done>\d+) of (?P<total>\d+)")

_POLL_SECONDS = 0.1
_MOST_LINES = 8
_LONGEST_LINE = 300
# These outrank pip's config files, where a user may have asked for the opposite.
_VARIABLES = {
    "PIP_USER": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_QUIET": "0",
    "PIP_NO_INPUT": "1",
    "PIP_NO_COLOR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_PROGRESS_BAR": "raw",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}

IsWanted = Callable[[], bool]


class Cancelled(UserError):
    def __init__(self) -> None:
        super().__init__("The install was cancelled, and nothing was changed.")


class PipFailed(UserError):
    pass


@dataclass(frozen=True)
class Pip:
    python: Path
    settings: Settings  # whose variables and overlays it sees
    scratch: Path
    is_wanted: IsWanted

    def install(
        self, arguments: Sequence[str], on_line: Callable[[str], object] | None = None
    ) -> None:
        """Runs `pip install` for wheels only. It raises Cancelled or PipFailed."""
        command = [sys.executable, "-E", "-P", "-m", "pip", "--python", str(self.python)]
        lines: list[str] = []
        with subprocess.Popen(
            [*command, "install", "--only-binary", ":all:", *arguments],
            cwd=self.scratch,
            env=self._variables(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                for line in self._lines(process):
                    if not BYTES_LINE.match(line):
                        lines.append(line)
                    if on_line:
                        on_line(line)
            except BaseException:
                with suppress(ProcessLookupError):  # pip starts the user's interpreter as a child
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            logger().warning("pip failed:\n%s", "\n".join(lines[-100:]))
            raise PipFailed(_complaint(lines))

    def _variables(self) -> dict[str, str]:
        known = {name: text for name, text in self.settings.env.items() if "<secret:" not in text}
        env = activated(replace(self.settings, env=known))
        return env | _VARIABLES | {"TMPDIR": str(self.scratch)}

    def _lines(self, process: "subprocess.Popen[bytes]") -> Iterator[str]:
        assert process.stdout
        pending = b""
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while self.is_wanted():
                if not selector.select(_POLL_SECONDS):
                    continue
                chunk = os.read(process.stdout.fileno(), 1 << 16)
                *complete, pending = (pending + (chunk or b"\n")).split(b"\n")
                yield from (line.decode(errors="replace") for line in complete if line.strip())
                if not chunk:
                    return
        raise Cancelled


def _complaint(lines: list[str]) -> str:
    """Returns pip's reason: its errors, and the last sign that the index did not answer."""
    errors = [at for at, line in enumerate(lines) if line.startswith(("ERROR", "error"))]
    told = lines[errors[0] :] if errors else lines[-2:]
    retries = [line for line in lines if "Retrying" in line][-1:]
    shown = [line.strip()[:_LONGEST_LINE] for line in (*retries, *told[:_MOST_LINES])]
    return Masker()("\n".join(shown))
