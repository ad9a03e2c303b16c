"""Tells a command for a fork of verl 0.1, such as TinyZero or Search-R1, by its options.

That matters only where the installed version cannot be asked, as for a pasted log.
"""

from dataclasses import replace
from functools import lru_cache

from ...options.schema import Schema
from ..base import Command

# The last parts of the names that such forks lack, and the sections that they lack.
_LATER_OPTIONS = {
    "ppo_micro_batch_size_per_gpu",
    "log_prob_micro_batch_size_per_gpu",
    "attn_implementation",
    "dataloader_num_workers",
    "enable_chunked_prefill",
    "filter_overlong_prompts",
    "lora_rank",
    "loss_agg_mode",
    "max_actor_ckpt_to_keep",
    "max_model_len",
    "model_engine",
    "nccl_timeout",
    "resume_from_path",
    "resume_mode",
    "reward_manager",
    "truncation",
    "trust_remote_code",
    "use_kl_in_reward",
}
_LATER_SECTIONS = {
    "reward",
    "custom_reward_function",
    "ray_init",
    "engine_kwargs",
    "val_kwargs",
    "override_transformer_config",
}


def is_later_option(name: str) -> bool:
    *sections, last = name.split(".")
    return last in _LATER_OPTIONS or not _LATER_SECTIONS.isdisjoint(sections)


@lru_cache(maxsize=64)
def is_early_command(command: Command) -> bool:
    """Returns whether it sets a micro-batch size over all GPUs, and no option that came later."""
    # An option that is added with a `+` says nothing about what the version has.
    names = [word.partition("=")[0] for word in command if "=" in word and word[0] != "+"]
    has_overall_size = any(name.endswith("_micro_batch_size") for name in names)
    return has_overall_size and not any(map(is_later_option, names))


@lru_cache(maxsize=4)
def early_schema(assumed: Schema) -> Schema:
    """Returns the assumed options without those that came later."""
    return replace(
        assumed,
        fields={name: item for name, item in assumed.fields.items() if not is_later_option(name)},
        defaults={
            name: value for name, value in assumed.defaults.items() if not is_later_option(name)
        },
    )
