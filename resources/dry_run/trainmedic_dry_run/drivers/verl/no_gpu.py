"""Lets one process on the CPU play rank 0 of any number of GPUs."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from typing import Any

from ...hooks import after_import, wrap

Function = Callable[..., Any]

_GPU_BYTES = 80 << 30
_FACTORIES = ("tensor", "zeros", "ones", "empty", "full", "arange", "empty_like", "zeros_like")
_PADDING_FUNCTIONS = ("index_first_axis", "pad_input", "rearrange", "unpad_input")


class _CurrentDevice(str):
    """Is the CPU where it is used as a device, and 0 where it is written after `cuda:`."""

    def __format__(self, _specification: str) -> str:
        return "0"


def play_rank_zero(world_size: int, gpus_per_node: int) -> None:
    os.environ.update(
        dict.fromkeys(("RANK", "LOCAL_RANK", "RAY_LOCAL_RANK", "MASTER_PORT"), "0"),
        WORLD_SIZE=str(world_size),
        LOCAL_WORLD_SIZE=str(gpus_per_node),
        RAY_LOCAL_WORLD_SIZE=str(gpus_per_node),
        MASTER_ADDR="127.0.0.1",
    )
    for name in [name for name in os.environ if name.startswith("RAY_EXPERIMENTAL_NOSET_")]:
        del os.environ[name]  # with it, a worker asks Ray for its GPU
    torch = importlib.import_module("torch")
    _keep_on_the_cpu(torch)
    _answer_for_cuda(torch)
    # No step is taken, and random values for a real vocabulary take seconds.
    torch.Tensor.normal_ = torch.Tensor.uniform_ = _zeroed
    wrap(torch.distributed, "init_process_group", partial(_join_fake_group, world_size))
    after_import("torch.distributed.fsdp._init_utils", _allow_cpu_broadcasts)
    _replace_in_verl("get_device_name", _answer("cuda"))
    _replace_in_verl("get_nccl_backend", _answer("nccl"))
    _replace_in_verl("set_numa_affinity", _answer(None))
    _stand_in_for_padding()


def _answer(value: Any) -> Function:
    """Makes a new function each time, since torch's compiler refuses one under two names."""

    def answer(*_args: Any, **_kwargs: Any) -> Any:
        return value

    return answer


def _on_cpu(value: Any) -> Any:
    name = str(value) if type(value).__name__ in {"str", "device"} else ""
    return "cpu" if name.partition(":")[0] == "cuda" else value


def _call_on_cpu(original: Function, *args: Any, **kwargs: Any) -> Any:
    return original(*map(_on_cpu, args), **{key: _on_cpu(item) for key, item in kwargs.items()})


def _itself(value: Any, *_args: Any, **_kwargs: Any) -> Any:
    return value


def _zeroed(tensor: Any, *_args: Any, **_kwargs: Any) -> Any:
    return tensor.zero_()


def _keep_on_the_cpu(torch: Any) -> None:
    for name in _FACTORIES:
        wrap(torch, name, _call_on_cpu)
    module = torch.nn.Module
    for owner, name in ((torch.Tensor, "to"), (module, "to"), (module, "to_empty")):
        wrap(owner, name, _call_on_cpu)
    torch.Tensor.cuda = module.cuda = torch.Tensor.pin_memory = _itself
    wrap(torch.distributed.device_mesh.DeviceMesh, "__init__", _call_on_cpu)


def _answer_for_cuda(torch: Any) -> None:
    answers: dict[str, Any] = {
        **dict.fromkeys(("set_device", "synchronize", "empty_cache", "set_rng_state")),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
        **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
        "reset_peak_memory_stats": None,
        "current_device": _CurrentDevice("cpu"),
        "get_device_name": "NVIDIA H100",
        "get_device_capability": (9, 0),
        "get_rng_state": torch.get_rng_state(),
        "mem_get_info": (_GPU_BYTES, _GPU_BYTES),
    }
    for name, value in answers.items():
        setattr(torch.cuda, name, _answer(value))
    torch.cuda.memory._set_allocator_settings = _answer(None)
    _replace_in_verl("get_torch_device", _answer(torch.cuda))


def _join_fake_group(size: int, original: Function, /, *_args: Any, **_kwargs: Any) -> None:
    """Its collectives do nothing, so that eight GPUs cost no more than one."""
    store = importlib.import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    original("fake", rank=0, world_size=size, store=store)


def _allow_cpu_broadcasts(module: Any) -> None:
    module._check_module_states_for_sync_module_states = _answer(None)


def _replace_in_verl(name: str, value: Any) -> None:
    """Also reaches the modules that have imported the name already."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("verl.") and name in vars(module):
            setattr(module, name, value)


def _stand_in_for_padding() -> None:
    """The actor imports these for its steps. The static checks report a missing flash-attn."""
    if "flash_attn" in sys.modules or importlib.util.find_spec("flash_attn"):
        return
    for name in ("flash_attn", "flash_attn.bert_padding"):
        sys.modules[name] = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(sys.modules["flash_attn.bert_padding"]).update(dict.fromkeys(_PADDING_FUNCTIONS))
