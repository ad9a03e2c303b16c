"""Tells the desktop, and the user's own command, of an end, a failure, a stall or a problem."""

import html
import json
import subprocess

from ...triage.core.findings import Finding
from ...triage.core.secrets import Masker
from ..host.app_log import logger
from ..host.preferences import preferences_or_defaults
from ..runs.record import Run
from ..supervision.task_client import desktop_notifier
from .public_json import run_json

_SECONDS = 30
_PASSIVE = {"lost", "stopped", "handed off"}
_BUS = "org.freedesktop.Notifications"


def notify(run: Run, findings: tuple[Finding, ...], event: str) -> None:
    mask = Masker()
    title = mask(f"{run.name} was {event}" if event in _PASSIVE else f"{run.name} {event}")
    body = (
        html.escape(mask(findings[0].title), quote=False) if findings else ""
    )  # it is read as markup
    if (program := desktop_notifier()) and program.endswith("notify-send"):
        _call([program, "--app-name=Trainmedic", "--", title, body])
    elif program:
        method = [
            "--dest",
            _BUS,
            "--object-path",
            f"/{_BUS.replace('.', '/')}",
            "--method",
            f"{_BUS}.Notify",
        ]
        texts = [json.dumps(text, ensure_ascii=False) for text in ("trainmedic", title, body)]
        _call(
            [
                program,
                "call",
                "--session",
                *method,
                "--",
                "Trainmedic",
                "0",
                *texts,
                "[]",
                "{}",
                "-1",
            ]
        )
    if command := preferences_or_defaults().notify_command:
        _call(["sh", "-c", command], json.dumps(run_json(run, findings)))


def _call(command: list[str], text: str = "") -> None:
    try:
        subprocess.run(command, input=text.encode(), timeout=_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        logger().warning("Could not notify: %s", error)
