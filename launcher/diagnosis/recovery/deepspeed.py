"""Turns the command that DeepSpeed's launcher prints back into the one that started it."""

import base64
import re

import msgspec

from ...frameworks.base import Command
from ...settings.leading_flags import leading_flags
from .sightings import LAUNCHER_OPTIONS

INNER_LAUNCHER = "deepspeed.launcher.launch"

_KEPT_SWITCHES = ("--no_python", "--no_local_rank", "--bind_cores_to_rank", "--module")
_SWITCHES = (*_KEPT_SWITCHES, "--enable_elastic_training", "--quiet")
# The launcher passes these on with their defaults too.
_DEFAULTS = {
    "--master_addr": "127.0.0.1",
    "--master_port": "29500",
    "--enable_each_rank_log": "None",
    "--bind_core_list": None,
}
_LOCAL_RANK = re.compile(r"--local_rank=\d+")


def from_inner_launcher(words: Command) -> Command:
    """Takes the words of `cmd = …`."""
    leading = leading_flags(words, words.index(INNER_LAUNCHER) + 1, _SWITCHES)
    flags = list(_gpu_flags(leading.last("--world_info") or ""))
    for name, default in _DEFAULTS.items():
        if (value := leading.last(name)) not in {None, default}:
            flags += [name, str(value)]
    given = {flag.name for flag in leading.flags}
    if "--enable_elastic_training" in given and LAUNCHER_OPTIONS not in flags:
        flags.append(LAUNCHER_OPTIONS)
    flags += [name for name in _KEPT_SWITCHES if name in given]
    return ("deepspeed", *flags, *words[leading.end :])


def _gpu_flags(world_info: str) -> Command:
    try:
        hosts = msgspec.json.decode(base64.urlsafe_b64decode(world_info), type=dict[str, list[int]])
    except ValueError:
        return (LAUNCHER_OPTIONS,)
    gpus = hosts.get("localhost", [])
    if len(hosts) == 1 and gpus and gpus == list(range(len(gpus))):
        return ("--num_gpus", str(len(gpus)))
    included = "@".join(f"{host}:{','.join(map(str, slots))}" for host, slots in hosts.items())
    # Other hosts come from a file that the log does not name.
    return ("--include", included, *([] if list(hosts) == ["localhost"] else [LAUNCHER_OPTIONS]))


def from_rank(words: Command) -> Command:
    """Takes the command of the rank that failed, which shows none of the launcher's options."""
    rest = [word for word in words[1:] if not _LOCAL_RANK.fullmatch(word)]
    rest = rest[1:] if rest[:1] == ["-u"] else rest
    program = ("--module", *rest[1:]) if rest[:1] == ["-m"] else rest
    return ("deepspeed", LAUNCHER_OPTIONS, *program)
