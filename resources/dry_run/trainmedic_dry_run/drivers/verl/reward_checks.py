"""Tries the reward on a row of every data source, and holds the ground truths against it."""

from __future__ import annotations

import numbers
import re
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ... import events
from ...rewards import try_reward
from .data import DataSet, Source
from .objects import option
from .reward_calls import Reward

_MOST_SOURCES = 200
_MOST_NAMES = 5
_LONGEST_TRUTH = 1000  # a longer one holds test cases or the like, and not an answer
_BUILT_IN_LOOPS = {None, "single_turn_agent", "tool_agent"}
_WRONG_ARGUMENTS = r"(\w*)\(\) (?:got an unexpected|got multiple|missing \d+ required|takes )"
_CALLERS = ("_call_with_kwargs", "watched")  # verl's wrapper of the function, and ours


def check_reward(trainer: Any, sets: list[DataSet]) -> None:
    reason = _why_not(trainer, sets)
    if reason:
        events.unchecked("reward", reason)
    else:
        RewardCheck(trainer).run(sets)


def _why_not(trainer: Any, sets: list[DataSet]) -> str | None:
    config = trainer.config
    if getattr(trainer, "use_rm", False) or option(config, "reward.reward_model.enable"):
        return "A reward model gives the scores, and a dry run loads no weights."
    sandbox = option(config, "reward.sandbox_fusion.url", "reward_model.sandbox_fusion.url")
    if sandbox and not _custom_function(config):
        return "A remote sandbox gives the scores, and a dry run does not call it."
    loops = {option(config, "actor_rollout_ref.rollout.agent.default_agent_loop")}
    examples = (source.example for data in sets for source in data.sources.values())
    loops.update(example.item.get("agent_name") for example in examples if example)
    if loops - _BUILT_IN_LOOPS:
        return "A custom agent loop may give the scores, and it needs a model to run."
    if getattr(trainer, "reward_fn", None) is None and not hasattr(config, "reward"):
        return "The trainer has no reward function where verl keeps it."
    return None


def _custom_function(config: Any) -> tuple[str, str] | None:
    """Returns the file and the name of the user's reward function."""
    section = option(config, "reward.custom_reward_function", "custom_reward_function")
    path = option(section, "path") or option(config, "worker.reward.reward_function")
    name = option(section, "name") or option(config, "worker.reward.reward_function_name")
    return (path, name) if path else None


class RewardCheck:
    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer
        self.custom = _custom_function(trainer.config)
        self.custom_name = self.custom and f"{Path(self.custom[0]).name}:{self.custom[1]}"
        self.scored: set[str | None] = set()
        self.is_broken = False
        self.is_complete = True

    def run(self, sets: list[DataSet]) -> None:
        # After a rollout with tools, the reward may read fields that only that rollout adds.
        has_tools = option(self.trainer.config, "actor_rollout_ref.rollout.multi_turn.enable")
        events.enter("reward", "Trying the reward", is_certain=not has_tools)
        try:
            training, validation = self._load()
        except Exception as error:
            events.crashed(error, during="The dry run loaded the reward.")
            return
        for data in sets:
            reward = training if data.name == "training" else validation
            self._check_truths(reward, data)
            self._check_sources(reward, data)
        if not sets:
            events.unchecked("reward", "There was no row to try it on.")
        elif self.scored and self.is_complete and not self.is_broken:
            sources = " of each data source" if len(self.scored) > 1 else ""
            events.passed("reward", f"It scored right, empty and junk answers to a row{sources}.")

    def _load(self) -> tuple[Reward, Reward]:
        first, second = (getattr(self.trainer, key, None) for key in ("reward_fn", "val_reward_fn"))
        training = Reward(self.trainer, first)
        has_own = second is not None and second is not first
        return training, Reward(self.trainer, second) if has_own else training

    def _check_truths(self, reward: Reward, data: DataSet) -> None:
        lacking = {name: item for name, item in data.sources.items() if item.without_truth}
        if not lacking:
            return
        count = sum(len(item.without_truth) for item in lacking.values())
        first = min(item.without_truth[0] for item in lacking.values())
        names = [name for name in lacking if name]
        where = f" They belong to {_listed(names)}." if names else ""
        severity: Literal["error", "warning"] = "error"
        effect = "The reward then fails, or scores every answer as wrong."
        if all(self._needs_no_truth(reward, data, item) for item in lacking.values()):
            severity, effect = "warning", "That is right only if your reward needs none."
        events.problem(
            "missing-ground-truth",
            "data",
            f"The ground truth is missing in {count:,} of {data.rows:,} {data.name} rows",
            f"They have no value in `{data.truth_column}`, first in row {first:,}, counting from 0."
            f"{where} {effect}",
            area="data",
            severity=severity,
        )
        for item in lacking.values():
            if severity == "error" and item.truth is None:
                item.example = None  # its crash would only say the same again
                self.is_complete = False

    def _needs_no_truth(self, reward: Reward, data: DataSet, source: Source) -> bool:
        if not self.custom or len(source.without_truth) < source.rows or source.example is None:
            return False
        try:
            reward.score(source.example, data.loader.collate_fn, 1, "42")
        except Exception:
            return False
        return True

    def _check_sources(self, reward: Reward, data: DataSet) -> None:
        unknown: list[str | None] = []
        sources = [(name, item) for name, item in data.sources.items() if item.example]
        for name, source in sources[:_MOST_SOURCES]:
            if self.is_broken:  # the other sources would mostly repeat the error
                break
            if not self._try_source(reward, data, name, source):
                unknown.append(name)
        if unknown:
            self._report_unknown(data, unknown)
        if len(sources) > _MOST_SOURCES:
            self.is_complete = False
            tried = f"the first {_MOST_SOURCES} of {len(sources):,} {data.name} data sources"
            events.unchecked("reward", f"It was tried on only {tried}.")

    def _try_source(self, reward: Reward, data: DataSet, name: str | None, source: Source) -> bool:
        """Returns False if the reward does not know the source."""
        assert source.example
        score = partial(reward.score, source.example, data.loader.collate_fn)
        copies = 1
        try:
            score(2, "")  # only a batch shows a wrong count
            if name in self.scored:
                return True
        except Exception as error:
            if isinstance(error, NotImplementedError) and name is not None:
                return False
            if self._has_wrong_arguments(error):
                self._report_arguments(error)
                return True
            copies = 2  # the trial below meets the error again, and reports it
        label = self.custom_name or reward.name
        if try_reward(label, name, _as_answer(source.truth), partial(score, copies)):
            self.scored.add(name)
        else:
            self.is_broken = True
        return True

    def _has_wrong_arguments(self, error: Exception) -> bool:
        if not self.custom or not isinstance(error, TypeError):
            return False
        called = re.search(_WRONG_ARGUMENTS, str(error))
        caller = traceback.extract_tb(error.__traceback__)[-1].name
        return bool(called) and (called[1] == self.custom[1] or caller.startswith(_CALLERS))

    def _report_arguments(self, error: Exception) -> None:
        self.is_broken = True
        if hasattr(self.trainer.config, "worker"):
            passed = "EasyR1 passes one argument, with the responses and their ground truths"
        else:
            passed = (
                "verl's usual managers pass `data_source`, `solution_str`, `ground_truth` and "
                "`extra_info`"
            )
        events.problem(
            "reward-arguments",
            "user-code",
            "The reward function does not take the arguments that the trainer passes",
            f"Calling `{self.custom_name}` gave `TypeError: {error}`. {passed}, and then the "
            "keyword arguments from the reward's options.",
        )

    def _report_unknown(self, data: DataSet, names: list[str | None]) -> None:
        self.is_complete = False
        rows = sum(data.sources[name].rows for name in names)
        sources = "source" if len(names) == 1 else "sources"
        share = f"{rows:,} of {data.rows:,}" if rows else "some"
        events.problem(
            "unknown-data-source",
            "data",
            f"The reward does not know the {data.name} data's {sources} {_listed(names)}",
            f"It raises NotImplementedError for {share} {data.name} rows. The run stops at the "
            "first of them, unless its reward manager hides the error and scores 0. Correct their "
            f"`{data.source_key}`, or use a reward function that knows it.",
        )


def _listed(names: Sequence[str | None]) -> str:
    shown = ", ".join(map(str, names[:_MOST_NAMES]))
    return f"{shown} and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else shown


def _as_answer(truth: Any) -> str | None:
    """Returns the ground truth as a model would write it, if it is an answer at all."""
    is_answer = isinstance(truth, (str, numbers.Real)) and len(str(truth)) <= _LONGEST_TRUTH
    return str(truth) if is_answer else None
