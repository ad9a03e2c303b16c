"""Tells this machine from others that share its data folder."""

import hashlib
import platform
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .storage import home_path


@dataclass(frozen=True)
class Host:
    id: str
    name: str


@cache
def this_host() -> Host:
    """Uses both the name and the machine id, since clones of one image share either."""
    name, machine_id = platform.node(), b""
    with suppress(OSError):
        machine_id = Path("/etc/machine-id").read_bytes()
    return Host(hashlib.sha256(name.encode() + b"\0" + machine_id).hexdigest()[:16], name)


@cache
def boot_time() -> float:
    import psutil  # slow to load, and needed only for the first release's runs

    return psutil.boot_time()


def host_folder(host: Host | None = None) -> Path:
    """Returns the folder of a host's queue and live runs, by default this one's."""
    return home_path() / "hosts" / (host or this_host()).id
