"""Decides where the given settings run: on the cluster that they name, or on this machine."""

from argparse import Namespace

from ...launcher.settings import Settings
from ...launcher.settings.ray_submit import submit_in
from ...triage.core.errors import UserError
from ...triage.core.findings import Finding


def placed(settings: Settings, arguments: Namespace) -> tuple[Settings, list[Finding]]:
    """Applies --local, or makes a cluster run of a `ray job submit` that was just given."""
    if arguments.local:
        from ...launcher.options.runtime_env import as_local_run  # slow to load

        if arguments.ray:
            raise UserError("Give --local or --ray, not both.")
        return as_local_run(settings), []
    # A stored command stays as it was launched.
    if submit_in(settings.command) and (arguments.command or arguments.ray):
        from ...launcher.scripts.cluster_jobs import imported_job  # slow to load

        return imported_job(settings)
    return settings, []
