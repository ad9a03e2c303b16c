"""Stands in for a cluster's job as the run's trainer.

It submits the job unless it is there already, appends to the run's log what that does not hold
yet, stops the job when it is interrupted, and exits as the job did.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....triage.core.errors import UserError
from ...options.runtime_env import TOKEN
from .jobs import JOB_VARIABLE, Jobs, NoSuchJob, ServerError, Unreachable
from .packages import Package, for_the_cluster

# The API gives the entire log each time, so a long one is asked for less often.
_BYTES_PER_SECOND = 4 << 20
# A dashboard that answers, but fails this often at a submission or at a last log, will not recover.
_MOST_FAILURES = 5


class Relay:
    def __init__(self, jobs: Jobs, job: dict[str, Any], trouble: Path) -> None:
        self._jobs, self._job, self._trouble = jobs, job, trouble
        self._path = f"/api/jobs/{job['submission_id']}"
        self._is_interrupted = threading.Event()
        self._is_stop_sent = False
        self._failures = 0
        self._reads_file = False

    def follow(self) -> int:
        """Returns the job's exit status."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda _number, _frame: self._is_interrupted.set())
        while True:
            try:
                exit_code = self._look()
                self._trouble.unlink(missing_ok=True)
                if exit_code is not None:
                    return exit_code
                pause = 0.5 + _copied_bytes() / _BYTES_PER_SECOND
            except Unreachable as error:
                self._trouble.write_text(str(error))
                pause = 1.0
            if self._is_interrupted.wait(pause):
                time.sleep(0.3)

    def _look(self) -> int | None:
        """Returns the exit status once the job has ended."""
        try:
            details = self._jobs.ask("GET", self._path)
        except NoSuchJob:
            return self._submit()
        if details["status"] in {"SUCCEEDED", "FAILED", "STOPPED"}:
            return self._finish(details)
        if self._is_interrupted.is_set() and not self._is_stop_sent:
            self._is_stop_sent = bool(self._jobs.ask("POST", f"{self._path}/stop"))
        if details["status"] != "PENDING":
            log = self._log(details)
            _copy(log[: log.rfind(b"\n") + 1])
        return None

    def _submit(self) -> None:
        if _copied_bytes() or self._is_interrupted.is_set():
            raise UserError("The cluster no longer knows the job.")
        try:
            runtime_env = for_the_cluster(self._job["runtime_env"], ".", self._upload)
            body = json.dumps({**self._job, "runtime_env": runtime_env}, default=str)
            self._jobs.ask("POST", "/api/jobs/", body.encode())
        except ServerError as error:
            if self._may_try_again():
                raise
            raise UserError(f"The cluster does not take the job. {error}") from None
        self._failures = 0

    def _upload(self, package: Package) -> str:
        name, data = package.packed()
        self._jobs.ask("PUT", f"/api/packages/gcs/{name}", data)
        return f"gcs://{name}"

    def _may_try_again(self) -> bool:
        self._failures += 1
        return self._failures < _MOST_FAILURES

    def _log(self, details: dict[str, Any]) -> bytes:
        """Returns the entire log so far.

        The Jobs API fails for good once it holds a byte that is not UTF-8. The State API gives the
        file as it is, so its line ends are made those of the Jobs API, to keep the offsets.
        """
        if not self._reads_file:
            with suppress(ServerError):
                return self._jobs.ask("GET", f"{self._path}/logs")["logs"].encode(errors="replace")
        job, node = self._job["submission_id"], details.get("driver_node_id")
        query = f"submission_id={job}&node_id={node}&lines=-1"
        self._reads_file = False
        try:
            data = self._jobs.fetch("GET", f"/api/v0/logs/file?{query}")
        except UserError as error:
            raise ServerError(f"The cluster does not give the job's log. {error}") from None
        self._reads_file = True
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _finish(self, details: dict[str, Any]) -> int:
        status, code = details["status"], details.get("driver_exit_code")
        try:
            log = self._log(details)
            is_complete = len(log) >= _copied_bytes()  # it is empty once its node has gone
            _copy(log)
        except Unreachable:
            if self._may_try_again():
                raise
            is_complete = False
        if not is_complete:
            print("trainmedic: the cluster does not give the rest of the job's log.")
        if status == "SUCCEEDED":
            return 0
        if code is None or not is_complete:  # the message has the log's last lines
            print(f"trainmedic: the job is {status}: {details.get('message')}")
        return 128 - code if code and code < 0 else code or 1


def _copied_bytes() -> int:
    return os.fstat(1).st_size


def _copy(log: bytes) -> None:
    sys.stdout.buffer.write(log[_copied_bytes() :])
    sys.stdout.flush()


if __name__ == "__main__":
    wanted = json.loads(os.environ[JOB_VARIABLE])
    try:
        cluster = Jobs(wanted["address"], os.environ.get(TOKEN))
        sys.exit(Relay(cluster, wanted["job"], Path(sys.argv[1])).follow())
    except (UserError, OSError) as failure:
        sys.exit(f"trainmedic: {failure}")
