"""Runs the sampled rows through the trainer's own loader and collator, and checks the batches."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ... import events
from ...plan import Plan
from ...sampling import MOST_ROWS
from . import arguments, truncation
from .measuring import (
    IGNORED_LABEL,
    Measured,
    Name,
    decoded,
    in_time,
    is_stream,
    processor_of,
    reported,
    validation_set,
)
from .sampled_datasets import is_table, sampled, sampled_positions

_POSITION_TABLES = ("wpe", "embed_positions", "position_embeddings")
_LENGTH_STEP = 64


def check(plan: Plan, trainer: Any) -> bool:
    """Returns whether the model can take the batches."""
    training, validation = trainer.train_dataset, validation_set(trainer)
    args = trainer.args
    batch = args.per_device_train_batch_size * arguments.processes()
    if args.dataloader_drop_last and not has_enough_rows(training, batch):
        return False
    args.dataloader_drop_last = False
    is_usable = _Pass(plan, trainer, "training", training).run()
    if validation is not None and (is_stream(validation) or len(validation)):
        is_usable &= _Pass(plan, trainer, "validation", validation).run()
    return is_usable


def has_enough_rows(dataset: Any, needed: int) -> bool:
    """Reports a data set from which a loader that drops the last batch makes none."""
    if not hasattr(dataset, "__len__") or not 0 < len(dataset) < needed:
        return True
    explanation = (
        f"There are {len(dataset):,} training rows, and one batch of all processes takes "
        f"{needed:,}. An incomplete batch is dropped, so nothing is trained. Add rows, or lower "
        "the batch size."
    )
    events.problem("too-few-rows", "batch-size", "The data does not fill one batch", explanation)
    return False


def sample_of(dataset: Any) -> Any:
    """Returns a data set of the same sort with fewer rows, where that is possible."""
    return sampled(dataset) if is_table(dataset) else dataset


def _loader_of(trainer: Any, name: Name, dataset: Any) -> Any:
    if name == "validation":
        return trainer.get_eval_dataloader(dataset)
    real, trainer.train_dataset = trainer.train_dataset, dataset
    loader = trainer.get_train_dataloader()
    trainer.train_dataset = real
    return loader


class _Pass:
    def __init__(self, plan: Plan, trainer: Any, name: Name, dataset: Any) -> None:
        self.trainer = trainer
        limit = truncation.limit() or plan.facts.get("limit")
        option = plan.facts.get("limit_option") if limit == plan.facts.get("limit") else None
        overlong = "truncated" if truncation.limit() else "kept"
        self.measured = Measured(name, dataset, option, limit, overlong)
        self.highest_id = self.widest = self.labelled = 0
        self.has_labels = False

    def run(self) -> bool:
        measured = self.measured
        for batch in in_time(self._batches()):
            self._add(batch)
        if hasattr(measured.dataset, "__len__"):
            measured.read = min(measured.read, len(measured.dataset))
        measured.kept = measured.read
        if not reported(measured.name):
            measured.report()
        return all([self._has_trained_tokens(), self._fits_embeddings(), self._fits_positions()])

    def _batches(self) -> Iterator[Any]:
        name, dataset, args = self.measured.name, self.measured.dataset, self.trainer.args
        has_length = hasattr(dataset, "__len__")
        if has_length and not len(dataset):
            return
        is_training = name == "training"
        size = args.per_device_train_batch_size if is_training else args.per_device_eval_batch_size
        rows = len(sampled_positions(dataset)) if has_length else MOST_ROWS
        for batch in islice(_loader_of(self.trainer, name, sample_of(dataset)), -(-rows // size)):
            self.measured.read = min(rows, self.measured.read + size)
            yield batch

    def _add(self, batch: Any) -> None:
        if not hasattr(batch, "get"):
            return
        ids = batch.get("input_ids")
        if getattr(ids, "ndim", 0) != 2 or not ids.numel():
            return
        mask, labels = batch.get("attention_mask"), batch.get("labels")
        is_masked = getattr(mask, "shape", None) == ids.shape
        for at in range(len(ids)):
            row = (ids[at][mask[at].bool()] if is_masked else ids[at]).tolist()
            self.measured.lengths.append(truncation.full_length(row))
            if self.measured.prompt is None:
                self.measured.prompt = decoded(processor_of(self.trainer), row)
        self.highest_id = max(self.highest_id, int(ids.max()))
        if "position_ids" not in batch:  # with those, several rows may be joined into one
            self.widest = max(self.widest, ids.shape[1])
        if getattr(labels, "ndim", 0) == 2:
            self.has_labels = True
            self.labelled += int((labels != IGNORED_LABEL).sum())

    def _has_trained_tokens(self) -> bool:
        measured = reported(self.measured.name) or self.measured  # it has the full lengths
        if self.labelled or not self.has_labels:
            return True
        longest, option = max(measured.lengths, default=0), measured.limit_option
        title = f"No {measured.name} row has a token to learn from"
        explanation = f"All labels of the {measured.read:,} rows that were read are masked."
        if option and measured.limit and longest >= measured.limit:
            explanation += f" `{option}` is {measured.limit}, which truncates the responses."
            enough = max(2 * measured.limit, -(-longest // _LENGTH_STEP) * _LENGTH_STEP)
            effect = "Longer rows are then trained on, which takes more GPU memory."
            changes = {option: str(enough)}
            events.problem(
                "no-labels", "sequence-length", title, explanation, changes=changes, effect=effect
            )
        else:
            explanation += " Check how the response is found, such as its marker in the template."
            events.problem("no-labels", "data", title, explanation)
        return False

    def _fits_embeddings(self) -> bool:
        model = self.trainer.model
        is_pretrained = hasattr(model, "get_input_embeddings") and self.highest_id
        size = is_pretrained and getattr(model.get_input_embeddings(), "num_embeddings", None)
        is_multimodal = hasattr(getattr(model, "config", None), "vision_config")
        if not size or self.highest_id < size or is_multimodal:  # those replace some tokens
            return True
        explanation = (
            f"The data has the token {self.highest_id}, and the model has {size} embeddings. After "
            "adding tokens, call `model.resize_token_embeddings(len(tokenizer))`. Otherwise, see "
            "that the tokenizer is this model's."
        )
        events.problem("unknown-token", "data", "A token has no embedding", explanation)
        return False

    def _fits_positions(self) -> bool:
        """Only a model with a table of positions has a hard limit."""
        table = importlib.import_module("torch").nn.Embedding
        model = self.trainer.model
        has_table = any(
            name.endswith(_POSITION_TABLES) and isinstance(module, table) and "vis" not in name
            for name, module in model.named_modules()
        )
        most = getattr(getattr(model, "config", None), "max_position_embeddings", None)
        if not has_table or not most or self.widest <= most:
            return True
        option = self.measured.limit_option
        events.problem(
            "beyond-positions",
            "sequence-length",
            "A row is longer than the model's context",
            f"A batch has {self.widest:,} tokens per row, and the model has {most:,} positions.",
            changes={option: str(most)} if option else None,
            effect="Longer rows are then truncated.",
        )
        return False
