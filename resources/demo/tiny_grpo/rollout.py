# pyright: reportUnknownMemberType=false, reportPrivateImportUsage=false
"""Defines the rollout worker: a Ray actor that samples responses, alone or as a tensor-parallel
shard.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor

from . import task
from .model import MLP_UNITS, Policy, pick_device, shard_weights
from .options import Options


class RolloutWorker:
    def __init__(self, options: Options, rank: int) -> None:
        torch.set_num_threads(1)
        self.options = options
        self.rank = rank
        self.device = pick_device(rank)
        self.group: Any = None
        self.shards = options.tensor_parallel_size
        self.shard = rank % self.shards
        self.mlp_units = len(torch.arange(MLP_UNITS).tensor_split(self.shards)[self.shard])
        policy = Policy(self.mlp_units, self._sum_shards if self.shards > 1 else None)
        # Sharding reorders sums. In single precision that would now and then flip a sample.
        self.policy = policy.to(self.device, torch.float64)

    def join(self, rendezvous_file: Path) -> str:
        """Meets the other workers, forms tensor-parallel groups, and describes this worker."""
        # gloo, because NCCL refuses two ranks on one GPU.
        store = dist.FileStore(str(rendezvous_file), self.options.workers)
        dist.init_process_group(
            "gloo", store=store, rank=self.rank, world_size=self.options.workers
        )
        self.group, _ = dist.new_subgroups(group_size=self.options.tensor_parallel_size)
        return f"{self.device}, {self.mlp_units} of {MLP_UNITS} MLP units"

    @torch.no_grad()
    def generate(
        self,
        weights: dict[str, NDArray[np.float32]],
        prompts: NDArray[np.int64],
        slots: list[int],
        step: int,
    ) -> NDArray[np.int64]:
        """Samples a group of responses to each prompt at the given places in the batch."""
        whole = {name: torch.tensor(array) for name, array in weights.items()}
        self.policy.load_state_dict(shard_weights(whole, self.shard, self.shards))
        tokens = torch.tensor(prompts[slots], device=self.device)
        tokens = tokens.repeat_interleave(self.options.group_size, dim=0)
        noise = torch.tensor(
            np.concatenate([self._noise(step, slot) for slot in slots]), device=self.device
        )
        context = self.policy.start(tokens)
        columns: list[Tensor] = []
        for place in range(prompts.shape[1] - len(task.SEPARATOR)):
            log_probs: Tensor = self.policy(tokens, context, 1)
            tokens = (log_probs + noise[:, place, None]).argmax(-1)
            columns.append(tokens)
        return torch.cat(columns, dim=1).cpu().numpy()

    def _noise(self, step: int, slot: int) -> NDArray[np.float64]:
        """Returns Gumbel noise, which turns argmax into sampling.

        It is the same on whichever worker.
        """
        rng = np.random.default_rng([self.options.seed, step, slot])
        return rng.gumbel(size=(self.options.group_size, task.MOST_DIGITS, len(task.DIGITS)))

    def _sum_shards(self, partial: Tensor) -> Tensor:
        total = partial.cpu()
        dist.all_reduce(total, group=self.group)
        return total.to(self.device)
