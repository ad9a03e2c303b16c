"""Gives the program a small random model of the right architecture in place of the real one."""

from __future__ import annotations

import copy
import importlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import events
from .guards import WEIGHT_ENDINGS
from .hooks import after_import, wrap

Function = Callable[..., Any]
Observer = Callable[[dict[str, Any]], object]

_LEAST_WIDTH = 32
_LEAST_LAYERS, _MOST_LAYERS = 2, 8
_MOST_PARAMETERS = 150_000_000
_LAYER_COUNTS = (
    *("num_hidden_layers", "num_layers", "n_layer", "n_layers", "depth"),
    *("num_decoder_layers", "encoder_layers", "decoder_layers"),
)
_HEAD_COUNTS = ("num_attention_heads", "num_heads", "n_head", "n_heads", "encoder_attention_heads")
_WIDTHS = ("embed_dim", "hidden_size", "d_model", "n_embd", "dim")
# With these, a tower's output has the language model's width.
_OUTPUT_WIDTHS = ("out_hidden_size", "output_dim", "text_hidden_size", "hidden_size")
_LIMITS = {
    **dict.fromkeys(("intermediate_size", "intermediate_size_mlp", "n_inner", "d_ff"), 64),
    **dict.fromkeys(("ffn_dim", "ffn_hidden_size", "encoder_ffn_dim", "decoder_ffn_dim"), 64),
    **dict.fromkeys(("moe_intermediate_size", "shared_expert_intermediate_size"), 32),
    **dict.fromkeys(("q_lora_rank", "kv_lora_rank", "hidden_size_per_layer_input"), 32),
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 4),
    **dict.fromkeys(("n_group", "topk_group", "first_k_dense_replace"), 1),
    "num_experts_per_tok": 2,
    "num_kv_shared_layers": 0,
}
_LAYER_INDEXES = ("fullatt_block_indexes", "deepstack_visual_indexes", "moe_layers")
_HUB_KEYS = (
    *("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder"),
    "token",
)
# from_pretrained takes these for itself, and passes the rest on to the config and the model.
_LOADING_KEYS = {
    *("_commit_hash", "_fast_init", "_from_auto", "_from_pipeline", "adapter_kwargs"),
    *("adapter_name", "allow_all_kernels", "attn_implementation", "code_revision", "config"),
    *("device_map", "device_mesh", "disable_mmap", "distributed_config", "dtype"),
    *("experts_implementation", "from_flax", "from_tf", "fusion_config", "generation_config"),
    *("gguf_file", "ignore_mismatched_sizes", "kernel_config", "kernels_mode", "key_mapping"),
    *("load_in_4bit", "load_in_8bit", "low_cpu_mem_usage", "max_memory", "mirror"),
    *("offload_buffers", "offload_folder", "offload_state_dict", "output_loading_info"),
    *("quantization_config", "resume_download", "state_dict", "torch_dtype", "tp_plan", "tp_size"),
    *("tqdm_class", "trust_remote_code", "use_auth_token", "use_flash_attention_2", "use_kernels"),
    *("use_safetensors", "variant", "weights_only", *_HUB_KEYS),
}

_is_building = False


def shrunken(config: Any) -> Any:
    """Returns a copy with few layers and experts and a small width.

    The architecture, the vocabulary, the heads and the context stay as they are.
    """
    small = copy.deepcopy(config)
    text = getattr(small, "llm_config", None) or getattr(small, "text_config", None) or small
    real_width = getattr(text, "hidden_size", None)
    for part in _parts(small):
        is_tower = part is not text and part is not small
        outputs = [name for name in _OUTPUT_WIDTHS if _values(part).get(name, 0) == real_width]
        own_width = _shrink(part, is_tower=is_tower)
        for name in outputs if is_tower and real_width else ():
            if name != own_width:
                setattr(part, name, _small_width(text, is_tower=False))
    return small


def _values(config: Any) -> dict[str, Any]:
    """Returns what the config stores, without its properties and their other names."""
    return config.__dict__


def _parts(config: Any) -> list[Any]:
    """Returns the config, and all that are nested in it."""
    nested = [value for value in _values(config).values() if hasattr(value, "to_diff_dict")]
    return [config, *(part for value in nested for part in _parts(value))]


def _numbers(config: Any, names: Any) -> dict[str, int]:
    return {name: _values(config)[name] for name in names if type(_values(config).get(name)) is int}


def _shrink(config: Any, *, is_tower: bool) -> str | None:
    """Shrinks one config in place, and returns the name that it has for its width."""
    for name, count in _numbers(config, _LAYER_COUNTS).items():
        _drop_layers(config, name, count)
    for name, value in _numbers(config, _LIMITS).items():
        setattr(config, name, min(value, _LIMITS[name]))
    widths, heads = _numbers(config, _WIDTHS), _numbers(config, _HEAD_COUNTS)
    if not widths or not heads:
        return None
    name, real = next(iter(widths.items()))
    width = _small_width(config, is_tower=is_tower)
    setattr(config, name, width)
    if _values(config).get("word_embed_proj_dim") == real:
        config.word_embed_proj_dim = width
    if width != real and not _values(config).get("head_dim"):
        _fit_rotations(config, width // next(iter(heads.values())))
    return name


def _drop_layers(config: Any, name: str, count: int) -> None:
    kinds: list[str] = list(getattr(config, "layer_types", None) or [])
    with_every_kind = max((kinds.index(kind) + 1 for kind in kinds), default=0)
    kept = min(count, _MOST_LAYERS, max(_LEAST_LAYERS, with_every_kind))
    for key, value in list(_values(config).items()):
        if key in _LAYER_INDEXES and value:
            setattr(config, key, [index for index in value if index < kept] or [kept - 1])
        elif "layer" in key and type(value) in (list, tuple) and len(value) == count:
            setattr(config, key, value[:kept])
    setattr(config, name, kept)


def _rotation(config: Any) -> dict[str, Any]:
    return _values(config).get("rope_parameters") or _values(config).get("rope_scaling") or {}


def _rotated(config: Any, head_width: int) -> int:
    """Returns how many of a head's dimensions the rotary embedding turns."""
    values = {**_values(config), **_rotation(config)}
    return int(head_width * (values.get("partial_rotary_factor") or values.get("rotary_pct") or 1))


def _small_width(config: Any, *, is_tower: bool) -> int:
    real = next(iter(_numbers(config, _WIDTHS).values()))
    heads = next(iter(_numbers(config, _HEAD_COUNTS).values()), 1)
    step = 4 if is_tower else 2  # images are rotated along two axes
    least_rotated = 2 * len(_rotation(config).get("mrope_section") or [1])
    least_rotated = max(least_rotated, _values(config).get("rotary_dim") or 0)
    for head_width in range(step, real // heads, step):
        rotated = _rotated(config, head_width)
        is_rotatable = _values(config).get("head_dim") or (
            rotated >= least_rotated and rotated % 2 == 0
        )
        if is_rotatable and heads * head_width >= _LEAST_WIDTH:
            return heads * head_width
    return real


def _fit_rotations(config: Any, head_width: int) -> None:
    rotation, pairs = _rotation(config), _rotated(config, head_width) // 2
    if rotation.get("mrope_section"):
        others = len(rotation["mrope_section"]) - 1
        rotation["mrope_section"] = [pairs - others, *[1] * others]
    for name in ("short_factor", "long_factor"):
        if name in rotation:
            rotation[name] = rotation[name][:pairs]


def use_shrunken_models(observer: Observer | None = None) -> None:
    """Makes transformers and PEFT build shrunken models with random weights.

    The observer gets the keywords of each call of from_pretrained, most of which are ignored.
    """

    def patch(module: Any) -> None:
        base = module.PreTrainedModel
        load, build = base.from_pretrained.__func__, base._from_config.__func__

        def from_pretrained(
            cls: Any, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any
        ) -> Any:
            if observer:
                observer(kwargs)
            return _from_pretrained(load, cls, pretrained_model_name_or_path, args, kwargs)

        def from_config(cls: Any, config: Any, **kwargs: Any) -> Any:
            if _is_building:  # a part of a model that is shrunken already
                return build(cls, config, **kwargs)
            return _build(cls, config, (), _without_loading_keys(kwargs))

        base.from_pretrained = classmethod(from_pretrained)
        base._from_config = classmethod(from_config)

    after_import("transformers.modeling_utils", patch)
    after_import("peft.peft_model", _skip_adapter_weights)


def _without_loading_keys(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if key not in _LOADING_KEYS}


def _from_pretrained(
    original: Function, cls: Any, name: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    hub = {key: kwargs[key] for key in _HUB_KEYS if kwargs.get(key) is not None}
    config, rest = kwargs.get("config"), _without_loading_keys(kwargs)
    folder = Path(str(name), hub.get("subfolder", ""))
    if (folder / "adapter_config.json").is_file() and not (folder / "config.json").exists():
        name = json.loads((folder / "adapter_config.json").read_bytes())["base_model_name_or_path"]
    if not hasattr(config, "to_diff_dict"):
        config, rest = cls.config_class.from_pretrained(
            config or name, return_unused_kwargs=True, **hub, **rest
        )
    if _lacks_weights(folder):
        original(cls, name, config=shrunken(config), **hub)  # raises the real error
    model = _build(cls, config, args, _without_loading_keys(rest))
    model.name_or_path = model.config.name_or_path = str(name)
    if name and model.can_generate():
        with suppress(OSError):  # the file is optional
            generation = importlib.import_module("transformers").GenerationConfig
            given = kwargs.get("generation_config")
            model.generation_config = given or generation.from_pretrained(name, **hub)
    model.eval()
    if kwargs.get("output_loading_info"):
        keys = ("missing_keys", "unexpected_keys", "mismatched_keys", "error_msgs")
        return model, {key: list[str]() for key in keys}
    return model


def _lacks_weights(folder: Path) -> bool:
    if "snapshots" in folder.parts:  # of the Hub's cache, into which a dry run fetches none
        return False
    endings = (*WEIGHT_ENDINGS, ".distcp", ".msgpack")
    return folder.is_dir() and not any(path.name.endswith(endings) for path in folder.iterdir())


def _build(cls: Any, config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    global _is_building
    torch = importlib.import_module("torch")
    config = copy.deepcopy(config)
    for part in _parts(config):
        _make_plain(part, torch.float32)
    was_building, _is_building = _is_building, True
    try:
        with torch.device("meta"):
            size = cls(shrunken(config), *args, **kwargs).num_parameters()
        if size > _MOST_PARAMETERS:
            events.give_up(f"The dry run cannot make a small copy of {cls.__name__}.")
        return cls(shrunken(config), *args, **kwargs)
    except Exception as error:
        with torch.device("meta"):
            cls(config, *args, **kwargs)  # if the real size fails too, that is the user's error
        events.machinery_failed(error)
    finally:
        _is_building = was_building


def _make_plain(config: Any, dtype: Any) -> None:
    """Takes out what needs a GPU. Half precision is slow on a CPU."""
    _values(config).pop("quantization_config", None)
    config._attn_implementation = None
    for name in {"dtype", "torch_dtype"} & set(_values(config)):
        setattr(config, name, dtype)


def _skip_adapter_weights(module: Any) -> None:
    """A stored adapter has the real model's width."""

    def load(*_args: Any, **_kwargs: Any) -> dict[str, Any]:
        return {}

    def assign(*_args: Any, **_kwargs: Any) -> Any:
        return SimpleNamespace(missing_keys=[], unexpected_keys=[])

    wrap(module, "load_peft_weights", load)
    wrap(module, "set_peft_model_state_dict", assign)
