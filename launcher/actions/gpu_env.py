"""Settles, as a run is created, which GPUs its own settings take."""

import os

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..backends import backend_of
from ..checks.gpu_choice import given_choice, overriding_choice
from ..checks.gpu_limits import GPU_NOT_ALLOWED, gpu_limit_findings
from ..checks.gpu_rules import gpus_wanted
from ..host.gpus import names_a_gpu, recent_snapshot
from ..options.config import Config
from ..settings.variables import VISIBLE_GPUS


def gpu_env(config: Config, asked_count: int | None) -> dict[str, str]:
    """Returns the variables to add, by which the queue and the samples know the run's GPUs.

    It raises a UserError for a GPU that the shell does not allow, even in a forced launch.
    """
    if not backend_of(config.settings).is_local or not (found := recent_snapshot()).gpus:
        return {}
    for item in gpu_limit_findings(config, found):
        if item.id == GPU_NOT_ALLOWED:
            raise UserError(f"{item.title}. {item.explanation}")
    if choice := overriding_choice(config, found):
        return {VISIBLE_GPUS: choice.devices}
    # A resume or a retry repeats the count that followed from the settings, which nobody asked for.
    if given_choice(config.settings) or asked_count == gpus_wanted(config):
        return {}
    shell = os.environ.get(VISIBLE_GPUS)
    if asked_count and shell is not None and not names_a_gpu(shell):
        raise UserError(
            f"The run wants {count(asked_count, 'GPU')}, and the shell's "
            f"{VISIBLE_GPUS}={shell} allows none."
        )
    return {VISIBLE_GPUS: ""} if asked_count == 0 else {}
