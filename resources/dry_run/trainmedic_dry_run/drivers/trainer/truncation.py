"""Remembers how long the texts were that a script's own call of the tokenizer truncated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...hooks import after_import
from ..calls import Function, intercept

_IGNORED = ("truncation", "max_length", "padding", "return_tensors", "pad_to_multiple_of")

_full_lengths: dict[int, int] = {}  # by the hash of what was left
_limit: int | None = None


def install() -> None:
    after_import(
        "transformers.tokenization_utils_base",
        lambda module: intercept(module.PreTrainedTokenizerBase, "__call__", _tokenize),
    )


def limit() -> int | None:
    """Returns the length at which the script has the tokenizer truncate, if it does."""
    return _limit


def full_length(ids: Sequence[int]) -> int:
    return _full_lengths.get(hash(tuple(ids)), len(ids))


def _tokenize(original: Function, tokenizer: Any, *args: Any, **kwargs: Any) -> Any:
    global _limit
    result = original(tokenizer, *args, **kwargs)
    is_truncating = kwargs.get("truncation") not in (None, False, "do_not_truncate")
    has_limit = is_truncating and kwargs.get("max_length")
    if not has_limit or kwargs.get("return_overflowing_tokens") or "text_target" in kwargs:
        return result
    _limit = kwargs["max_length"]
    rows = _rows(result["input_ids"])
    if any(len(row) == _limit for row in rows):
        plain = {name: value for name, value in kwargs.items() if name not in _IGNORED}
        whole = _rows(original(tokenizer, *args, **{**plain, "verbose": False})["input_ids"])
        for at, row in enumerate(rows):
            if len(whole[at]) > len(row):
                _full_lengths[hash(tuple(row))] = len(whole[at])
    return result


def _rows(ids: Any) -> list[list[int]]:
    values: Any = ids.tolist() if hasattr(ids, "tolist") else ids
    return [values] if values and isinstance(values[0], int) else values
