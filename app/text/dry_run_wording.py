"""Words what was checked, and what a dry run measured."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...triage.core.numbers import count
from .wording import duration

if TYPE_CHECKING:  # `check` must not wait for these to load
    from ...launcher.checks.coverage import Area, Checked
    from ...launcher.dry_run.events import Data, Reward
    from ...launcher.dry_run.histogram import Bin
    from ...launcher.dry_run.result import DryRun, Ending

_ENDINGS: dict[Ending, str] = {
    "complete": "The dry run finished in {}.",
    "failed": "The dry run met an error after {}.",
    "incomplete": "The dry run stopped early, after {}.",
    "cancelled": "The dry run was cancelled after {}.",
    "not-run": "No dry run was made.",
}
_OVERLONG = {
    "dropped": "dropped",
    "truncated": "truncated",
    "error": "an error",
    "kept": "kept in full",
}
_MOST_SOURCES = 12


def area_name(area: Area) -> str:
    return "GPUs" if area == "gpus" else area.capitalize()


def status_name(checked: Checked) -> str:
    if checked.status == "passed" and checked.warnings:
        return f"passed with {count(checked.warnings, 'warning')}"
    return checked.status.replace("-", " ")


def ending_text(result: DryRun) -> str:
    return _ENDINGS[result.ending].format(duration(result.seconds))


def rows_text(data: Data) -> str:
    read = count(data.rows, "row")
    if data.read < data.rows:
        read = f"A sample of {data.read:,} of the {read}"
    sentences = [f"{read}: {data.kept:,} kept, {data.read - data.kept:,} dropped."]
    if data.sources:
        shown = list(data.sources.items())[:_MOST_SOURCES]
        more = (
            f" and {len(data.sources) - len(shown)} more" if len(data.sources) > len(shown) else ""
        )
        sentences.append(f"Sources: {', '.join(f'{name} ({n:,})' for name, n in shown)}{more}.")
    return " ".join(sentences)


def lengths_text(data: Data) -> str:
    from statistics import median_low  # slow to load

    lengths = data.lengths
    text = f"Lengths go from {min(lengths):,} to {max(lengths):,} tokens"
    text += f", with a median of {median_low(lengths):,}."
    if not data.limit:
        return text
    text += f" The limit is {data.limit:,}"
    if over := data.overlong_rows:
        return f"{text}, and the {count(over, 'row')} above it would be {_OVERLONG[data.overlong]}."
    return f"{text}."


def bin_name(item: Bin) -> str:
    is_single = item.shortest == item.longest
    return f"{item.longest:,}" if is_single else f"{item.shortest:,}-{item.longest:,}"


def reward_title(reward: Reward) -> str:
    source = f" for {reward.source}" if reward.source else ""
    return f"Reward{source}: {reward.name}"


def reward_facts(reward: Reward) -> str:
    each = reward.seconds
    time = f"{each:.1f} s" if each >= 1 else f"{each * 1000:.2f} ms"
    truth = "" if reward.truth is None else f"The ground truth is {reward.truth!r}. "
    return f"{truth}A call takes {time}."


def score_rows(reward: Reward) -> Sequence[tuple[str, str]]:
    return [
        (answer, "None" if score is None else f"{score:.4g}")
        for answer, score in reward.scores.items()
    ]
