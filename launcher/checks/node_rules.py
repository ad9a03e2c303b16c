"""Checks that a run on several nodes names a place where the other nodes can join it."""

import re
from collections.abc import Iterator

from ...triage.core.findings import Finding, Fix
from ...triage.core.roles import Role
from ..frameworks.launcher_gpus import DEEPSPEEDS_HOSTS
from ..host.small_files import exists
from ..options.config import Config
from ..options.rules import Rules, finding, manual_fix, set_option
from ..options.usual_roles import trainer_option
from ..settings.launchers import FLAG_PREFIX
from .interpreter import is_direct

RULES = Rules()

_LOOPBACK = re.compile(r"(?:localhost|127(?:\.\d+){3}|\[?::1\]?)(?::\d+)?")
_LAUNCHERS_COUNTS = ("nnodes", "num_nodes", "num_machines")
_ADDRESSES = ("master_addr", "rdzv_endpoint", "main_process_ip")
_RANKS = ("node_rank", "machine_rank")
# With one of these, a file or a scheduler says where the other nodes are.
_HOST_LISTS = ("hostfile", "config_file", "accelerate_config")
_SCHEDULERS = ("SLURM_JOB_ID", "LSB_JOBID", "OMPI_COMM_WORLD_SIZE", "KUBERNETES_PORT")
_RAY_ADDRESSES = ("ray_kwargs.ray_init.address", "ray_init.address")


def is_on_ray(config: Config) -> bool:
    """Returns whether Ray places the run's nodes, several of which fit on one machine."""
    return config.name(Role.NODE_COUNT) == "trainer.nnodes" and not config.has("launcher")


def joins_a_cluster(config: Config) -> bool:
    """Returns whether the run may use GPUs of other machines. Else it starts a Ray of its own."""
    addresses = (config.variable("RAY_ADDRESS"), *map(config.maybe, _RAY_ADDRESSES))
    is_joined = any(address and address != "local" for address in addresses)
    return is_joined or config.settings.command[:1] in {("ray",), ("srun",)}


def _given(config: Config, names: tuple[str, ...]) -> list[str]:
    """Returns the values of these settings, be they a launcher's flags, options or variables."""
    options = [prefix + name for name in names for prefix in (FLAG_PREFIX, "")]
    variables = [prefix + name.upper() for name in names for prefix in ("", "PET_")]
    values = [config.raw(name) for name in options if config.is_set(name)]
    return [
        str(value) for value in (*values, *map(config.variable, variables)) if value is not None
    ]


def _count_option(config: Config) -> str | None:
    flags = (FLAG_PREFIX + name for name in _LAUNCHERS_COUNTS)
    if flag := next(filter(config.is_set, flags), None):
        return flag
    if config.schema.source.uses_lightning:
        return trainer_option(config, "num_nodes")
    # A plain script's option may have any meaning.
    return None if config.has("launcher") else config.name(Role.NODE_COUNT)


@RULES.rule()
def other_nodes_can_join(config: Config) -> Iterator[Finding]:
    option, settings = _count_option(config), config.settings
    if not option or is_on_ray(config) or not is_direct(settings) or settings.pre_command.strip():
        return
    least = config.text(option).partition(":")[0]  # torchrun takes MIN:MAX too
    has_hosts = _given(config, _HOST_LISTS) or exists(DEEPSPEEDS_HOSTS)
    has_address = not all(map(_LOOPBACK.fullmatch, _given(config, _ADDRESSES)))
    is_scheduled = any(map(config.variable, _SCHEDULERS)) and config.schema.source.uses_lightning
    if not re.fullmatch(r"\d{1,9}", least) or int(least) < 2:
        return
    if has_hosts or has_address or is_scheduled:
        return
    # A node's rank shows that its user starts each node, which can be on one machine.
    is_numbered = bool(_given(config, _RANKS))
    fixes: list[Fix] = [
        set_option(config, option, 1, "The batch over all processes shrinks with them."),
        manual_fix(
            "Name the first node",
            "Give its address, as in `--master_addr` or `MASTER_ADDR`, and start the run on every "
            "node.",
        ),
    ]
    yield finding(
        config,
        "few-nodes",
        "resources",
        f"The run wants {least} nodes, and names no other machine",
        "It waits for the other nodes to join, and they have no address at which to find it.",
        options=[option],
        fixes=fixes,
        severity="warning" if is_numbered else "error",
    )
