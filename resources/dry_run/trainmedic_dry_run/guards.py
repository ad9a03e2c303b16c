"""Keeps the program off the GPUs, Ray, the trackers, and the Hub's weights and uploads."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from . import events
from .hooks import after_import, wrap

WEIGHT_ENDINGS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".gguf", ".onnx", ".h5")
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES")
_RAY_COMMAND = re.compile(r"(?:^|[\s/;&|])(?:ray\s+(?:start|stop|job|up)\b|gcs_server|raylet\s)")
_NO_RAY = "The program starts Ray here, which a dry run never does."
_SWITCHES = {
    "WANDB_MODE": "disabled",
    "WANDB_ERROR_REPORTING": "false",
    "SWANLAB_MODE": "disabled",
    "COMET_START_ONLINE": "0",
    "CLEARML_OFFLINE_MODE": "1",
    "NEPTUNE_MODE": "debug",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",  # or `datasets` reports even a local file
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}

Function = Callable[..., Any]


def install() -> None:
    os.environ.update(_SWITCHES)
    os.environ["MLFLOW_TRACKING_URI"] = f"file://{os.environ['TMPDIR']}/mlflow"
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    wrap(os, "putenv", _keep_gpus_hidden)
    sys.addaudithook(_refuse_ray_processes)
    after_import("ray._private.worker", lambda worker: wrap(worker, "init", _refuse_ray))
    for tracker in ("wandb", "swanlab"):
        after_import(tracker, _disable_tracker)
    after_import("mlflow", lambda mlflow: wrap(mlflow, "set_tracking_uri", _do_nothing))
    after_import("huggingface_hub.file_download", _refuse_weights)
    after_import("huggingface_hub._snapshot_download", _skip_weights)
    after_import("huggingface_hub.hf_api", _refuse_uploads)


def _keep_gpus_hidden(original: Function, name: Any, value: Any) -> None:
    """Many scripts choose their GPUs by setting the variable themselves."""
    original(name, "" if os.fsdecode(name) in _GPU_VARIABLES else value)


def _refuse_ray(*_args: Any, **_kwargs: Any) -> None:
    events.give_up(_NO_RAY)


def _refuse_ray_processes(event: str, details: tuple[Any, ...]) -> None:
    if event not in {"subprocess.Popen", "os.system"}:
        return
    command = details[0] if event == "os.system" else details[1]
    words = cast("list[Any]", command) if isinstance(command, (list, tuple)) else [command]
    if _RAY_COMMAND.search(" ".join(map(os.fsdecode, words))):
        events.give_up(_NO_RAY)


def _do_nothing(*_args: Any, **_kwargs: Any) -> bool:
    return True


def _disable_tracker(tracker: Any) -> None:
    def init(original: Function, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **{**kwargs, "mode": "disabled"})

    for name, replacement in (("init", init), ("login", _do_nothing)):
        if hasattr(tracker, name):  # a folder of logs with that name imports too
            wrap(tracker, name, replacement)


def _refuse_weights(module: Any) -> None:
    def download(original: Function, repo_id: str, filename: str, **kwargs: Any) -> Any:
        if not str(filename).endswith(WEIGHT_ENDINGS) or kwargs.get("local_files_only"):
            return original(repo_id, filename, **kwargs)
        try:
            return original(repo_id, filename, **{**kwargs, "local_files_only": True})
        except OSError:
            events.give_up(f"It needs `{filename}` of {repo_id}. A dry run downloads no weights.")

    wrap(module, "hf_hub_download", download)


def _skip_weights(module: Any) -> None:
    def download(original: Function, *args: Any, **kwargs: Any) -> Any:
        ignored: Any = kwargs.get("ignore_patterns") or []
        patterns = [ignored] if isinstance(ignored, str) else list(ignored)
        patterns += [f"*{ending}" for ending in WEIGHT_ENDINGS]
        return original(*args, **{**kwargs, "ignore_patterns": patterns})

    wrap(module, "snapshot_download", download)


def _refuse_uploads(module: Any) -> None:
    def refuse(name: str, *_args: Any, **_kwargs: Any) -> None:
        events.give_up(f"The program calls the Hub's `{name}` here. A dry run uploads nothing.")

    for name in ("create_repo", "create_commit", "upload_file", "upload_folder"):
        wrap(module.HfApi, name, partial(refuse, name))
        wrap(module, name, partial(refuse, name))  # bound before this hook ran
