"""Runs Ray's tasks and actors in this process, so that no cluster starts."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Callable, Generator
from types import SimpleNamespace
from typing import Any, cast

from ... import events
from ...hooks import after_import

_NODE_ID = "1" * 56
_PLENTY = 1024  # the static checks hold the GPUs that a run asks for against those that there are


class Result:
    """Stands in for an ObjectRef."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __await__(self) -> Generator[Any, None, Any]:
        if inspect.iscoroutine(self.value):
            self.value = yield from self.value.__await__()
        return self.value


class Remote:
    """Stands in for a remote function, an actor's class or an actor's method."""

    def __init__(self, target: Callable[..., Any]) -> None:
        self.target = self.__ray_actor_class__ = target

    def options(self, **_options: Any) -> Remote:
        return self

    def remote(self, *args: Any, **kwargs: Any) -> Actor | Result:
        value = self.target(*map(_get, args), **{key: _get(item) for key, item in kwargs.items()})
        return Actor(value) if inspect.isclass(self.target) else Result(value)


class Actor:
    """Stands in for an actor's handle."""

    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def __getattr__(self, name: str) -> Remote:
        return Remote(getattr(self.instance, name))


def install() -> None:
    after_import("ray", _replace_api)
    after_import("transfer_queue", _skip_transfer_queue)


def _replace_api(ray: Any) -> None:
    ray.init, ray.remote, ray.get, ray.put = _init, _remote, _get_all, Result
    ray.get_runtime_context = lambda: SimpleNamespace(get_node_id=lambda: _NODE_ID)
    ray.available_resources = ray.cluster_resources = lambda: {"GPU": _PLENTY**2, "CPU": _PLENTY**2}
    ray._private.state.available_resources_per_node = _resources
    ray._private.auto_init_hook.auto_init_ray = _needs_a_cluster
    ray.exceptions.RaySystemError.__init__ = _needs_a_cluster  # "Ray has not been started yet"


def _skip_transfer_queue(module: Any) -> None:
    """Its storage is made of actors that open sockets, and only a training step uses it."""
    module.init = module.close = _do_nothing


def _do_nothing(*_args: Any, **_kwargs: Any) -> None:
    pass


def _needs_a_cluster(*_args: Any, **_kwargs: Any) -> None:
    events.give_up("The program needs a Ray cluster here, which a dry run never starts.")


def _resources() -> dict[str, dict[str, int]]:
    return {str(node): {"GPU": _PLENTY, "CPU": _PLENTY} for node in range(_PLENTY)}


def _init(*_args: Any, runtime_env: Any = None, **_kwargs: Any) -> None:
    set_variables(runtime_env and runtime_env.get("env_vars"))


def set_variables(variables: Any) -> None:
    """Adds those of a runtime environment. It changes none, since the guards set some."""
    for name in variables or ():
        os.environ.setdefault(name, str(variables[name]))


def _remote(*targets: Any, **_options: Any) -> Any:
    return Remote(*targets) if targets else Remote


def _get(value: Any) -> Any:
    if not isinstance(value, Result):
        return value
    if inspect.iscoroutine(value.value):
        value.value = asyncio.run(value.value)
    return value.value


def _get_all(results: Any, **_options: Any) -> Any:
    if isinstance(results, list):
        return [_get(item) for item in cast("list[Any]", results)]
    return _get(results)
