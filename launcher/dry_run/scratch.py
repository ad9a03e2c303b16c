"""Gives a dry run its environment, with every cache moved into the scratch folder."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..host.environment import activated
from ..settings import Settings
from ..settings.variables import implied

_SWITCHES = {
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "HYDRA_FULL_ERROR": "1",
    "TORCHDYNAMO_DISABLE": "1",  # compiling takes minutes, and proves nothing about a GPU
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
}
_CACHES = (
    *("TMPDIR", "HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_XET_CACHE", "HF_ASSETS_CACHE"),
    *("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "MPLCONFIGDIR"),
    *("NUMBA_CACHE_DIR", "VLLM_CACHE_ROOT", "WANDB_DIR", "RAY_TMPDIR"),
)
# Older names, which would win over HF_HUB_CACHE.
_OLD_HUB_CACHES = ("HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")
_MOST_THREADS = 4


def variables(settings: Settings, scratch: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the run's own variables, and those that the dry run sets over them."""
    own = activated(settings)
    own |= implied(settings, own)
    ours = _SWITCHES | {name: str(scratch / name.lower()) for name in _CACHES}
    for name in _CACHES:
        Path(ours[name]).mkdir()
    hub = scratch / "hub"
    _mirror(Path(settings.folder, _hub_cache(own)), hub)
    ours |= {name: str(hub) for name in _OLD_HUB_CACHES if name in own}
    ours["HF_HUB_CACHE"] = str(hub)
    ours["OMP_NUM_THREADS"] = str(min(_MOST_THREADS, os.cpu_count() or 1))
    return own | {"PWD": settings.folder}, ours


def _hub_cache(env: Mapping[str, str]) -> Path:
    cache = env.get("XDG_CACHE_HOME") or Path(env.get("HOME") or Path.home(), ".cache")
    default = Path(env.get("HF_HOME") or Path(cache, "huggingface"), "hub")
    named = filter(None, map(env.get, ("HF_HUB_CACHE", *_OLD_HUB_CACHES)))
    return Path(next(named, default)).expanduser()


def _mirror(cache: Path, mirror: Path) -> None:
    """Links to each cached file, so that those are found and new ones land in the mirror."""
    with suppress(OSError):  # what cannot be linked is fetched again
        shutil.copytree(
            cache.absolute(),
            mirror,
            symlinks=True,
            ignore=shutil.ignore_patterns(".locks", "*.incomplete"),
            copy_function=_link_or_copy,
        )
    for folder, _, _ in os.walk(mirror):
        Path(folder).chmod(0o700)  # a shared cache is often read-only


def _link_or_copy(source: str, target: str) -> None:
    if "/refs/" in source:  # the Hub's client rewrites these
        shutil.copyfile(source, target)
    else:
        Path(target).symlink_to(source)
