"""Does the arithmetic of batches and parallel sizes that several frameworks' rules share."""

import math
from collections.abc import Iterable, Iterator

from ...triage.core.findings import Finding
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from .config import Config
from .rules import finding, set_option

_FURTHEST = 4096


def divisors(total: int) -> list[int]:
    small = [n for n in range(1, min(math.isqrt(total), _FURTHEST) + 1) if total % n == 0]
    return sorted({*small, *(total // n for n in small)})


def fitting(total: int, current: int) -> list[int]:
    """Returns sizes that divide `total` and need no more memory than `current`, the
    largest first.
    """
    return [size for size in reversed(divisors(total)) if size < current][:4]


def nearest(current: int, candidates: Iterable[int]) -> list[int]:
    """Returns the nearest on each side, the nearer first."""
    others = sorted(set(candidates) - {current, 0})
    sides = [n for n in others if n < current][-1:] + [n for n in others if n > current][:1]
    return sorted(sides, key=lambda n: abs(math.log(n / current)))


def multiples_near(current: int, step: int) -> list[int]:
    return nearest(current, (current // step * step, (current // step + 1) * step))


def step_for(multiple: int, factor: int) -> int:
    """Returns the least number whose product with `factor` is divisible by `multiple`."""
    return multiple // math.gcd(multiple, factor)


def gpu_total(config: Config) -> int:
    return config.size(Role.GPU_COUNT) * config.size_or(Role.NODE_COUNT, 1)


def longest_sequence(config: Config) -> int:
    return config.size(Role.MAX_PROMPT_LENGTH) + config.size(Role.MAX_RESPONSE_LENGTH)


def tensor_parallel_divides(
    config: Config, total: int, unit: str = "GPU", times: int = 1
) -> Iterator[Finding]:
    size = config.size(Role.TENSOR_PARALLEL)
    if total % (size * times) == 0:
        return
    name = config.name(Role.TENSOR_PARALLEL)
    origin = "" if config.is_given(name) else ", by default"
    title = f"Tensor parallelism {size * times} does not divide {count(total, unit)}"
    explanation = (
        f"Each copy of the model is split over {count(size * times, unit)} (`{name}`{origin}), "
        f"so their number must be a multiple of {size * times}."
    )
    sizes = [n for n in fitting(total, size) if n & (n - 1) == 0]  # 3 seldom divides the heads
    fixes = [set_option(config, name, n) for n in sizes]
    options = (name, Role.GPU_COUNT) if config.has(Role.GPU_COUNT) else (name,)
    yield finding(
        config,
        "tensor-parallel",
        "parallel-divisibility",
        title,
        explanation,
        options=options,
        fixes=fixes,
    )


def sequence_parallel_divides(config: Config, option: str, total: int) -> Iterator[Finding]:
    size = config.size_or(option, 1)
    if total % size:
        title = f"Sequence parallelism {size} does not divide {count(total, 'GPU')}"
        explanation = f"`{config.name(option)}` splits the GPUs into groups of {size}."
        fixes = [set_option(config, option, n) for n in fitting(total, size)]
        kind = "parallel-divisibility"
        yield finding(
            config, "sequence-parallel", kind, title, explanation, options=[option], fixes=fixes
        )
