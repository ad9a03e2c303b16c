"""Stops a worker where it would start its inference engine, which needs a GPU.

The framework checks the rollout's options before that point.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, NoReturn

from ...hooks import after_import

_SGLANG_ROLLOUT = "verl.workers.rollout.sglang_rollout"


class EngineReached(BaseException):
    """Is no Exception, so that the framework does not catch it."""


def stop(*_args: Any, **_kwargs: Any) -> NoReturn:
    raise EngineReached


def stop_at_engines() -> None:
    for name in ("vllm", "verl.third_party.vllm"):
        after_import(name, _stop_at_vllm)
    after_import("verl.workers.rollout.vllm_rollout", _stop_at_server)
    after_import("verl.workers.rollout.base", _stop_at_registered)
    sys.modules[_SGLANG_ROLLOUT] = ModuleType(_SGLANG_ROLLOUT)
    vars(sys.modules[_SGLANG_ROLLOUT]).update(__getattr__=_stop_at_sglang)


def _stop_at_vllm(module: Any) -> None:
    if hasattr(module, "LLM"):
        module.LLM.__init__ = stop


def _stop_at_sglang(name: str) -> NoReturn:
    """Its import is slow, and its rollout starts the engine at once."""
    raise EngineReached if name.endswith("Rollout") else AttributeError(name)


def _stop_at_server(module: Any) -> None:
    if hasattr(module, "vLLMAsyncRollout"):
        module.vLLMAsyncRollout.__init__ = stop


def _stop_at_registered(module: Any) -> None:
    """Since 0.6, verl looks the rollout's class up by the engine's name."""
    registry: dict[Any, str] = getattr(module, "_ROLLOUT_REGISTRY", {})
    registry.update(dict.fromkeys(registry, f"{__name__}.{stop.__name__}"))
