"""The GPUs that a run wants, against those that it would get."""

import math
from collections.abc import Iterator

from ...triage.findings import Finding
from ...triage.numbers import count, size
from ..gpus import CardState, Snapshot, visible_cards
from ..options.config import Config, Unknown
from .rules import by_hand, fault, setting


def gpus_wanted(config: Config) -> int | None:
    """On this machine; None where the settings do not say."""
    try:
        if config.maybe("on_cpu"):
            return 0
        if "learners" in config.roles:
            return math.ceil(config.size_or("learners", 1) * config.number("gpus_a_learner"))
        return config.size("gpu_count")
    except Unknown:
        return None


def chosen_cards(config: Config, snapshot: Snapshot) -> list[CardState]:
    gpus = config.settings.gpus
    named = config.variable("CUDA_VISIBLE_DEVICES") if gpus is None else ",".join(map(str, gpus))
    visible = visible_cards([state.card for state in snapshot.cards], named)
    return [state for card in visible for state in snapshot.cards if state.card == card]


def gpu_findings(config: Config, snapshot: Snapshot) -> Iterator[Finding]:
    picked, wanted = config.settings.gpus, gpus_wanted(config)
    if snapshot.why_none:
        if picked or wanted:
            title = f"The {'chosen ' if picked else ''}GPUs could not be checked"
            yield fault(
                config, "unchecked-gpus", "resources", title, snapshot.why_none, [], (), "warning"
            )
        return
    present = [state.card.index for state in snapshot.cards]
    if absent := [index for index in picked or () if index not in present]:
        explanation = f"This machine has {', '.join(map(str, present))}."
        yield fault(
            config, "missing-gpu", "resources", f"There is no GPU {absent[0]}", explanation, []
        )
        return
    cards = chosen_cards(config, snapshot)
    if wanted and wanted > len(cards):
        option = "learners" if "learners" in config.roles else "gpu_count"
        effect = (
            None
            if "mini_batch" in config.roles and option == "gpu_count"
            else "The batch over all GPUs shrinks with them."
        )
        fixes = [setting(config, option, len(cards), effect)] if cards else []
        title = f"The run wants {count(wanted, 'GPU')}, and sees {len(cards)}"
        explanation = f"This machine has {len(present)}."
        # A script's processes may be meant for the CPU.
        severity = "warning" if config.has("launcher") else "error"
        yield fault(config, "few-gpus", "resources", title, explanation, [option], fixes, severity)
    if busy := [
        state for state in cards[: wanted or (len(cards) if picked else 0)] if state.is_busy
    ]:
        named = ", ".join(map(str, sorted(state.card.index for state in busy)))
        title = f"GPUs {named} are busy" if busy[1:] else f"GPU {named} is busy"
        explanation = " ".join(
            f"GPU {state.card.index} has {size(state.reading.memory_bytes or 0)} in use, and "
            f"{count(len(state.processes), 'process', 'processes')}."
            for state in busy
        )
        free = ", ".join(str(state.card.index) for state in snapshot.cards if not state.is_busy)
        fixes = [by_hand("Choose others, or queue the run", f"Free now: {free or 'none'}.")]
        yield fault(config, "busy-gpus", "resources", title, explanation, [], fixes, "warning")
