"""Reads a row through the real data set, and gives its prompt's tokens before any truncation."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from unittest.mock import patch

from .objects import option

_RAISED_LIMIT = 1 << 17


class TextForMessages(Exception):
    """Says that a chat template got a string, which many of them turn into an empty prompt."""


class Read(NamedTuple):
    item: dict[str, Any]  # what the collator gets
    tokens: list[int]


class PromptReader:
    def __init__(self, trainer: Any, dataset: Any) -> None:
        self.dataset, self.tokenizer = dataset, trainer.tokenizer
        self.processor = getattr(trainer, "processor", None)
        configured = option(trainer.config, "data.max_prompt_length")
        self.limit: int | None = getattr(dataset, "max_prompt_length", configured)
        self.keywords = dict(option(trainer.config, "data.apply_chat_template_kwargs") or {})
        if getattr(dataset, "tool_schemas", None):
            self.keywords["tools"] = dataset.tool_schemas
        self.gives_messages = False

    def read(self, index: int) -> Read:
        try:
            read = self._read(index)
            if self.gives_messages or len(read.tokens) != self.limit:
                return read
        except Exception:
            if not hasattr(self.dataset, "max_prompt_length"):
                raise
        # It may be too long. Any other error comes again under the higher limit.
        with patch.object(self.dataset, "max_prompt_length", _RAISED_LIMIT, create=True):
            return self._read(index)

    def needs_messages(self, index: int) -> bool:
        """Returns whether a row with a string for its prompt is taken for a list of messages."""
        owner = self.processor or self.tokenizer
        apply: Callable[..., Any] = owner.apply_chat_template

        def refuse_text(messages: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(messages, str):
                raise TextForMessages
            return apply(messages, *args, **kwargs)

        try:
            with patch.object(owner, "apply_chat_template", refuse_text):
                self.read(index)
        except Exception as error:
            return isinstance(error, (TextForMessages, TypeError, AttributeError))
        return False

    def overlong(self) -> Literal["truncated", "error", "kept"]:
        """Returns what the trainer does with a prompt that is too long, and was not filtered."""
        if self.gives_messages:
            # The agent loop tokenizes it, and ignores `data.truncation`. It pads to the limit, and
            # where it does not also truncate, the batch cannot be stacked.
            module = sys.modules.get("verl.experimental.agent_loop.agent_loop")
            if module is None:
                return "kept"
            return "truncated" if "left-truncat" in inspect.getsource(module) else "error"
        truncation = getattr(self.dataset, "truncation", None)
        if truncation is None:
            return "kept"
        return "error" if truncation == "error" else "truncated"

    def _read(self, index: int) -> Read:
        item = self.dataset[index]
        if "input_ids" in item:
            return Read(item, item["input_ids"][item["attention_mask"].bool()].tolist())
        self.gives_messages = True
        text = (self.processor or self.tokenizer).apply_chat_template(
            item["raw_prompt"],
            **{**self.keywords, "add_generation_prompt": True, "tokenize": False},
        )
        return Read(item, self.tokenizer.encode(text, add_special_tokens=False))
