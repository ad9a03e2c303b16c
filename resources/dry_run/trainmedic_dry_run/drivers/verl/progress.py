"""Tells from the calls that the entry point makes which area an error of it belongs to."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ... import events
from ...events import Area
from ...hooks import after_import, wrap

_TEXTS: dict[Area, str] = {
    "options": "Validating the options",
    "model": "Loading the tokenizer",
    "data": "Loading the data",
    "reward": "Importing the reward",
}
# A module, a function or a method in it, and the area of its work
_CALLS: list[tuple[str, str, Area]] = [
    ("hydra._internal.hydra", "Hydra.compose_config", "options"),
    ("verl.trainer.config", "PPOConfig.deep_post_init", "options"),
    ("verl.utils.tokenizer", "hf_tokenizer", "model"),
    ("verl.utils.tokenizer", "get_tokenizer", "model"),
    ("verl.utils.dataset.rl_dataset", "RLHFDataset.__init__", "data"),
    ("verl.utils.dataset", "RLHFDataset.__init__", "data"),  # EasyR1's
    ("verl.trainer.ppo.reward", "get_custom_reward_fn", "reward"),
    ("verl.workers.reward.function", "AutoRewardManager.__init__", "reward"),
    ("verl.workers.reward.function", "FunctionRewardManager.__init__", "reward"),
]

_is_installed = True


def install() -> None:
    for module, name, area in _CALLS:
        after_import(module, partial(_watch, name, area))
    after_import("omegaconf", _watch_command_line)


def uninstall() -> None:
    """Leaves the areas to the driver. The workers make some of these calls again."""
    global _is_installed
    _is_installed = False


def _watch(name: str, area: Area, module: Any) -> None:
    class_name, _, function = name.rpartition(".")
    owner = getattr(module, class_name, None) if class_name else module
    if owner is not None and function in vars(owner):
        wrap(owner, function, partial(_call, area))


def _watch_command_line(omegaconf: Any) -> None:
    wrap(omegaconf.OmegaConf, "from_cli", partial(_call, "options"))


def _call(area: Area, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _enter(area)
    result = original(*args, **kwargs)
    _enter("options")
    return result


def _enter(area: Area) -> None:
    if _is_installed:
        events.enter(area, _TEXTS[area])
