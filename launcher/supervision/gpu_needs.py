"""Works out which GPUs a queued run needs, and which of them it may have."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..host.gpus import MIG_PREFIX, Gpu, GpuSnapshot, names_a_gpu
from ..runs.record import Run
from ..settings import parse_gpus
from ..settings.companion_views import companion_gpus
from ..settings.variables import VISIBLE_GPUS
from .bookings import own_devices


class Wish(NamedTuple):
    """Holds what a run's records say about GPUs. The members of a sweep have equal ones."""

    own: str | None
    shell: str | None
    gpu_count: int
    companions: tuple[int, ...]

    @staticmethod
    def of(run: Run) -> "Wish":
        gpu_count = 1 if run.policy.gpu_count is None else run.policy.gpu_count
        return Wish(own_devices(run), run.shell_gpus, gpu_count, companion_gpus(run.settings))


class Need(NamedTuple):
    """Says that a run needs all of `named`, and any `gpu_count` of `pool`."""

    named: tuple[Gpu, ...]
    pool: tuple[Gpu, ...] = ()
    gpu_count: int = 0
    granted: tuple[int, ...] = ()  # those of `named` that the trainer is given by number

    @property
    def is_empty(self) -> bool:
        return not self.named and not self.gpu_count

    @property
    def indices(self) -> set[int]:
        return {gpu.index for gpu in (*self.named, *self.pool)}

    def is_met_by(self, devices: Collection[Gpu]) -> bool:
        has_enough = sum(gpu in devices for gpu in self.pool) >= self.gpu_count
        return has_enough and all(gpu in devices for gpu in self.named)

    def granted_from(self, preferred: Iterable[Gpu]) -> tuple[int, ...]:
        """Returns the trainer's GPUs, given those of the pool that it may have, best first."""
        return self.granted or tuple(gpu.index for gpu in preferred)[: self.gpu_count]


def need_of(wish: Wish, found: GpuSnapshot, allowed_gpus: str) -> Need:
    """Returns the need on a machine with GPUs, or raises a UserError if it cannot be met."""
    preferred = parse_gpus(allowed_gpus)
    allowed = [
        state.gpu.index for state in found.gpus if preferred is None or state.gpu.index in preferred
    ]
    devices = wish.shell if wish.own is None else wish.own
    is_for_cpu = wish.own is None and not wish.gpu_count
    if is_for_cpu or (devices is not None and not names_a_gpu(devices)):
        return Need(_whole_gpus(wish.companions, found, allowed))
    visible = tuple(state.gpu for state in found.visible(devices))
    is_partly_absent = wish.own is not None and len(visible) < len(wish.own.strip(", ").split(","))
    if not visible or is_partly_absent:
        raise UserError(f"{VISIBLE_GPUS}={devices} names a GPU that is not there, or one twice.")
    companions = _whole_gpus(wish.companions, found, allowed)
    # Slices have no numbers, so a run keeps the ones that it or its shell names.
    has_slices = MIG_PREFIX in (devices or "")
    if wish.own is not None or has_slices:
        indices = tuple(gpu.index for gpu in visible)
        _require_allowed(indices, allowed)
        named = tuple(dict.fromkeys((*visible, *companions)))
        return Need(named, granted=() if has_slices else indices)
    pool = tuple(gpu for gpu in visible if gpu.index in allowed and gpu not in companions)
    if wish.gpu_count > len(pool):
        beside = " beside those of its companions" if companions else ""
        shell = "" if devices is None else f" The shell has {VISIBLE_GPUS}={devices}."
        raise UserError(
            f"The run wants {count(wish.gpu_count, 'GPU')}, and the queue may use "
            f"{len(pool)}{beside}.{shell}"
        )
    return Need(companions, pool, wish.gpu_count)


def _whole_gpus(
    indices: tuple[int, ...], found: GpuSnapshot, allowed: list[int]
) -> tuple[Gpu, ...]:
    _require_allowed(indices, allowed)
    return tuple(state.gpu for state in found.gpus if state.gpu.index in indices)


def _require_allowed(indices: tuple[int, ...], allowed: list[int]) -> None:
    if barred := [index for index in indices if index not in allowed]:
        raise UserError(f"The queue may not use GPU {barred[0]}. See `trainmedic config`.")
