"""Runs a program that is built on Hugging Face's Trainer, up to its first step.

The plan's facts may have `processes`, the real run's number of them; `limit_option` and `limit`,
for the length of a row; and `entry`, the function behind a command such as `trl`.
"""

from __future__ import annotations

from ... import models
from ...plan import Plan
from .. import torch_program
from . import (
    arguments,
    commands,
    llamafactory,
    loading,
    sampled_datasets,
    swift,
    training,
    trl,
    truncation,
)


def prepare(plan: Plan) -> None:
    torch_program.install(plan)
    models.use_shrunken_models(loading.observe)
    for part in (loading, sampled_datasets, truncation):
        part.install()
    for part in (arguments, commands, training, trl, swift, llamafactory):
        part.install(plan)
