"""Calls the trainer's reward manager on a row and an answer, and sees what the manager hides."""

from __future__ import annotations

import asyncio
import copy
import importlib
import inspect
import numbers
import reprlib
import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from ...rewards import WrongResult
from .inline_ray import Actor
from .prompts import Read

_FUNCTION_ATTRIBUTES = ("compute_score", "reward_fn", "score_fn")


class InPlaceExecutor(Executor):
    """Stands in for the 64 processes that the `prime` manager starts for each batch."""

    def __init__(self, *_args: Any, **_kwargs: Any) -> None:
        self._processes: dict[int, Any] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Reward:
    def __init__(self, trainer: Any, manager: Any) -> None:
        """Without a manager, it loads one as the reward workers of verl 0.7 and later do."""
        self.tokenizer = trainer.tokenizer
        self.loop = asyncio.new_event_loop()
        if manager is None:
            manager = self.loop.run_until_complete(_load_manager(trainer))
        self.manager: Any = manager.instance if isinstance(manager, Actor) else manager
        self.results: list[Any] = []
        self.errors: list[Exception] = []
        self.name = type(self.manager).__name__
        self._watch_function()
        module = sys.modules.get(type(self.manager).__module__)
        self.has_processes = hasattr(module, "ProcessPoolExecutor")
        if self.has_processes:
            vars(module)["ProcessPoolExecutor"] = InPlaceExecutor

    def score(self, row: Read, collate: Callable[..., Any], copies: int, answer: str) -> float:
        """Scores a batch with that many copies of the row. It may raise WrongResult."""
        batch = self._batch(row, collate, copies, answer)
        self.results.clear()
        self.errors.clear()
        try:
            score = self._call_manager(batch)
        except Exception as error:
            if self.errors or not self.results or all(map(_is_number, self.results)):
                raise
            self._check_results(copies)
            raise WrongResult(
                f"It returned {reprlib.repr(self.results[-1])}, on which the reward manager fails "
                f"with `{type(error).__name__}: {error}`."
            ) from error
        if self.errors:
            error = self.errors[0]
            raise error  # the manager caught it, and would score every answer as 0
        self._check_results(copies)
        if not _is_number(score):
            raise WrongResult(f"Its score is {reprlib.repr(score)}, and must be a number.")
        result: Any = self.results[0] if self.results else None
        if self.has_processes and hasattr(result, "get") and float(score) != result.get("score"):
            raise WrongResult("It returned a dict, for which this reward manager scores 0.")
        return float(score)

    def _check_results(self, copies: int) -> None:
        for result in self.results:
            if result is None or isinstance(result, str):
                raise WrongResult(f"It returned {reprlib.repr(result)} in place of a score.")
        is_batched = copies > 1 and list(map(type, self.results)) == [list]
        if is_batched and (count := len(self.results[0])) != copies:
            raise WrongResult(f"It returned a list of {count} for a batch of {copies} responses.")

    def _call_manager(self, batch: Any) -> Any:
        manager = self.manager
        if hasattr(manager, "run_single"):
            return self.loop.run_until_complete(manager.run_single(batch[:1]))["reward_score"]
        result = getattr(manager, "compute_reward", manager)(batch)
        if hasattr(result, "get"):
            result = result["reward_tensor"]
        tensor = result if hasattr(result, "sum") else result[0]  # its metrics follow
        return tensor[0].sum()

    def _watch_function(self) -> None:
        names = (name for name in _FUNCTION_ATTRIBUTES if callable(getattr(self.manager, name, 0)))
        name = next(names, None)
        if name is None:
            return
        function = getattr(self.manager, name)
        self.name = getattr(function, "__name__", self.name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                self.errors.append(error)
                raise
            self.results.append(result)
            return result

        async def watched_async(*args: Any, **kwargs: Any) -> Any:
            try:
                result = await function(*args, **kwargs)
            except Exception as error:
                self.errors.append(error)
                raise
            self.results.append(result)
            return result

        is_async = inspect.iscoroutinefunction(function)
        setattr(self.manager, name, watched_async if is_async else watched)

    def _batch(self, row: Read, collate: Callable[..., Any], copies: int, answer: str) -> Any:
        """Returns what the trainer has after its rollout."""
        torch, numpy = importlib.import_module("torch"), importlib.import_module("numpy")
        tokens = self.tokenizer.encode(answer, add_special_tokens=False)
        responses = torch.tensor([[*tokens, self.tokenizer.eos_token_id or 0]] * copies)
        prompts = torch.tensor([row.tokens] * copies, dtype=torch.long)
        both = torch.cat([prompts, responses], dim=1)
        fields = collate([copy.deepcopy(row.item) for _ in range(copies)])
        fields.update(
            prompts=prompts,
            responses=responses,
            response_mask=torch.ones_like(responses),
            input_ids=both,
            attention_mask=torch.ones_like(both),
            position_ids=torch.arange(both.shape[1]).expand_as(both),
            uid=numpy.array(["dry-run"] * copies, dtype=object),
        )
        if hasattr(self.manager, "run_single"):
            fields["__num_turns__"] = numpy.array([2] * copies)
        return importlib.import_module("verl.protocol").DataProto.from_single_dict(fields)


async def _load_manager(trainer: Any) -> Any:
    """Runs in the loop, since the manager keeps the loop that it was made in."""
    load = importlib.import_module("verl.trainer.ppo.reward").load_reward_manager
    return load(
        trainer.config, trainer.tokenizer, reward_router_address=None, reward_model_tokenizer=None
    )


def _is_number(value: Any) -> bool:
    shape = getattr(value, "shape", None)  # of NumPy's and torch's scalars
    return isinstance(value, numbers.Real) or (shape is not None and tuple(shape) in ((), (1,)))
