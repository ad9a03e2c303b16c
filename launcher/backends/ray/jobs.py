"""Implements Ray's Jobs API, without Ray, and the job that a run's settings make."""

import json
import os
import re
import shlex
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

from ....triage.core.errors import UserError
from ...host.small_files import read_small
from ...settings import Settings

TOKEN = "RAY_AUTH_TOKEN"
JOB_VARIABLE = "TRAINMEDIC_RAY_JOB"

_SECONDS = 30


class Unreachable(UserError):
    pass


class NoSuchJob(UserError):
    pass


class Jobs:
    def __init__(self, address: str, token: str | None) -> None:
        if not re.fullmatch(r"(?:https?://)?[\w.\[\]:-]+(?:/[\w./-]*)?", address):
            raise UserError(
                f"{address!r} is not the address of Ray's dashboard, such as http://head:8265."
            )
        self.address = (address if "://" in address else f"http://{address}").rstrip("/")
        stored = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token")
        self._token = token or read_small(stored).strip()
        # Neither a proxy nor a redirection may take the token anywhere else.
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
            self._opener.add_handler(handler)

    def ask(self, method: str, path: str, body: bytes | None = None) -> Any:
        headers = {
            "Content-Type": "application/json",
            **({"Authorization": f"Bearer {self._token}"} if self._token else {}),
        }
        try:
            with self._opener.open(
                urllib.request.Request(self.address + path, body, headers, method=method),
                timeout=_SECONDS,
            ) as answer:
                status, data = answer.status, answer.read()
            if status == 200:
                return json.loads(data or "null")
        except (OSError, HTTPException, ValueError) as error:
            raise Unreachable(
                f"No Ray dashboard answers at {self.address}: {getattr(error, 'reason', error)}."
            ) from None
        if status in {401, 403}:
            raise UserError(f"{self.address} refuses the token. Give the cluster's as {TOKEN}.")
        kind = Unreachable if status >= 500 else UserError
        if status == 404:
            kind = NoSuchJob
        raise kind(
            f"{self.address} answers {status}: {data.decode(errors='replace').strip()[-300:]}"
        )


def runtime_env_of(settings: Settings) -> dict[str, Any]:
    """Parses the runtime env from JSON or YAML, or from a file of either."""
    import yaml

    text = settings.runtime_env.strip()
    try:
        is_file = text and not text.startswith("{") and ": " not in text
        return dict(
            yaml.safe_load(Path(settings.folder, text).read_text() if is_file else text) or {}
        )
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise UserError(
            "The runtime env is neither a mapping nor a file of one: "
            f"{' '.join(str(error).split())}"
        ) from None


def job_for(settings: Settings, command: tuple[str, ...], run_id: str) -> dict[str, Any]:
    runtime_env = runtime_env_of(settings)
    own = {name: value for name, value in settings.env.items() if name != TOKEN}
    runtime_env["env_vars"] = {
        "PYTHONUNBUFFERED": "1",
        "RAY_DEDUP_LOGS": "0",
        **runtime_env.get("env_vars", {}),
        **own,
    }
    # Without an uploaded folder, the run's own is used where the cluster shares it.
    change = (
        "" if "working_dir" in runtime_env else f"cd {shlex.quote(settings.folder)} 2>/dev/null; "
    )
    return {
        "entrypoint": change + shlex.join(command),
        "submission_id": f"trainmedic-{run_id}",
        "runtime_env": runtime_env,
    }
