"""Adapts any script that reads its options with HfArgumentParser."""

from dataclasses import replace

from ..settings import Settings
from .base import Dump
from .hf_trainer.launched import LaunchedTrainer
from .hf_trainer.script_text import script_text


class Transformers(LaunchedTrainer):
    id = "transformers"
    title = "Trainer script"
    position = 36
    start = ("python3", "train.py")

    def new_settings(self, preset: str | None = None) -> Settings:
        """A fresh form's script may not exist yet, so nothing else says what kind it is."""
        return replace(super().new_settings(preset), framework=self.id)

    def claims(self, settings: Settings) -> bool:
        return script_text(self.source(settings)).has_parser

    def has_printed(self, dump: Dump) -> bool:
        return {"per_device_train_batch_size", "lr_scheduler_type"} <= dump.values.keys()


FRAMEWORK = Transformers()
