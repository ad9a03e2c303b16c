"""Describes a tensor-parallel group that is the one rank there is."""

from types import SimpleNamespace

import torch.distributed


def get_tensor_model_parallel_world_size():
    return 1


def get_tensor_model_parallel_rank():
    return 0


def get_tensor_model_parallel_group():
    return SimpleNamespace(device_group=torch.distributed.group.WORLD)
