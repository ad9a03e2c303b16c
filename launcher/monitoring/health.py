"""Warns of a run that goes on, but does not learn. docs/watching.md has the thresholds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...triage.core.findings import Evidence, Finding, Fix, Kind
from ...triage.core.numbers import size
from ..options.spec import Quantity
from ..runs.problems import NOT_FINITE, Problem
from .metrics.collector import Metrics, Series
from .metrics.columns import Numbers
from .metrics.names import HEADLINES, name_for
from .metrics.readings import Readings
from .not_finite import not_finite, start_of_last_stretch

_RECENT = 5
_STUCK_STEPS = 10
_LEAST_HISTORY = 15
_EXPLOSION = 20
_CREEP_SECONDS = 600
_CREEP_PERIODS = 10


class Alert(NamedTuple):
    finding: Finding
    time: float
    problem: Problem | None = None  # where it casts doubt on what the run has learned
    is_over: bool = False


def alerts(
    metrics: Metrics,
    readings: Readings,
    evidence_at: Callable[[int], Evidence | None],
    response_limit: Callable[[], int | None],
) -> list[Alert]:
    """Asks for the limit on a response's tokens only where a warning depends on it."""

    def alert(
        id: str,
        kind: Kind,
        title: str,
        explanation: str,
        advice: str,
        moment: float,
        offset: float | None = None,
    ) -> Alert:
        evidence = (
            None
            if offset is None
            else evidence_at(readings.offset_at(moment) if np.isnan(offset) else int(offset))
        )
        return Alert(
            Finding(
                id,
                kind,
                "warning",
                title,
                explanation,
                evidence,
                (Fix("What to try", advice, "manual"),),
                source="health",
            ),
            moment,
        )

    named = {quantity: name for quantity in Quantity if (name := name_for(quantity, metrics))}
    # A run that has made no step of its own is not judged by those of the run that it resumed.
    series = {
        quantity: own
        for quantity, name in named.items()
        if len((own := metrics[name]).values) > own.inherited
    }

    def about(id: str, quantity: Quantity, at: int, title: str, advice: str) -> Alert:
        own = series[quantity]
        shown = ", ".join(f"{value:.4g}" for value in own.values[max(0, at - 2) : at + 3])
        explanation = f"From step {own.steps[at]:,.0f}. Around it, `{named[quantity]}` was {shown}."
        raised = alert(
            id, "training-health", title, explanation, advice, own.times[at], own.offsets[at]
        )
        return raised._replace(problem=Problem(id, title, int(np.nan_to_num(own.steps[at]))))

    found: list[Alert] = []
    if bad := not_finite(series):
        title = f"{HEADLINES[bad.quantity]} became NaN or infinite"
        advice = "Resume from before that step with a lower learning rate, and prefer bf16 to fp16."
        raised = about(NOT_FINITE, bad.quantity, bad.at, title, advice)
        problem = raised.problem and replace(raised.problem, divergence=bad.divergence)
        found.append(raised._replace(problem=problem, is_over=bad.is_over))
    found += (about(*ailment) for ailment in _about_metrics(series, response_limit))
    for what, used, limit in _memories(readings):
        if hours := _hours_until_full(readings.times, used, limit):
            explanation = (
                f"Its peak has risen steadily to {size(float(np.nanmax(used)))} of {size(limit)}, "
                f"and would reach that in about {hours:.1f} hours."
            )
            advice = (
                "Look for tensors that are kept across steps, or responses that keep growing, and "
                "see that checkpoints are saved."
            )
            found.append(
                alert(
                    "memory-creep",
                    "training-health",
                    f"{what} is creeping toward its limit",
                    explanation,
                    advice,
                    readings.times[-1],
                )
            )
    for event in readings.events[:10]:
        what = f"reported Xid {event.xid}" if event.xid else f"was slowed by {event.slowed_by}"
        title = f"GPU {event.gpu} {what}"
        advice = (
            "`dmesg -T | grep Xid` has the driver's details."
            if event.xid
            else "Check its cooling and its power supply."
        )
        found.append(
            alert(
                "gpu-xid" if event.xid else "gpu-slowdown",
                "cuda-runtime",
                title,
                "The driver said so while this run had the GPU.",
                advice,
                event.time,
            )
        )
    return found


def _about_metrics(
    series: dict[Quantity, Series], response_limit: Callable[[], int | None]
) -> Iterator[tuple[str, Quantity, int, str, str]]:
    values = {quantity: own.values for quantity, own in series.items()}
    # A policy that learns must move away from its reference.
    for quantity, floor in (
        (Quantity.GRADIENT_NORM, 0.0),
        (Quantity.KL, 10.0 if _is_learning(values) else 1.0),
    ):
        own = np.abs(values.get(quantity, np.empty(0)))
        if len(own) >= _LEAST_HISTORY and len(
            early := own[: len(own) // 2][own[: len(own) // 2] > 0]
        ):
            is_high = own > max(floor, _EXPLOSION * float(np.percentile(early, 75)))
            if is_high[-_RECENT:].sum() >= 3:
                at = len(own) - _RECENT + int(is_high[-_RECENT:].argmax())
                yield (
                    "exploding",
                    quantity,
                    min(at, start_of_last_stretch(is_high)),
                    f"{HEADLINES[quantity]} is exploding",
                    "Resume from before that step with a lower learning rate, or a stronger "
                    "KL term.",
                )
    for quantity, title in (
        (Quantity.REWARD, "The reward is stuck at zero"),
        (Quantity.ADVANTAGE, "The advantages are stuck at zero"),
    ):
        is_zero = values.get(quantity, np.empty(0)) == 0
        if (
            len(is_zero) >= _STUCK_STEPS
            and is_zero[-_STUCK_STEPS:].all()
            and not _is_solved(values)
        ):
            yield (
                "stuck-at-zero",
                quantity,
                start_of_last_stretch(is_zero),
                title,
                "Responses that all score alike teach nothing. Try the reward function on a "
                "few manually.",
            )
            break
    if len(entropy := values.get(Quantity.ENTROPY, np.empty(0))) >= _LEAST_HISTORY:
        is_low = (entropy >= 0) & (entropy < min(0.05, 0.1 * float(np.median(entropy[:_RECENT]))))
        if is_low[-_RECENT:].all() and not _is_solved(values):
            yield (
                "entropy-collapse",
                Quantity.ENTROPY,
                start_of_last_stretch(is_low),
                "Entropy has collapsed",
                "The policy no longer explores. Raise the upper clip, the temperature or the "
                "entropy bonus.",
            )
    if (
        len(truncated := values.get(Quantity.TRUNCATED_SHARE, np.empty(0))) >= _RECENT
        and (truncated[-_RECENT:] > 0.5).all()
        and not _is_far_below(response_limit(), values)
    ):
        yield (
            "responses-cut",
            Quantity.TRUNCATED_SHARE,
            start_of_last_stretch(truncated > 0.5),
            "Most responses are truncated at the limit",
            "Raise the response limit, or see that the model ends its answers with the stop token.",
        )


def _is_far_below(limit: int | None, values: dict[Quantity, Numbers]) -> bool:
    """Returns whether the responses are too short for half of them to have reached the limit.

    verl 0.9 counts those as truncated that are as long as the batch's longest, however short.
    """
    lengths = values.get(Quantity.RESPONSE_LENGTH, np.empty(0))[-_RECENT:]
    return limit is not None and bool((lengths < limit / 2).any())


def _is_learning(values: dict[Quantity, Numbers]) -> bool:
    reward = values.get(Quantity.REWARD, np.empty(0))
    earlier = reward[: len(reward) // 2]
    return len(earlier) > 0 and bool(np.median(reward[-_RECENT:]) > np.percentile(earlier, 75))


def _is_solved(values: dict[Quantity, Numbers]) -> bool:
    """On a reward from 0 to 1, a task that is learned leaves neither entropy nor advantages."""
    reward = values.get(Quantity.REWARD, np.zeros(1))
    return bool(
        0.9 <= np.median(reward[-_RECENT:]) <= 1 and np.nanmax(reward) <= 1 and reward[0] < 0.9
    )


def _memories(readings: Readings) -> Iterator[tuple[str, Numbers, float]]:
    for gpu, used in zip(readings.gpus, readings.of_gpus("memory_bytes"), strict=True):
        if gpu.memory_bytes:
            yield f"GPU {gpu.index}'s memory", used, gpu.memory_bytes
    used, left = readings.of_run("ram_bytes"), readings.of_run("ram_available")
    if len(used) and not np.isnan(left[-1]):
        yield "The run's RAM", used, used[-1] + left[-1]


def _hours_until_full(times: Numbers, used: Numbers, limit: float) -> float | None:
    """Extrapolates from the run's second half, since memory rises in any run's first steps."""
    half = len(times) // 2
    if half < 10 * _CREEP_PERIODS or times[-1] - times[half] < _CREEP_SECONDS / 2:
        return None
    peaks = np.array([np.fmax.reduce(part) for part in np.array_split(used[half:], _CREEP_PERIODS)])
    rise, span = peaks[-1] - peaks[0], times[-1] - times[half]
    is_steady = (np.diff(peaks) > 0).sum() >= _CREEP_PERIODS - 2 and rise > 0.02 * limit
    return (
        max(0.01, (limit - peaks[-1]) / rise * span / 3600)
        if is_steady and peaks[-1] > 0.8 * limit
        else None
    )
