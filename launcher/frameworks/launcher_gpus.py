"""Reads the GPUs that accelerate or deepspeed takes in place of CUDA_VISIBLE_DEVICES."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...triage.core.roles import Role
from ..host.small_files import exists
from ..options.config import Config, Unknown
from ..options.config_files import UnreadableConfig, read_config_file
from ..settings.launchers import FLAG_PREFIX, started

DEEPSPEEDS_HOSTS = Path("/job/hostfile")
_LOCAL_SLOTS = re.compile(r"localhost:([0-9]{1,4}(?:,[0-9]{1,4})*)")
_MOST_GPUS = 1024


class GpuChoice(NamedTuple):
    """Says which GPUs a part of the settings takes."""

    chooser: str  # that part, as the subject of a sentence
    devices: str  # as CUDA_VISIBLE_DEVICES names them
    option: str | None = None  # by which a fix can choose others
    template: str = "{}"  # of that option's value
    rivals: tuple[str, ...] = ()  # the options that such a fix has to remove


def accelerate_setting(config: Config, file: str | None, name: str) -> object:
    """Returns a value in accelerate's config file, which is the user's default one if None."""
    cache = Path(config.variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    default = Path(config.variable("HF_HOME") or cache, "accelerate/default_config.yaml")
    with suppress(UnreadableConfig):
        path = config.home_path(str(file or default))
        return read_config_file(config.settings.folder, str(path)).content.get(name)
    return None


def accelerate_choice(config: Config, prefix: str, file: str | None) -> GpuChoice | None:
    """Returns the choice of `gpu_ids`. The names of accelerate's flags start with `prefix`."""
    flag = f"{prefix}gpu_ids"
    if config.is_set(flag):
        chooser, ids = "accelerate's `--gpu_ids`", config.maybe(flag)
    elif file or not config.is_set(f"{prefix}cpu"):
        chooser = f"`gpu_ids` in {file or 'the default config of accelerate'}"
        ids = accelerate_setting(config, file, "gpu_ids")
    else:
        return None
    if not isinstance(ids, str | int) or ids == "all":
        return None
    return GpuChoice(chooser, str(ids), flag)


def deepspeed_choice(config: Config, present: int) -> GpuChoice | None:
    """Returns the choice of deepspeed's flags on a single machine with this many GPUs."""
    if _flag(config, "hostfile", "-H") or exists(DEEPSPEEDS_HOSTS):
        return None
    include, exclude = _flag(config, "include", "-i"), _flag(config, "exclude", "-e")
    number = config.maybe(Role.GPU_COUNT) or config.maybe(f"{FLAG_PREFIX}num_accelerators")
    slots: Sequence[int]
    if include:
        name, slots = "include", _slots(include) or range(present)
    elif exclude:
        name, slots = "exclude", [slot for slot in range(present) if slot not in _slots(exclude)]
    elif type(number) is int and number > 0:
        name, slots = "num_gpus", range(min(number, _MOST_GPUS))
    else:
        return None
    option = f"{FLAG_PREFIX}include"
    names = (config.name(Role.GPU_COUNT), f"{FLAG_PREFIX}exclude", f"{FLAG_PREFIX}num_accelerators")
    rivals = tuple(filter(config.is_set, names))
    choice = GpuChoice(f"deepspeed's `--{name}`", ",".join(map(str, slots)))
    if not rivals and not config.is_set(option):
        return choice  # a fix cannot edit a short flag
    return choice._replace(option=option, template="localhost:{}", rivals=rivals)


def _flag(config: Config, name: str, short: str) -> str | None:
    with suppress(Unknown):
        return config.text(FLAG_PREFIX + name)
    found = started(config.settings.command)
    words = found.words if found else ()
    return words[words.index(short) + 1] if short in words[:-1] else None


def _slots(hosts: str) -> list[int]:
    return sorted({int(slot) for slots in _LOCAL_SLOTS.findall(hosts) for slot in slots.split(",")})
