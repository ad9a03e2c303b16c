"""Reads a model's shape, from its config on this disk or else from its name."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ...triage.core.data_files import Table, read_data_file
from ..host.small_files import read_small
from ..options.config import Config

_BILLIONS = re.compile(r"(?<![A-Za-z\d.])(\d{1,3}(?:\.\d)?)[bB](?![A-Za-z\d])")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_USUAL_VOCABULARY = 150_000
# GPT-2 and its kin name their sizes otherwise.
_GPT_KEYS = {
    "n_embd": "hidden_size",
    "n_inner": "intermediate_size",
    "n_layer": "num_hidden_layers",
    "n_head": "num_attention_heads",
    "n_positions": "max_position_embeddings",
}
# These count their positions from 2.
_OFFSET_POSITIONS = {"roberta", "xlm-roberta", "camembert", "longformer", "mpnet"}


@dataclass(frozen=True)
class Model:
    parameters: float
    hidden: int
    layers: int
    heads: int
    key_value_heads: int
    vocabulary: int
    context: int | None = None
    model_type: str | None = None
    source: Path | None = None  # its config; None where all this is guessed from the name


def is_hub_id(text: str, config: Config) -> bool:
    return bool(_HUB_ID.fullmatch(text)) and not os.path.lexists(
        config.path(text.partition("/")[0])
    )


def model_on_disk(config: Config, name: str) -> Model | None:
    for file in _config_files(config, name):
        with suppress(
            ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RecursionError
        ):
            return replace(_from_config(json.loads(read_small(file))), source=file)
    return None


def model_by_name(name: str) -> Model | None:
    lowered = name.lower().rstrip("/").rpartition("/")[2]
    for known, shape in _shapes().items():
        if known in lowered:
            return _from_config(msgspec.structs.asdict(shape))
    if not (named := _BILLIONS.search(lowered)) or not (parameters := float(named[1]) * 1e9):
        return None
    # About 12 x layers x hidden^2 parameters, in models that are some 120 times as wide as deep.
    hidden = round((parameters * 10) ** (1 / 3))
    return Model(parameters, hidden, max(1, hidden // 120), 32, 8, _USUAL_VOCABULARY)


class _Shape(Table, frozen=True):
    """Describes a table of resources/models.toml, in the words of a model's own config."""

    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    vocab_size: int
    tie_word_embeddings: bool


@cache
def _shapes() -> dict[str, _Shape]:
    return read_data_file("models.toml", dict[str, _Shape])


def _config_files(config: Config, name: str) -> list[Path]:
    files = [config.home_path(name) / "config.json"]
    if _HUB_ID.fullmatch(name):
        caches = Path(config.variable("XDG_CACHE_HOME") or Path.home() / ".cache")
        home = Path(config.variable("HF_HOME") or caches / "huggingface")
        repository = Path(
            config.variable("HF_HUB_CACHE") or home / "hub", f"models--{name.replace('/', '--')}"
        )
        files.append(
            repository / "snapshots" / read_small(repository / "refs/main").strip() / "config.json"
        )
        scope = Path(config.variable("MODELSCOPE_CACHE") or caches / "modelscope/hub")
        files.append(scope / "models" / name / "config.json")
    return files


def _from_config(stored: dict[str, Any]) -> Model:
    text: dict[str, Any] = stored | (stored.get("text_config") or stored.get("llm_config") or {})
    is_gpt = "n_embd" in text
    if is_gpt:
        text = {"tie_word_embeddings": text.get("model_type") in {"gpt2", "gpt_bigcode"}} | text
        text |= {usual: text[key] for key, usual in _GPT_KEYS.items() if key in text}
    hidden, layers, heads = (
        int(text[key]) for key in ("hidden_size", "num_hidden_layers", "num_attention_heads")
    )
    groups = int(text.get("num_key_value_heads") or heads)
    width = int(text.get("head_dim") or hidden // heads)
    experts = (
        text.get("num_experts") or text.get("num_local_experts") or text.get("n_routed_experts")
    )
    inner = int(text.get("intermediate_size") or 4 * hidden)
    if experts:
        inner = int(experts) * int(text.get("moe_intermediate_size") or inner)
    vocabulary = int(text.get("vocab_size") or _USUAL_VOCABULARY)
    matrices = 2 if is_gpt else 3  # newer models add a gate to each layer's MLP
    layer = 2 * hidden * width * (heads + groups) + matrices * hidden * inner
    parameters = layers * layer + vocabulary * hidden * (
        1 if text.get("tie_word_embeddings") else 2
    )
    if min(hidden, layers, heads, groups) < 1:
        raise ValueError(text)
    scaling: dict[str, Any] = text.get("rope_scaling") or {}
    is_stretched = "yarn" in (scaling.get("type"), scaling.get("rope_type"))
    context = None if is_stretched else text.get("max_position_embeddings")
    if context and text.get("model_type") in _OFFSET_POSITIONS:
        context -= 2
    return Model(
        parameters,
        hidden,
        layers,
        heads,
        groups,
        vocabulary,
        context and int(context),
        stored.get("model_type"),
    )
