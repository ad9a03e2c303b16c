# pyright: reportUnknownMemberType=false
"""Saves and restores the global random generators of Python, NumPy and torch as one value."""

import random
from typing import Any

import numpy as np
import torch


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def capture(rng_format: str, device: torch.device) -> dict[str, Any]:
    numpy_state: Any = np.random.get_state()
    if rng_format == "tensor":
        algorithm, keys, *rest = numpy_state
        numpy_state = (algorithm, torch.tensor(keys.tolist()), *rest)
    state = {"python": random.getstate(), "numpy": numpy_state, "cpu": torch.get_rng_state()}
    if device.type == "cuda":
        state["cuda"] = torch.cuda.get_rng_state(device)
    return state


def restore(state: dict[str, Any], device: torch.device) -> None:
    random.setstate(state["python"])
    algorithm, keys, *rest = state["numpy"]
    np.random.set_state((algorithm, np.array(keys.tolist(), dtype=np.uint32), *rest))
    torch.set_rng_state(state["cpu"])
    if device.type == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"], device)
