"""Tells a library's frames from the user's own."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..core.framework_facts import framework_facts

_LIBRARIES = (
    "llmtuner|vllm|deepspeed|accelerate|torch|ray|peft|mbridge|unsloth|flash_attn|triton|apex"
    "|liger_kernel|transformer_engine|tensordict|gymnasium|huggingface_hub|modelscope"
    "|transformers_modules|torchvision|torchtune|torchtitan|torchdata|axolotl|unsloth_zoo|timm"
    "|diffusers|bitsandbytes|xformers|flashinfer|pytorch_lightning|numpy|pandas|pyarrow|omegaconf"
    "|wandb|mmengine|colossalai"
)
# Code that a library wrote, and that the user can neither edit nor keep.
_GENERATED = re.compile(
    r"(?:^|/)(?:(unsloth)_compiled_cache/|(torch)inductor_[^/]*/|\.(triton)/|\.cache/(vllm|torch)"
    r"|__(autograph)_generated_file)"
)
_HOME = re.compile(r"^/home/[^/]+")  # its owner may be named as a library is: /home/ray
_INSTALLED = re.compile(r"(?:site|dist)-packages/(\w+)")
_PYTHON = re.compile(r"/lib(?:64)?/python\d|/Lib/|^<(?!string|stdin|ipython).*>|\.pyx$|\.pxi$")


class Frame(NamedTuple):
    path: str  # with forward slashes
    line: int
    function: str
    source: str = ""  # its line of code, where the traceback shows that


@cache
def _checkout() -> re.Pattern[str]:
    packages = [facts.package for facts in framework_facts().values() if facts.package]
    return re.compile(rf".*(?:^|/)({'|'.join([*packages, _LIBRARIES])})/")


def library_of(frame: Frame) -> str | None:
    """Returns the package that a frame is in: `python` for the standard library, None for the
    user's.
    """
    if found := _INSTALLED.search(frame.path):
        return found[1]
    if found := _GENERATED.search(frame.path):
        return next(filter(None, found.groups()))
    is_dataclass = frame.path == "<string>" and frame.function == "__init__"
    if is_dataclass or _PYTHON.search(frame.path):
        return "python"
    found = _checkout().match(_HOME.sub("", frame.path))
    return found[1] if found else None


def users_frame(frames: Sequence[Frame]) -> Frame | None:
    """Returns the innermost frame of the user's own code."""
    return next((frame for frame in reversed(frames) if not library_of(frame)), None)


def place(frame: Frame) -> str:
    return f"`{frame.path}:{frame.line}`" + (f" in `{frame.function}`" if frame.function else "")
