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
from ...options.runtime_env import JOB_FIELDS, TOKEN, runtime_env_of
from ...settings import Settings

JOB_VARIABLE = "TRAINMEDIC_RAY_JOB"

_SECONDS = 30


class Unreachable(UserError):
    pass


class ServerError(Unreachable):
    """Says that the dashboard is there, but fails at this request."""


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
        try:
            return json.loads(self.fetch(method, path, body) or "null")
        except ValueError:
            raise Unreachable(f"What answers at {self.address} is not a Ray dashboard.") from None

    def fetch(self, method: str, path: str, body: bytes | None = None) -> bytes:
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
                return data
        except (OSError, HTTPException, ValueError) as error:
            raise Unreachable(
                f"No Ray dashboard answers at {self.address}: {getattr(error, 'reason', error)}."
            ) from None
        if status in {401, 403}:
            raise UserError(f"{self.address} refuses the token. Give the cluster's as {TOKEN}.")
        kind = ServerError if status >= 500 else UserError
        if status == 404:
            kind = NoSuchJob
        raise kind(
            f"{self.address} answers {status}: {data.decode(errors='replace').strip()[-300:]}"
        )


def job_for(settings: Settings, command: tuple[str, ...], run_id: str) -> dict[str, Any]:
    runtime_env = runtime_env_of(settings)
    fields = {key: runtime_env.pop(key) for key in JOB_FIELDS if key in runtime_env}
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
        **fields,
    }
