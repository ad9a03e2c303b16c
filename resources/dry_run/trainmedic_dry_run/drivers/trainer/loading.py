"""Keeps the program's models on the CPU, and notes what the real ones would need."""

from __future__ import annotations

import importlib.util
import re
import sys
from typing import Any

from ... import events
from ...hooks import after_import
from ..calls import Function, intercept
from . import certainty, packages

_LAYER_NUMBER = re.compile(r"(?<!\w)\d")


def install() -> None:
    after_import("transformers.modeling_utils", _keep_on_the_cpu)
    after_import("peft.tuners.tuners_utils", _watch_adapters)
    sys.addaudithook(_refuse_unsloth)


def observe(keywords: dict[str, Any]) -> None:
    """Takes the keywords with which the program loads a model."""
    configured = getattr(keywords.get("config"), "_attn_implementation", None)
    if (keywords.get("attn_implementation") or configured) == "flash_attention_2":
        packages.require("flash_attention_2", "flash_attn", "kernels")
    is_bitsandbytes = type(keywords.get("quantization_config")).__name__ == "BitsAndBytesConfig"
    if is_bitsandbytes or keywords.get("load_in_4bit") or keywords.get("load_in_8bit"):
        packages.require("quantization_config", "bitsandbytes")
    certainty.doubt()


def _keep_on_the_cpu(module: Any) -> None:
    def move(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
        device = args[0] if args else kwargs.get("device")
        is_gpu = isinstance(device, int) or str(device).startswith("cuda")
        return model if is_gpu else original(model, *args, **kwargs)

    def stay(_original: Function, model: Any, *_args: Any, **_kwargs: Any) -> Any:
        return model

    intercept(module.PreTrainedModel, "to", move)
    intercept(module.PreTrainedModel, "cuda", stay)


def _watch_adapters(module: Any) -> None:
    """The shrunken model has the real one's modules, but few of its layers."""

    def inject(original: Function, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            with certainty.step("options", "Adding the adapter"):
                return original(tuner, *args, **kwargs)
        except (ValueError, IndexError):
            if any(map(_names_layers, tuner.peft_config.values())):
                events.give_up("The adapter names layers that the shrunken model may not have.")
            raise

    intercept(module.BaseTuner, "inject_adapter", inject)


def _names_layers(config: Any) -> bool:
    chosen = (getattr(config, name, None) for name in ("layers_to_transform", "layer_replication"))
    return any(chosen) or bool(_LAYER_NUMBER.search(str(getattr(config, "target_modules", ""))))


def _refuse_unsloth(event: str, details: tuple[Any, ...]) -> None:
    if event == "import" and details[0] == "unsloth" and importlib.util.find_spec("unsloth"):
        events.give_up("The program imports Unsloth here, which works only with a GPU.")
