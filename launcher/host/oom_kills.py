"""Reads how many processes the kernel has killed for lack of memory."""

import re
from pathlib import Path

from .small_files import exists, read_small

MACHINE_COUNTER = Path("/proc/vmstat")


def group_counter(root: Path = Path("/")) -> Path | None:
    """Returns the file that counts for this process's control group, which its children share.

    Under systemd, Slurm and Docker, that group holds no process of another user.
    """
    for line in read_small(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if "memory" in controllers.split(","):
            top, name = root / "sys/fs/cgroup/memory", "memory.oom_control"
        elif not controllers:
            top, name = root / "sys/fs/cgroup", "memory.events"
        else:
            continue
        # A group may leave memory to its parent, and a container sees its own as the top.
        for folder in (Path(group), *Path(group).parents):
            if exists(counter := top / folder.relative_to("/") / name):
                return counter
    return None


def oom_kills(counter: Path | None) -> int | None:
    found = counter and re.search(r"(?m)^oom_kill (\d+)", read_small(counter))
    return int(found[1]) if found else None
