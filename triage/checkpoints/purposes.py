"""Describes what a file is for, judged by what it holds."""

import re
from typing import Literal

from .contents import Contents

Purpose = Literal[
    "weights", "optimizer", "rng-state", "scheduler", "data-loader", "arguments", "arrays", "other"
]
Need = Literal["inference", "resuming", "neither", "unknown"]

NEEDS: dict[Purpose, Need] = {
    "weights": "inference",
    "optimizer": "resuming",
    "rng-state": "resuming",
    "scheduler": "resuming",
    "data-loader": "resuming",
    "arguments": "neither",
    "arrays": "unknown",
    "other": "unknown",
}

_TELLING_KEYS: dict[Purpose, set[str]] = {
    "optimizer": {"param_groups", "optimizer", "optimizer_state_dict", "optimizer_states"},
    "rng-state": {"rng", "rng_state", "random_state", "torch_manual_seed", "random_rng_state"},
    "scheduler": {"last_epoch", "lr_scheduler", "_growth_tracker"},
    "data-loader": {"_snapshot", "_num_yielded", "_sampler_iter_yielded", "_index_sampler_state"},
}
_BOOKKEEPING = re.compile(r"optim|rng|random|seed|sched|scaler|^_|^state\.|^param_groups\.")
_OPTIMIZER_TENSOR = re.compile(r"\.(?:exp_avg|exp_avg_sq|momentum_buffer)$")
_SETTINGS_CLASS = re.compile(r"(?:Arguments|Args|Config|Namespace)$")


def purpose_of(contents: Contents) -> Purpose:
    names = [tensor.name for tensor in contents.tensors]
    if "cpu" in contents.keys and {"python", "numpy", "cuda"} & contents.keys:
        return "rng-state"
    if not names and _SETTINGS_CLASS.search(contents.root_class):
        return "arguments"
    for purpose, keys in _TELLING_KEYS.items():
        if keys & contents.keys:
            # A complete training state has weights beside its bookkeeping.
            tops = (name.partition(".")[0].lower() + "." for name in names)
            return purpose if all(map(_BOOKKEEPING.search, tops)) else "weights"
    if not names:
        return "other"
    if 2 * sum(map(bool, map(_OPTIMIZER_TENSOR.search, names))) >= len(names):
        return "optimizer"
    is_torch = contents.format == "safetensors" or any("torch" in n for n in contents.imports)
    return "weights" if is_torch else "arrays"
