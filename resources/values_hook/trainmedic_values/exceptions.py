"""Reads an exception's chain and message without running any of its code."""

from __future__ import annotations

import builtins
import re
from binascii import crc32
from types import TracebackType
from typing import Any

from .objects import MISSING, class_attribute, class_name, class_of, is_a, stored

_MOST_CHAINED = 8
_CHECKED_CHARACTERS = 200
_SEARCHED_CHARACTERS = 20_000
_GROUP: Any = getattr(builtins, "BaseExceptionGroup", ())
_GPU_ERROR = re.compile(
    r"(?i)(?:cuda|hip|nccl|rccl|triton|cutlass)[\w :\[]{0,20}(?:error|fail|out of memory|timeout)"
    r"|cu(?:blas|dnn|sparse|solver|fft|rand)|device-side assert|illegal (?:memory|instruction)"
    r"|\[cuda\]|AcceleratorError|OutOfMemoryError|DistBackendError"
)


def _field(error: Any, name: str) -> Any:
    return vars(BaseException)[name].__get__(error)


def traceback_of(error: Any) -> TracebackType | None:
    return _field(error, "__traceback__")


def chain_of(error: Any) -> list[Any]:
    """Returns the exception, its causes and a group's members."""
    chain: list[Any] = [error]
    for current in chain:
        linked = [_field(current, "__cause__"), _field(current, "__context__")]
        members = stored(current, "exceptions") if is_a(current, _GROUP) else MISSING
        for other in [*linked, *(members[:_MOST_CHAINED] if class_of(members) is tuple else ())]:
            is_new = other is not None and all(other is not known for known in chain)
            if is_new and len(chain) < _MOST_CHAINED**2:
                chain.append(other)
    return chain


def worth_recording(chain: list[Any]) -> list[Any]:
    """Returns the outermost exception and the first causes, with the very first at the front."""
    raised = [error for error in chain if is_a(error, Exception) and traceback_of(error)]
    return [*raised[:1], *raised[1:][1 - _MOST_CHAINED :]][::-1]


def is_gpu_error(error: Any) -> bool:
    texts = [text for text in _field(error, "args")[:4] if class_of(text) is str]
    texts.append(class_name(class_of(error)))
    return any(_GPU_ERROR.search(text[:_SEARCHED_CHARACTERS]) for text in texts)


def message_check(error: Any) -> tuple[int, int]:
    """Returns how many letters and digits its message starts with, and their checksum.

    That tells it from other exceptions of the same line, without storing the message.
    """
    arguments, printer = _field(error, "args"), class_attribute(class_of(error), "__str__")
    is_printed_as_is = printer is BaseException.__str__ or printer is KeyError.__str__
    if not is_printed_as_is or len(arguments) != 1:
        return 0, 0
    text = arguments[0]
    if class_of(text) is int and abs(text) < 1 << 64:
        text = str(text)
    if class_of(text) is not str:
        return 0, 0
    # What follows another character may be escaped, or be on another line.
    plain = re.split(r"[^ -~]", text[:_CHECKED_CHARACTERS])[0]
    letters = re.sub(r"[^A-Za-z0-9]", "", plain)
    return len(letters), crc32(letters.encode())
