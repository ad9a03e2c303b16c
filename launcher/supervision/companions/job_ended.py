"""Records the end of a background job. The shell of the set-up snippet starts this."""

import re
import sys
import time
from pathlib import Path

from ....triage.core.secrets import Masker
from ...runs.companion_states import EndedJob, add_ended_job
from ...runs.state import STOP_FILE
from ...settings import Settings
from ...settings.secret_placeholders import without_secrets
from .log_notes import note

# What `jobs -l` prints before each process's command, as in `[1]+ 4711 Running     sleep 5 &`.
_STATUS = re.compile(r"^(?:\[\d+\][+-]?)? +\d+ .*? {2,}", re.MULTILINE)
_LONGEST_COMMAND = 300


def main() -> None:
    folder, exit_code, listed = Path(sys.argv[1]), int(sys.argv[2]), sys.stdin.read()
    if (folder / STOP_FILE).exists():
        return
    code = _STATUS.sub("", listed).strip().removesuffix("&")
    hidden = without_secrets(Settings((), pre_command=code)).pre_command
    command = " ".join(Masker()(hidden).split())[:_LONGEST_COMMAND]
    add_ended_job(folder, EndedJob(command, exit_code, time.time()))
    if exit_code:
        note(f"A background job of the set-up snippet exited with status {exit_code}: {command}")


if __name__ == "__main__":
    main()
