"""Tries a reward on right, empty and meaningless answers."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from . import events

_REASONING = "<think>Let me work it out.</think>\n"
_WRAPPINGS = {
    "ground truth": "{}",
    "after ####": "Let me work it out.\n#### {}",
    "in \\boxed": _REASONING + "The answer is \\boxed{{{}}}",
    "in <answer>": _REASONING + "<answer>{}</answer>",
    "after Answer:": "Let me work it out.\nAnswer: {}",
}
_WITHOUT_TRUTH = {"sentence": "The answer is 42.", "in tags": _REASONING + "<answer>42</answer>"}
_WRONG = {"empty": "", "junk": "zx }{ \\ 9q ### the of"}


class WrongResult(Exception):
    """Says what the reward returned, and what the trainer needs, in whole sentences."""


def try_reward(
    name: str, source: str | None, truth: str | None, score: Callable[[str], float | None]
) -> bool:
    """Reports the scores of one row, or the first error. Returns whether all calls worked.

    `score` calls the reward on an answer as the trainer would. It may raise WrongResult, and
    returns None only where the trainer takes that for "does not apply".
    """
    whose = f"`{name}`" + (f" on a row of `{source}`" if source else "")
    scores: dict[str, float | None] = {}
    seconds: list[float] = []
    for label, answer in _answers(truth).items():
        during = f"The dry run called {whose}, with the answer {answer[:200]!r}."
        started = time.perf_counter()
        try:
            value = score(answer)
            if value is not None and not math.isfinite(value):
                raise WrongResult(f"It returned {value}, which makes the advantages NaN.")
        except WrongResult as wrong:
            title = "The reward returns what the trainer cannot use"
            text = f"{wrong} {during}"
            events.problem("reward-result", "user-code", title, text, area="reward", subject=name)
            return False
        except Exception as error:
            events.crashed(error, during=during)
            return False
        seconds.append(time.perf_counter() - started)
        scores[label] = None if value is None else float(value)
    median = sorted(seconds)[len(seconds) // 2]  # the first call often imports something
    shown = truth and truth[:200]
    events.send("reward", name=name, source=source, truth=shown, scores=scores, seconds=median)
    return True


def _answers(truth: str | None) -> dict[str, str]:
    if truth is None:
        return {**_WITHOUT_TRUTH, **_WRONG}
    return {**{label: text.format(truth) for label, text in _WRAPPINGS.items()}, **_WRONG}
