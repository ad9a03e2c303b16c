# pyright: reportUnknownMemberType=false
"""Starts a private Ray that listens on loopback only, contacts nothing and leaves
nothing behind.
"""

import logging
import os
import signal
import site
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

# Socket paths hold 107 bytes, of which Ray needs up to 68.
LONGEST_RAY_TMPDIR = 39
OBJECT_STORE_BYTES = 100 * 2**20
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# Inherited settings can name a cluster, a Redis, a proxy or a collector. These few cannot.
DROPPED_PREFIXES = ("ray_", "otel_", "http_proxy", "https_proxy", "grpc_proxy", "all_proxy")
KEPT_PREFIXES = ("ray_memory_", "ray_dedup_logs", "ray_color_prefix", "ray_backend_log_level")

FIXED_ENVIRONMENT = {
    "RAY_ADDRESS": "local",
    # Despite its name, this makes loopback the node's address on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Under "uv run", Ray would build the workers an environment of their own.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Actors choose and share GPUs themselves, so Ray must not hide any.
    "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # Otherwise gloo looks up the host's name and listens on that address.
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


@contextmanager
def local_ray(actors: int) -> Generator[Path]:
    """Runs Ray with room for this many actors, and gives a scratch folder that lives as long.

    Ray reads its settings on import, so nothing may import it before this is entered.
    """
    given = os.environ.get("RAY_TMPDIR", "")
    ray_tmpdir = given if _is_usable(given, LONGEST_RAY_TMPDIR) else None
    with tempfile.TemporaryDirectory(
        prefix="grpo-", dir=ray_tmpdir or _short_temp_root(), ignore_cleanup_errors=True
    ) as scratch:
        _isolate(Path(scratch) / "home", ray_tmpdir or scratch)
        import ray

        try:
            with _signals_deferred():
                ray.init(
                    address="local",
                    num_cpus=actors,
                    num_gpus=0,
                    # On finding a TPU, Ray would ask a cloud metadata service about it.
                    resources={"TPU": 0},
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    logging_level=logging.WARNING,
                )
            yield Path(scratch)
        finally:
            with _signals_deferred():
                ray.shutdown()


def _isolate(home: Path, ray_tmpdir: str) -> None:
    home.mkdir()
    # Without this file Ray asks three clouds' metadata services, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    for name in list(os.environ):
        if name.lower().startswith(DROPPED_PREFIXES) and not name.lower().startswith(KEPT_PREFIXES):
            del os.environ[name]
    os.environ.update(
        FIXED_ENVIRONMENT,
        # Keeps the user's own packages importable under the new HOME.
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(home),
        RAY_TMPDIR=ray_tmpdir,
    )
    os.environ.setdefault("RAY_COLOR_PREFIX", "0")


def _is_usable(folder: str, longest: int) -> bool:
    path = Path(folder)
    return (
        len(os.fsencode(folder)) <= longest
        and path.is_absolute()
        and os.access(path, os.W_OK | os.X_OK)
        and path.is_dir()
    )


def _short_temp_root() -> str:
    root = tempfile.gettempdir()
    return root if _is_usable(root, LONGEST_RAY_TMPDIR - len("/grpo-12345678")) else "/tmp"


@contextmanager
def _signals_deferred() -> Generator[None]:
    """Holds back a stop request: Ray strands processes when cut off in starting or stopping."""
    received: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _frame: received.append(number))
    try:
        yield
    finally:
        # This also replaces Ray's own SIGTERM handler, which can abort the process.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt
