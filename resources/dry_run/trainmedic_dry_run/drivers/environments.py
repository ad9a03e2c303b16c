"""Steps a Gymnasium or multi-agent environment, and holds what it returns against its spaces."""

from __future__ import annotations

import importlib
import math
import time
import warnings
from collections.abc import Mapping
from typing import Any

from .. import events
from .calls import forwarded

_MOST_STEPS = 500
_MOST_SECONDS = 5
_RESET = ("observation", "info")
_STEP = ("observation", "reward", "terminated", "truncated", "info")


class _Unusable(Exception):
    """Holds an id, an area, a title and an explanation."""


def try_environment(env: Any) -> bool:
    """Takes random actions, reports what it sees, and returns whether the results are usable."""
    trial = _Trial(env)
    try:
        trial.run()
    except _Unusable as unusable:
        id, area, title, explanation = unusable.args
        events.problem(id, "user-code", title, explanation, area=area)
        return False
    ended = f"{trial.episodes} of its episodes ended"
    events.passed("data", f"The environment took {trial.steps} random steps, and {ended}.")
    if trial.rewards:
        span = f"from {min(trial.rewards):g} to {max(trial.rewards):g}"
        events.passed("reward", f"Its rewards were finite numbers, {span}.")
    return True


class _Trial:
    def __init__(self, env: Any) -> None:
        self.env = env
        base = importlib.import_module("ray.rllib.env.multi_agent_env").MultiAgentEnv
        self.is_multi_agent = isinstance(getattr(env, "unwrapped", env), base)
        self.steps = self.episodes = 0
        self.rewards: list[float] = []
        self.has_warned = False

    def run(self) -> None:
        deadline = time.monotonic() + _MOST_SECONDS
        observations = self._reset()
        while self.steps < _MOST_STEPS and (not self.steps or time.monotonic() < deadline):
            observations, has_ended = self._step(observations)
            self.steps += 1
            if has_ended:
                self.episodes += 1
                observations = self._reset()

    def _reset(self) -> dict[Any, Any]:
        result = forwarded(self.env.reset)(seed=self.episodes, options=None)
        return self._observed(_unpacked(result, "reset", _RESET)[0], "reset")

    def _step(self, observations: dict[Any, Any]) -> tuple[dict[Any, Any], bool]:
        actions = {
            agent: _random_action(self._space("action", agent), observation)
            for agent, observation in observations.items()
        }
        result = forwarded(self.env.step)(actions if self.is_multi_agent else actions[None])
        seen, reward, *ends, _ = _unpacked(result, "step", _STEP)
        self.rewards += map(_finite, self._by_agent(reward).values())
        observations, ends = self._observed(seen, "step"), list(map(self._by_agent, ends))
        everyone = "__all__" if self.is_multi_agent else None
        for agent in list(observations):
            if any(end.get(agent) for end in ends):
                del observations[agent]
        return observations, any(end.get(everyone) for end in ends)

    def _by_agent(self, value: Any) -> dict[Any, Any]:
        if not self.is_multi_agent:
            return {None: value}
        if not hasattr(value, "items"):
            explanation = f"It returned `{value!r:.200}`, and RLlib needs a value for each agent."
            raise _Unusable("env-result", "data", "The environment returns no dict", explanation)
        return dict(value)

    def _space(self, name: str, agent: Any) -> Any:
        if self.is_multi_agent:
            space = getattr(self.env.unwrapped, f"get_{name}_space")(agent)
        else:
            space = getattr(self.env, f"{name}_space", None)
        if not isinstance(space, importlib.import_module("gymnasium").Space):
            explanation = f"`{name}_space` is `{space!r:.200}`, and must be a Gymnasium space."
            raise _Unusable("env-space", "data", f"The {name} space is invalid", explanation)
        return space

    def _observed(self, value: Any, method: str) -> dict[Any, Any]:
        observations = self._by_agent(value)
        for agent, observation in observations.items():
            space = self._space("observation", agent)
            is_usable = _is_usable(space, observation)
            if is_usable and (self.has_warned or _is_inside(space, observation)):
                continue
            seen = f"`{method}` returned `{observation!r:.200}`, and the space is `{space!s:.200}`."
            if not is_usable:
                title = "An observation does not fit its space"
                explanation = f"{seen} It needs that space's shape, and finite numbers."
                raise _Unusable("env-observation", "data", title, explanation)
            self.has_warned = True
            title = "An observation is outside its space's bounds"
            explanation = f"{seen} Whatever scales or checks observations relies on those bounds."
            events.problem("env-bounds", "user-code", title, explanation, severity="warning")
        return observations


def _unpacked(result: Any, method: str, names: tuple[str, ...]) -> list[Any]:
    if type(result) not in (tuple, list) or len(result) != len(names):
        title = f"The environment's {method} returns the wrong values"
        explanation = f"It returned `{result!r:.200}`, and RLlib needs `({', '.join(names)})`."
        raise _Unusable("env-result", "data", title, explanation)
    return list(result)


def _random_action(space: Any, observation: Any) -> Any:
    is_masked = isinstance(observation, Mapping) and "action_mask" in observation
    if is_masked and type(space).__name__ == "Discrete":
        numpy = importlib.import_module("numpy")
        return space.sample(mask=numpy.asarray(observation["action_mask"], dtype="int8"))
    return space.sample()


def _finite(reward: Any) -> float:
    try:
        is_finite = math.isfinite(reward)
    except TypeError:
        is_finite = False
    if not is_finite:
        title = "The reward is not a finite number"
        raise _Unusable("env-reward", "reward", title, f"`step` returned `{reward!r:.200}`.")
    return float(reward)


def _batched(space: Any, observation: Any) -> Any:
    """Returns it in the space's own types, as a vector environment hands it on."""
    utils = importlib.import_module("gymnasium.vector.utils")
    batch = utils.concatenate(space, [observation], utils.create_empty_array(space, 1))
    return next(iter(utils.iterate(utils.batch_space(space, 1), batch)))


def _is_usable(space: Any, observation: Any) -> bool:
    if _is_inside(space, observation):
        return True
    try:
        flat = importlib.import_module("gymnasium").spaces.flatten(
            space, _batched(space, observation)
        )
    except (TypeError, ValueError, LookupError):
        return False
    return bool(importlib.import_module("numpy").isfinite(flat).all())


def _is_inside(space: Any, observation: Any) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return space.contains(observation) or space.contains(_batched(space, observation))
        except (TypeError, ValueError, LookupError):
            return False
