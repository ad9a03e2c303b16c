"""Builds the fix that registers a checkpoint's allow-list in a run."""

from collections.abc import Iterable, Sequence

from ...triage.checkpoints.advice import about_unknown
from ...triage.checkpoints.checkpoint_file import CheckpointFile
from ...triage.checkpoints.pickle_globals import unknown
from ...triage.core.findings import Fix
from ...triage.core.numbers import count
from ..settings import Settings
from ..settings.variables import ALLOW_GLOBALS

_NEVER_READ = "training_args.bin"


def read_on_resume(files: Iterable[CheckpointFile]) -> list[CheckpointFile]:
    """Picks the files by name, as trainers do: content could be made to look unneeded."""
    return [file for file in files if file.path.name != _NEVER_READ]


def names_for(files: Iterable[CheckpointFile]) -> list[str]:
    return list(dict.fromkeys(name for file in files for name in file.allow_list))


def already_allowed(settings: Settings) -> list[str]:
    return settings.env.get(ALLOW_GLOBALS, "").replace(",", " ").split()


def allow_in_run(names: Sequence[str], settings: Settings) -> Fix:
    allowed = already_allowed(settings)
    new = [name for name in names if name not in allowed]
    strangers = unknown(new)
    title = f"Allow the checkpoint's {count(len(new), 'name')} in this run"
    if strangers:
        title = f"Trust {', '.join(strangers)} in this run"
    detail = (
        "Registers exactly these names with `torch.serialization.add_safe_globals` in every "
        "process of the run, Ray's workers and ranks included. `weights_only=True` stays on for "
        "everything else, and none of your files changes. Do it only if you trust where the "
        f"checkpoint came from.{about_unknown(new)}"
    )
    return Fix(title, detail, "needs-trust", env={ALLOW_GLOBALS: ",".join([*allowed, *new])})
