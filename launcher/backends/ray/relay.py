"""Stands in for a cluster's job as the run's trainer.

It submits the job unless it is there already, appends to the run's log what that does not hold
yet, stops the job when it is interrupted, and exits as the job did.
"""

import hashlib
import io
import json
import os
import signal
import sys
import threading
import time
import zipfile
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from ....triage.core.errors import UserError
from .jobs import JOB_VARIABLE, TOKEN, Jobs, NoSuchJob, Unreachable

_LARGEST_UPLOAD = 100 << 20
# The API gives the entire log each time, so a long one is asked for less often.
_BYTES_PER_SECOND = 4 << 20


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
            complete = log if has_ended else log[: log.rfind(b"\n") + 1]
            sys.stdout.buffer.write(complete[os.fstat(1).st_size :])
            sys.stdout.flush()
            trouble.unlink(missing_ok=True)
            if has_ended:
                return _exit_code(details)
            pause = 0.5 + len(log) / _BYTES_PER_SECOND
        except Unreachable as error:
            trouble.write_text(str(error))
        if is_interrupted.wait(pause):
            time.sleep(0.3)


def _exit_code(details: dict[str, Any]) -> int:
    code = details.get("driver_exit_code")
    if details["status"] != "SUCCEEDED" and code is None:
        print(f"trainmedic: the job is {details['status']}: {details.get('message')}")
    if details["status"] == "SUCCEEDED":
        return 0
    return 128 - code if code and code < 0 else code or 1


if __name__ == "__main__":
    wanted = json.loads(os.environ[JOB_VARIABLE])
    try:
        sys.exit(relay(Jobs(wanted["address"], os.environ.get(TOKEN)), wanted["job"]))
    except (UserError, OSError) as failure:
        sys.exit(f"trainmedic: {failure}")
