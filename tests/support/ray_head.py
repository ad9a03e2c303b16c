"""Starts a real Ray head with a dashboard, on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from trainmedic.launcher.host.environment import free_port
from trainmedic.launcher.host.process_ids import ProcessId, family

from .local_ray import local_ray

TOKEN = "0123456789abcdef" * 4
RAY = Path(sys.executable).with_name("ray")


@contextmanager
def ray_head(home):
    """Yields the address of its dashboard, and the variables that a client of it needs."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="th-", dir="/tmp", ignore_cleanup_errors=True) as short:
        env = {
            name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")
        }
        own = local_ray(home) | {
            "RAY_TMPDIR": short,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": TOKEN,
        }
        flags = f"""--head --block --node-ip-address 127.0.0.1 --dashboard-host 127.0.0.1 --disable-usage-stats --num-cpus 1
        --port {free_port()} --dashboard-port {port} --ray-client-server-port {free_port()} --dashboard-agent-listen-port {free_port()}
        --object-store-memory 100000000 --resources {{"TPU":0}}"""
        with subprocess.Popen(
            [RAY, "start", *flags.split()], env=env | own, stdout=subprocess.PIPE, text=True
        ) as ray:
            try:
                assert any("--block" in line for line in ray.stdout)
                yield f"http://127.0.0.1:{port}", own
            finally:
                for process in family([ProcessId.of(ray.pid)]):
                    process.send(signal.SIGKILL)
