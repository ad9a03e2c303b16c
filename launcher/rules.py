"""Checks of a command that several frameworks share."""

from ..triage.findings import Finding, Fix
from ..triage.numbers import count, power_of_two_dividing
from .adapter import Command, Framework


def tensor_parallel_divides(
    framework: Framework, command: Command, total: int | None, unit: str
) -> list[Finding]:
    size = framework.count(command, "tensor_parallel")
    if not size or not total or total % size == 0:
        return []
    name = framework.roles["tensor_parallel"].name
    origin = "" if framework.given(command, name) else ", by default"
    fitting = power_of_two_dividing(total, size)
    fix = Fix(
        f"Set the tensor-parallel size to {fitting}",
        "This changes only where the rollout's weights sit, not what is learned.",
        "safe",
        {name: str(fitting)},
    )
    title = f"Tensor parallelism {size} does not divide {count(total, unit)}"
    explanation = (
        f"Each copy of the model is split over {count(size, unit)} (`{name}`{origin}), so their "
        f"number must be a multiple of {size}."
    )
    kind = "parallel-divisibility"
    return [Finding("tensor-parallel", kind, "error", title, explanation, fixes=(fix,))]
