"""Removes and restores a batch's padding, in plain torch."""

import torch
from einops import rearrange

__all__ = ["index_first_axis", "pad_input", "rearrange", "unpad_input"]


def index_first_axis(values, indices):
    return values[indices]


def unpad_input(hidden_states, attention_mask):
    indices = attention_mask.flatten().nonzero().flatten()
    lengths = attention_mask.sum(dim=-1, dtype=torch.int32)
    starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0, dtype=torch.int32)])
    return hidden_states.flatten(0, 1)[indices], indices, starts, int(lengths.max()), lengths


def pad_input(hidden_states, indices, batch, seqlen):
    padded = hidden_states.new_zeros(batch * seqlen, *hidden_states.shape[1:])
    padded[indices] = hidden_states
    return padded.unflatten(0, (batch, seqlen))
