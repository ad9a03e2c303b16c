"""Tells a library's frames from the user's own."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_CHECKOUTS = (
    "verl|swift|llamafactory|llmtuner|openrlhf|megatron|agentlightning|trl|vllm|sglang|deepspeed"
    "|transformers|accelerate|torch|ray|peft|mbridge|unsloth|flash_attn|triton|liger_kernel|apex"
    "|transformer_engine|tensordict|gymnasium|huggingface_hub|modelscope|transformers_modules"
)
_INSTALLED = re.compile(r"(?:site|dist)-packages/(\w+)")
_CHECKOUT = re.compile(rf".*(?:^|/)({_CHECKOUTS})/")
_PYTHON = re.compile(r"/lib/python\d|/Lib/|^<(?!string|stdin|ipython).*>$|\.pyx$|\.pxi$")


class Frame(NamedTuple):
    path: str  # with forward slashes
    line: int
    function: str
    source: str = ""  # its line of code, where the traceback shows that


def library_of(frame: Frame) -> str | None:
    """The package that a frame is in: `python` for the standard library, None for the user's."""
    if found := _INSTALLED.search(frame.path):
        return found[1]
    if _PYTHON.search(frame.path):
        return "python"
    found = _CHECKOUT.match(frame.path)
    return found[1] if found else None


def users_frame(frames: Sequence[Frame]) -> Frame | None:
    """The innermost."""
    return next((frame for frame in reversed(frames) if not library_of(frame)), None)


def place(frame: Frame) -> str:
    return f"`{frame.path}:{frame.line}`" + (f" in `{frame.function}`" if frame.function else "")
