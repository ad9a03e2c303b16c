"""Runs a program of no known framework, which may still build a Trainer or an RLlib algorithm."""

from __future__ import annotations

from ..hooks import after_import
from ..plan import Plan
from . import rllib, trainer
from .trainer import certainty


def prepare(plan: Plan) -> None:
    # From here on, it may fail only because it is one process without a GPU.
    after_import("torch", lambda _: certainty.doubt())
    trainer.prepare(plan)
    after_import("ray.rllib", lambda _: rllib.prepare(plan))
