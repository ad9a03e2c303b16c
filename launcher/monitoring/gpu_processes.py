"""Lists the processes on this machine's GPUs, each with its owner and its run."""

from typing import NamedTuple

from ..host.gpu_blockers import owner_and_program
from ..host.gpus import GpuState
from ..host.process_ids import RUN_TAG, variable_of
from ..runs.record import Run


class GpuProcessInfo(NamedTuple):
    gpu: int
    pid: int
    memory_bytes: int | None
    owner: str | None  # None for a process that is gone, or outside this container
    program: str | None
    run: Run | None


def gpu_processes(states: list[GpuState], runs: list[Run]) -> list[GpuProcessInfo]:
    by_id = {run.id: run for run in runs}
    found: list[GpuProcessInfo] = []
    for state in states:
        for pid, memory, _ in state.processes:
            owner, program = owner_and_program(pid)
            found.append(
                GpuProcessInfo(
                    state.gpu.index,
                    pid,
                    memory,
                    owner,
                    program,
                    by_id.get(variable_of(pid, RUN_TAG) or ""),
                )
            )
    return found
