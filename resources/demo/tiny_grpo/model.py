"""Defines a one-block causal transformer whose MLP can be split into tensor-parallel shards."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from . import task

WIDTH = 32
HEADS = 4
MLP_UNITS = 64
PROMPT_POSITIONS = task.MOST_DIGITS + 1
PADDING_TOKEN = task.VOCABULARY.index(task.PADDING)


def pick_device(index: int) -> torch.device:
    """Deals actors out over the visible GPUs, sharing them where there are too few."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", index % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def pad_prompts(prompts: list[str]) -> Tensor:
    """Returns tokens, padded on the left so that every response starts in the same column."""
    width = int(torch.max(torch.tensor([len(prompt) for prompt in prompts])))
    return torch.tensor([task.encode(prompt.rjust(width, task.PADDING)) for prompt in prompts])


@dataclass
class Context:
    """Holds what attention keeps of the tokens read so far: the KV cache."""

    keys: Tensor
    values: Tensor
    is_padding: Tensor
    next_position: int


class Policy(nn.Module):
    def __init__(
        self, mlp_units: int = MLP_UNITS, sum_shards: Callable[[Tensor], Tensor] | None = None
    ) -> None:
        super().__init__()
        self.sum_shards = sum_shards
        self.token_embedding = nn.Embedding(len(task.VOCABULARY), WIDTH)
        self.position_embedding = nn.Embedding(PROMPT_POSITIONS + task.MOST_DIGITS, WIDTH)
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.attention_in = nn.Linear(WIDTH, 3 * WIDTH)
        self.attention_out = nn.Linear(WIDTH, WIDTH)
        self.mlp_norm = nn.LayerNorm(WIDTH)
        self.mlp_up = nn.Linear(WIDTH, mlp_units)
        # No bias, which the sum over shards would count once for each.
        self.mlp_down = nn.Linear(mlp_units, WIDTH, bias=False)
        self.head_norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, len(task.DIGITS), bias=False)
        # An almost uniform first policy tries every digit.
        nn.init.normal_(self.head.weight, std=0.01)

    def start(self, prompts: Tensor) -> Context:
        """Returns an empty context. Positions count back from "=", so padding changes no result."""
        rows, width = prompts.shape
        nothing = self.head.weight.new_empty(rows, HEADS, 0, WIDTH // HEADS)
        return Context(nothing, nothing, prompts[:, :0].bool(), PROMPT_POSITIONS - width)

    def forward(self, tokens: Tensor, context: Context, last: int) -> Tensor:
        """Reads tokens into the context; gives next-digit log-probabilities after the last few."""
        first = context.next_position
        context.next_position += tokens.shape[1]
        hidden = self.token_embedding(tokens)
        hidden = hidden + self.position_embedding.weight[first : context.next_position]
        context.is_padding = torch.cat([context.is_padding, tokens == PADDING_TOKEN], dim=1)
        hidden = hidden[:, -last:] + self._attend(self.attention_norm(hidden), context, last)
        mixed = self.mlp_down(self.mlp_up(self.mlp_norm(hidden)).relu())
        hidden = hidden + (self.sum_shards(mixed) if self.sum_shards else mixed)
        return self.head(self.head_norm(hidden)).log_softmax(-1)

    def score(self, prompts: Tensor, responses: Tensor) -> Tensor:
        """Returns log-probabilities of every digit at every place of the responses."""
        tokens = torch.cat([prompts, responses[:, :-1]], dim=1)
        return self(tokens, self.start(prompts), responses.shape[1])

    def _attend(self, hidden: Tensor, context: Context, last: int) -> Tensor:
        projected: Tensor = self.attention_in(hidden).unflatten(-1, (3, HEADS, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        context.keys = torch.cat([context.keys, keys], dim=2)
        context.values = torch.cat([context.values, values], dim=2)
        columns = torch.arange(context.keys.shape[2], device=hidden.device)
        unseen = (columns > columns[-last:, None]) | context.is_padding[:, None, None, :]
        scores = queries[:, :, -last:] @ context.keys.mT * (WIDTH // HEADS) ** -0.5
        attended = scores.masked_fill(unseen, -torch.inf).softmax(-1) @ context.values
        return self.attention_out(attended.transpose(1, 2).flatten(2))


def shard_weights(weights: dict[str, Tensor], shard: int, shards: int) -> dict[str, Tensor]:
    """Keeps one shard's share of the MLP's units, and everything else whole."""
    unit_axes = {"mlp_up.weight": 0, "mlp_up.bias": 0, "mlp_down.weight": 1}
    return weights | {
        name: weights[name].tensor_split(shards, axis)[shard] for name, axis in unit_axes.items()
    }
