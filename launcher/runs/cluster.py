"""Ray's Jobs API, and the relay that stands in for a job as the run's trainer.

The relay submits the job unless it is there already, appends to the run's log what it does not
hold yet, stops the job when it is interrupted, and exits as the job did.
"""

import hashlib
import io
import json
import os
import re
import shlex
import signal
import sys
import threading
import time
import urllib.request
import zipfile
from fnmatch import fnmatch
from http.client import HTTPException
from pathlib import Path
from typing import Any

from ...triage.errors import UserError
from ..settings import Settings
from ..small_files import read_small

TOKEN = "RAY_AUTH_TOKEN"
ORDERS = "TRAINMEDIC_RAY_JOB"

_SECONDS = 30
_LARGEST_UPLOAD = 100 << 20
_BYTES_A_SECOND = (
    4 << 20
)  # the API gives the whole log each time, so a long one is asked for less often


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
        kind = NoSuchJob if status == 404 else Unreachable if status >= 500 else UserError
        raise kind(
            f"{self.address} answers {status}: {data.decode(errors='replace').strip()[-300:]}"
        )


def runtime_env_of(settings: Settings) -> dict[str, Any]:
    """From JSON or YAML, or from a file of either."""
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


def _upload(jobs: Jobs, runtime_env: dict[str, Any]) -> None:
    folder = runtime_env.get("working_dir", "://")
    if "://" in folder:
        return
    excluded = [
        ".git",
        ".venv",
        "__pycache__",
        *(item.strip("/") for item in runtime_env.pop("excludes", ())),
    ]
    data, total = io.BytesIO(), 0
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for parent, folders, files in os.walk(folder):
            inside = {
                name: os.path.relpath(Path(parent, name), folder) for name in (*folders, *files)
            }
            kept = {
                name
                for name, path in inside.items()
                if not any(fnmatch(name, p) or fnmatch(path, p) for p in excluded)
            }
            folders[:] = kept.intersection(folders)
            for path in filter(
                Path.is_file, (Path(parent, name) for name in kept.intersection(files))
            ):
                if (total := total + path.stat().st_size) > _LARGEST_UPLOAD:
                    raise UserError(
                        f"{folder} holds over 100 MiB. List what to leave out under `excludes`."
                    )
                archive.write(path, inside[path.name])
    name = f"_ray_pkg_{hashlib.sha256(data.getvalue()).hexdigest()[:16]}.zip"
    jobs.ask("PUT", f"/api/packages/gcs/{name}", data.getvalue())
    runtime_env["working_dir"] = f"gcs://{name}"


def relay(jobs: Jobs, job: dict[str, Any]) -> int:
    is_interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda _number, _frame: is_interrupted.set())
    path, is_stop_sent, trouble = f"/api/jobs/{job['submission_id']}", False, Path(sys.argv[1])
    while True:
        pause = 1.0
        try:
            try:
                details = jobs.ask("GET", path)
            except NoSuchJob:
                if os.fstat(1).st_size or is_interrupted.is_set():
                    raise UserError("The cluster no longer knows the job.") from None
                _upload(jobs, job["runtime_env"])
                jobs.ask("POST", "/api/jobs/", json.dumps(job).encode())
                continue
            if is_interrupted.is_set() and not is_stop_sent:
                is_stop_sent = bool(jobs.ask("POST", f"{path}/stop"))
            has_ended = details["status"] in {"SUCCEEDED", "FAILED", "STOPPED"}
            log = (
                b""
                if details["status"] == "PENDING"
                else jobs.ask("GET", f"{path}/logs")["logs"].encode(errors="replace")
            )
            whole = log if has_ended else log[: log.rfind(b"\n") + 1]
            sys.stdout.buffer.write(whole[os.fstat(1).st_size :])
            sys.stdout.flush()
            trouble.unlink(missing_ok=True)
            if has_ended:
                return _exit_code(details)
            pause = 0.5 + len(log) / _BYTES_A_SECOND
        except Unreachable as error:
            trouble.write_text(str(error))
        if is_interrupted.wait(pause):
            time.sleep(0.3)


def _exit_code(details: dict[str, Any]) -> int:
    code = details.get("driver_exit_code")
    if details["status"] != "SUCCEEDED" and code is None:
        print(f"trainmedic: the job is {details['status']}: {details.get('message')}")
    return 0 if details["status"] == "SUCCEEDED" else 128 - code if code and code < 0 else code or 1


if __name__ == "__main__":
    orders = json.loads(os.environ[ORDERS])
    try:
        sys.exit(relay(Jobs(orders["address"], os.environ.get(TOKEN)), orders["job"]))
    except (UserError, OSError) as failure:
        sys.exit(f"trainmedic: {failure}")
