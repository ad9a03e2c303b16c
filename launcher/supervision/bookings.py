"""Says which GPUs a run holds, from its records."""

from ..backends import backend_of
from ..host.gpus import MIG_PREFIX, Gpu, GpuSnapshot
from ..runs.record import Run
from ..settings.companion_views import companion_gpus
from ..settings.variables import VISIBLE_GPUS


def own_devices(run: Run) -> str | None:
    """Returns CUDA_VISIBLE_DEVICES, if the run's settings choose the trainer's GPUs."""
    return run.added_env.get(VISIBLE_GPUS, run.settings.env.get(VISIBLE_GPUS))


def visible_devices(run: Run) -> str | None:
    """Returns the trainer's CUDA_VISIBLE_DEVICES: from the queue, the settings or the shell."""
    own = granted_env(run).get(VISIBLE_GPUS, own_devices(run))
    return run.shell_gpus if own is None else own


def granted_env(run: Run) -> dict[str, str]:
    """Returns the variables that keep a run to the GPUs that the queue gave it."""
    if not run.state.gpus:
        return {}
    # The numbers are those of nvidia-smi, whichever order the shell asks for.
    return {VISIBLE_GPUS: ",".join(map(str, run.state.gpus)), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def booked(run: Run, found: GpuSnapshot) -> set[Gpu]:
    """Returns the devices of the trainer and its companions."""
    is_waiting = run.state.is_queued and run.state.gpus is None
    if is_waiting or not backend_of(run.settings).is_local:
        return set()
    devices = visible_devices(run)
    trainers = [state.gpu for state in found.visible(devices)]
    if run.state.gpus is None and own_devices(run) is None:
        trainers = trainers[: run.policy.gpu_count]  # without a number, it may use them all
    elif run.state.gpus == () and (MIG_PREFIX not in (devices or "") or run.policy.gpu_count == 0):
        trainers = []
    indices = companion_gpus(run.settings)
    return {*trainers, *(state.gpu for state in found.gpus if state.gpu.index in indices)}
