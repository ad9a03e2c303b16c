"""Describes the options that rllm repeats in a section of its own, and copies over verl's."""

from collections.abc import Mapping
from typing import Any

_MIRRORED = (
    "actor_rollout_ref.rollout.n",
    "algorithm.adv_estimator",
    "data.max_prompt_length",
    "data.max_response_length",
    "data.train_batch_size",
    "trainer.experiment_name",
    "trainer.logger",
    "trainer.project_name",
    "trainer.save_freq",
    "trainer.test_freq",
    "trainer.total_epochs",
)
# rllm's name for each of them.
MIRRORS = {name: f"rllm.{name.removeprefix('actor_rollout_ref.')}" for name in _MIRRORED}


def with_mirrored_defaults(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the defaults, with each of verl's options following rllm's where there is one."""
    followed = {name: own for name, own in MIRRORS.items() if defaults.get(own) is not None}
    return {**defaults, **{name: f"${{{own}}}" for name, own in followed.items()}}
