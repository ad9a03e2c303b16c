"""Implements `gpus`."""

from argparse import Namespace
from dataclasses import asdict

from ...launcher.actions.public_json import SCHEMA, gpu_process_json
from ...launcher.host.gpus import snapshot
from ...launcher.monitoring.gpu_processes import gpu_processes
from ...launcher.supervision.attendance import attended_runs
from ..text.gpu_wording import GPU_COLUMNS, PROCESS_COLUMNS, gpu_row, process_row
from .as_text import aligned
from .output import ALL_IS_WELL, Output


def gpus(arguments: Namespace, output: Output) -> int:

    states, why_none = snapshot()
    processes = gpu_processes(states, attended_runs())
    if output.as_json:
        gpus = [{**asdict(state.gpu), "reading": asdict(state.reading)} for state in states]
        listed = list(map(gpu_process_json, processes))
        output.json({"schema": SCHEMA, "gpus": gpus, "processes": listed, "why_none": why_none})
    else:
        output.text(
            why_none
            or aligned([GPU_COLUMNS, *(gpu_row(state.gpu, state.reading) for state in states)])
        )
        if processes:
            output.text("\n" + aligned([PROCESS_COLUMNS, *map(process_row, processes)]))
    return ALL_IS_WELL
