"""Builds the run that merges verl's or EasyR1's FSDP shards into one Hugging Face model."""

from dataclasses import replace
from pathlib import Path

from ...triage.checkpoints.inspection import Inspection
from ...triage.core.errors import UserError
from ..frameworks.base import working_folder
from ..host.app_log import logged
from ..host.interpreters import is_easyr1
from ..host.probes import package_folder
from ..host.small_files import exists
from ..runs.store import RunStore
from ..settings import Settings
from .request import Launch, is_local

_SCRIPT = "scripts/model_merger.py"


def shard_folder(inspection: Inspection) -> Path | None:
    """Returns the folder with the actor's shards, of the newest complete step."""
    step = inspection.newest_complete
    folders = [
        file.path.parent
        for file in inspection.files
        if file.path.name.startswith("model_world_size_")
        and (not step or file.path.is_relative_to(step.path))
    ]
    return min(folders, key=lambda folder: folder.name != "actor").absolute() if folders else None


def merge_launch(
    inspection: Inspection, python: str | None = None, folder: str | None = None
) -> Launch:
    """Returns a launch in the interpreter and folder of the run that saved it, if that is known."""
    shards = shard_folder(inspection)
    if not shards:
        raise UserError(f"{inspection.path} has no model_world_size_N_rank_R.pt files to merge.")
    if any(
        file.verdict == "dangerous" and file.path.absolute().parent == shards
        for file in inspection.files
    ):
        raise UserError("A shard imports something dangerous, and the merger would run it.")
    runs = RunStore().listing().runs
    origin = next(
        (run.settings for run in runs if run.output and shards.is_relative_to(run.output)), None
    )
    python = python or (origin and origin.python) or "python3"
    settings = Settings(
        (python,), folder or (origin.folder if origin else working_folder()), python
    )
    if origin:
        settings = _in_environment_of(origin, settings)
    package = None
    with logged("find verl for a merge", UserError):
        package = package_folder(settings, "verl")
    target = shards.with_name(f"{shards.name}-merged")
    if exists(shards.parent / "dataloader.pt") or (package and is_easyr1(package)):
        words, target = (_SCRIPT, "--local_dir", str(shards)), shards / "huggingface"
    else:
        is_module = not package or exists(package / "model_merger")
        words = ("-m", "verl.model_merger") if is_module else (_SCRIPT,)
        is_current = is_module or exists(
            Path(package or "", "trainer/ppo/reward.py")
        )  # 0.4 and newer
        words += ("merge", "--backend", "fsdp") if is_current else ()
        words += (
            "--local_dir",
            str(shards),
            *(("--target_dir", str(target)) if is_current else ()),
        )
        target = target if is_current else shards / "huggingface"
    if any(target.glob("*.safetensors")):
        raise UserError(f"{target} holds a merged model already, which would be overwritten.")
    return Launch(replace(settings, command=(python, *words)), f"merge-{shards.parent.name}")


def _in_environment_of(origin: Settings, settings: Settings) -> Settings:
    """Gives the merger the run's imports, which may come from its PYTHONPATH or its overlays."""
    settings = replace(settings, pre_command=origin.pre_command)
    if not is_local(origin) or origin.python not in (None, settings.python):
        return settings  # they are another machine's, or another interpreter's
    # A merge reads only local files, so it does not ask for the run's secrets.
    env = {name: value for name, value in origin.env.items() if "<secret:" not in value}
    return replace(settings, env=env, packages=origin.packages, overlays=origin.overlays)
