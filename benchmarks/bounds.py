"""Measures how long each refusal of an oversized input takes, and its peak memory.

Each is the real command, from its start, with an empty data folder. Words on the command line
select the inputs whose names have them.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from measuring import TRAINMEDIC, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.oversized_inputs import GROUPS, Oversized

_TARGET_SECONDS = 2
_TARGET_MEGABYTES = 200
# A limit that does not hold must not take the machine with it.
_KILL_SECONDS = 10
_KILL_BYTES = 2 << 30


class Refusal(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    is_clear: bool

    @property
    def meets_targets(self) -> bool:
        """Goes by CPU time, which other work on the machine does not change."""
        is_quick = self.cpu_seconds <= _TARGET_SECONDS
        return self.is_clear and is_quick and self.megabytes <= _TARGET_MEGABYTES


def _confine() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (_KILL_SECONDS, _KILL_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (_KILL_BYTES, _KILL_BYTES))


def refusal_of(case: Oversized, folder: Path) -> Refusal:
    """Includes the probes that the command starts, in the time and in the peak."""
    command = [TRAINMEDIC, *case.prepared(folder)]
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "TRAINMEDIC_HOME": str(folder / "home")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=_confine,
    ) as process:
        assert process.stdout
        output = " ".join(process.stdout.read().split())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return Refusal(seconds, cpu_seconds, usage.ru_maxrss * 1024 / 1e6, case.refusal in output)


def main(words: list[str]) -> int:
    missed = 0
    for group, cases in GROUPS.items():
        for name, case in cases.items():
            if words and not any(word in f"{group}: {name}" for word in words):
                continue
            with tempfile.TemporaryDirectory() as folder:
                found = refusal_of(case, Path(folder))
            missed += not found.meets_targets
            result = f"{found.seconds:.2f} s, {found.cpu_seconds:.2f} s of CPU"
            result += f", {found.megabytes:.0f} MB{'' if found.is_clear else ', NOT REFUSED'}"
            report(f"{group}: {name}", result)
    report("Refusals over 2 s of CPU or 200 MB, or missing", str(missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
