"""Lists the options that verl passes on to an engine or a model, and that its configs leave out."""

from collections.abc import Collection

from ...options.fields import Field, FieldType

_VLLM = "actor_rollout_ref.rollout.engine_kwargs.vllm"
_SGLANG = "actor_rollout_ref.rollout.engine_kwargs.sglang"
_MEGATRON = "actor_rollout_ref.actor.megatron.override_transformer_config"
_ATTENTION = "actor_rollout_ref.model.override_config.attn_implementation"

PASSED_ON: dict[str, tuple[FieldType, str]] = {
    _ATTENTION: ("text", "The trainer's attention code, such as sdpa."),
    f"{_VLLM}.disable_custom_all_reduce": ("bool", "Lets NCCL do vLLM's all-reduce."),
    f"{_VLLM}.enable_auto_tool_choice": ("bool", "Lets the model call tools."),
    f"{_VLLM}.tool_call_parser": ("text", "The parser of the model's tool calls, such as hermes."),
    f"{_SGLANG}.attention_backend": ("text", "SGLang's attention kernels, such as triton."),
    f"{_MEGATRON}.gradient_accumulation_fusion": ("bool", "It is faster, and needs Apex."),
}


def passed_on_fields(
    sections: Collection[str] | None = None, words_in_code: Collection[str] = ()
) -> dict[str, Field]:
    """Returns those that a version with these sections and this code takes, or else all."""

    def is_taken(name: str) -> bool:
        section, _, last = name.rpartition(".")
        # Before 0.6.1 the attention code is fixed, although the section exists.
        is_read = name != _ATTENTION or last in words_in_code
        return sections is None or (section in sections and is_read)

    return {
        name: Field(name, name, "", kind, about)
        for name, (kind, about) in PASSED_ON.items()
        if is_taken(name)
    }
