"""What a run needs of this machine besides GPUs: disk, shared memory, ports and logins."""

import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...triage.findings import Finding, Fix
from ...triage.numbers import count, size
from ..environment import free_port
from ..options.config import Config
from ..small_files import exists, read_small
from ..syntax import Flags
from .memory import Estimate
from .rules import Rules, by_hand, fault, setting

RULES = Rules()

_SHARED_MEMORY = Path("/dev/shm")
_LEAST_SHARED_MEMORY = 1 << 30
_LEAST_DISK = 1 << 30
_FEWEST_SAVES = 2  # where all are kept, and their number is not known


def disk_findings(config: Config, output: Path, found: Estimate | None) -> Iterator[Finding]:
    try:
        free = shutil.disk_usage(
            next(path for path in (output, *output.parents) if exists(path))
        ).free
    except OSError:
        return
    kept = config.maybe("checkpoints_kept")
    kept = kept if type(kept) is int and kept > 0 else None
    each = found.checkpoint_bytes if found else 0
    # The oldest goes only once the newest is written.
    if free < max(_LEAST_DISK, each * (kept + 1 if kept else _FEWEST_SAVES)):
        title = f"The output's disk has {size(free)} free"
        plan = f"keeping {kept} takes room for {kept + 1}" if kept else "all are kept"
        explanation = (
            f"A checkpoint takes about {size(each)}, and {plan}."
            if each
            else f"`{output}` is on it."
        )
        fixes = [by_hand("Make room", "Delete old checkpoints, or choose another output folder.")]
        if each and (room := int(free // each) - 1) > 0 and "checkpoints_kept" in config.roles:
            fixes.insert(0, setting(config, "checkpoints_kept", room))
        yield fault(
            config, "disk-space", "disk", title, explanation, ["output_folder"], fixes, "warning"
        )
    elif (
        each
        and not kept
        and (saves := int(free // each)) < 100
        and "checkpoints_kept" in config.roles
    ):
        title = f"The disk has room for about {count(saves, 'checkpoint')}, and all are kept"
        fixes = [setting(config, "checkpoints_kept", min(3, saves - 1))]
        yield fault(
            config,
            "disk-space",
            "disk",
            title,
            f"Each takes about {size(each)}.",
            ["checkpoints_kept"],
            fixes,
            "info",
        )


@RULES.rule()
def shared_memory_suffices(config: Config) -> Iterator[Finding]:
    with suppress(OSError):
        if (
            config.size("gpu_count") > 1
            and (free := shutil.disk_usage(_SHARED_MEMORY).free) < _LEAST_SHARED_MEMORY
        ):
            explanation = (
                "NCCL, data loaders and Ray's object store all use it, and fail with a bus error "
                "when it is full."
            )
            fixes = [
                by_hand("Enlarge it", "Start the container with `--shm-size=16g` or `--ipc=host`.")
            ]
            yield fault(
                config,
                "shared-memory",
                "host-memory",
                f"{_SHARED_MEMORY} has only {size(free)} free",
                explanation,
                [],
                fixes,
                "warning",
            )


@RULES.rule()
def ports_are_free(config: Config) -> Iterator[Finding]:
    command = config.settings.command
    if config.size_or("node_count", 1) > 1 or Flags().read(command, "node_rank") not in {None, "0"}:
        return
    ports = {name: Flags().read(command, name) for name in ("master_port", "main_process_port")}
    ports |= {
        "MASTER_PORT": config.variable("MASTER_PORT"),
        "agentlightning.port": config.maybe("agentlightning.port"),
    }
    if config.maybe("launcher") == "accelerate" and config.size_or("gpu_count", 1) > 1:
        ports["main_process_port"] = ports["main_process_port"] or "29500"  # its default
    for name, port in ports.items():
        if re.fullmatch(r"\d{1,5}", str(port)) and _is_taken(int(str(port))):
            free = str(free_port())
            fix = by_hand("Choose another port", f"{free} is free now.")
            if name.isupper():
                fix = Fix(
                    f"Use port {free}", "What is learned stays the same.", "safe", env={name: free}
                )
            severity = "error" if name.endswith("_port") else "warning"
            yield fault(
                config,
                "port-in-use",
                "communication",
                f"Port {port} is in use",
                f"`{name}` names it.",
                [name],
                [fix],
                severity,
            )


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except (OSError, OverflowError):
            return True
    return False


@RULES.rule()
def wandb_has_a_login(config: Config) -> Iterator[Finding]:
    is_off = (config.variable("WANDB_MODE") or "").lower() in {"offline", "disabled", "dryrun"}
    if "wandb" not in config.texts("logger") or is_off or config.variable("WANDB_API_KEY"):
        return
    host = re.sub(r"^\w+://|/.*", "", config.variable("WANDB_BASE_URL") or "api.wandb.ai")
    if host not in read_small(Path(config.variable("NETRC") or Path.home() / ".netrc")):
        fixes = [
            Fix(
                "Log offline",
                "`wandb sync` uploads it later.",
                "safe",
                env={"WANDB_MODE": "offline"},
            ),
            by_hand("Log in", "Run `wandb login`, or set `WANDB_API_KEY`."),
        ]
        explanation = (
            "It cannot ask for a key without a terminal, and fails once the model is loaded."
        )
        yield fault(
            config,
            "wandb-login",
            "access",
            "wandb has no login here",
            explanation,
            ["logger"],
            fixes,
            "warning",
        )
