"""Starts small real runs that have companions."""

import sys
from pathlib import Path

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.host.process_ids import ProcessId
from trainmedic.launcher.runs.companion_states import companion_states
from trainmedic.launcher.runs.record import RunPolicy
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.companion import Companion

SERVER = (sys.executable, "-S", str(Path(__file__).with_name("companion_server.py")))
URL = "http://127.0.0.1:<port:main>"
HOLD = "touch started; until [ -e go ]; do sleep 0.05; done"
# What vLLM raises where its share of a GPU is not free.
VLLM_MEMORY = (
    "Free memory on device (30.5/79.2 GiB) on startup is less than desired GPU memory "
    "utilization (0.9, 71.28 GiB)."
)


def server(*words, name="server", ready=f"{URL}/health", **fields):
    return Companion(name, (*SERVER, "--port", "<port:main>", *words), ready=ready, **fields)


def shell_companion(script, name="server", **fields):
    return Companion(name, ("bash", "-c", script), **fields)


def asking(path):
    """Returns shell code that prints the server's answer, or Python's error."""
    code = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    return f"no_proxy='*' {sys.executable} -S -c '{code}' '{URL}{path}'"


def start_beside(script, folder, *companions, policy=None, **fields):
    settings = Settings(("bash", "-c", script), str(folder), companions=companions, **fields)
    return start(Launch(settings, policy=policy or RunPolicy()))


def phases(run):
    return [state.phase for state in companion_states(run.folder)]


def processes_in(path):
    return [ProcessId.of(int(pid)) for pid in path.read_text().split()]


def write_swift(folder):
    """Writes a `swift` that stands in for the rollout server, which needs vLLM and a GPU."""
    program = folder / "swift"
    program.write_text(
        "#!/bin/bash\n"
        '[[ "$*" == *"--vllm_gpu_memory_utilization 0.3"* ]] ||\n'
        f"    exec {sys.executable} -S -c 'raise ValueError(\"{VLLM_MEMORY}\")'\n"
        f'exec {" ".join(SERVER)} "$@"\n'
    )
    program.chmod(0o755)
    return program
