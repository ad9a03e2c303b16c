"""Wraps a local run's command, so that its companions and background jobs are watched."""

import json
import secrets
import shlex
import sys
from dataclasses import replace

from ...triage.core.errors import UserError
from ..host.environment import launched_command, require_startable
from ..runs.record import Run
from ..settings import Settings, to_record
from ..settings.companion import MOST_COMPANIONS, require_valid
from ..settings.companion_references import RUN_KEY
from ..settings.companion_views import own_settings
from ..settings.variables import keeping_gpus
from .base import LaunchSpec

# It holds secrets, which other users could read in a command.
COMPANIONS_VARIABLE = "TRAINMEDIC_COMPANIONS"
UNSTORED_VARIABLES = (COMPANIONS_VARIABLE, RUN_KEY)  # `with_companions` sets them again

_PACKAGE = "trainmedic.launcher.supervision.companions"
# The run's PYTHONPATH and folder are meant for another interpreter.
_PYTHON = (sys.executable, "-E", "-P", "-m")
_LONGEST_VARIABLE = 100_000  # the kernel allows 128 KiB

# Only the shell that started a job learns how it ended, so it looks before each of its commands.
# It forgets a job that dies at once, for which the command before stands in, and a bare `wait`
# makes it forget every status.
_BEFORE_THE_SNIPPET = """
trainmedic_jobs=() trainmedic_last= trainmedic_count=0 trainmedic_before=
trainmedic_look() {
    [ "$BASHPID" = $$ ] || return 0
    local listed pid status
    if [ "${!:-}" != "$trainmedic_last" ]; then
        trainmedic_last=$!
        listed=$(LC_ALL=C jobs -l %%) || :
        if [[ $listed != *" $! "* ]]; then
            listed=
            [[ $trainmedic_before == *[\\<\\>]\\(* ]] || kill -0 $! || listed=$trainmedic_before
        fi
        if [ -n "$listed" ] && (( ++trainmedic_count <= MOST_JOBS )); then
            trainmedic_jobs[$!]=$listed
        fi
    fi
    for pid in "${!trainmedic_jobs[@]}"; do
        kill -0 "$pid" && continue
        wait "$pid" && status=0 || status=$?
        if [[ $status != 127 || $trainmedic_before != wait* ]]; then
            JOB_ENDED "$status" <<< "${trainmedic_jobs[pid]}" >&$trainmedic_log || :
        fi
        unset "trainmedic_jobs[pid]"
    done
    trainmedic_before=${1-}
}
exec {trainmedic_log}>&1
set -T
trap '{ trainmedic_look "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
"""
# The shell stays, for the snippet's own traps. `read` pauses it without starting a process.
_AFTER_THE_SNIPPET = """
{ set +x; } 2>/dev/null
trap - DEBUG
! declare -F trainmedic_keep_hook >/dev/null || trainmedic_keep_hook
if [ "${#trainmedic_jobs[@]}" != 0 ]; then
    exec {trainmedic_pause}<> <(:)
    (trap - INT QUIT; exec "${trainmedic_command[@]}" {trainmedic_pause}>&- {trainmedic_log}>&-) &
    trainmedic_last=$!
    trap : INT
    while kill -0 "$trainmedic_last" 2>/dev/null; do
        trainmedic_look 2>/dev/null
        read -r -t 0.2 -u "$trainmedic_pause" || :
    done
    wait "$trainmedic_last" && trainmedic_status=0 || trainmedic_status=$?
    [ "$trainmedic_status" = 0 ] || trainmedic_look 2>/dev/null
    exit "$trainmedic_status"
fi
exec {trainmedic_log}>&-
"""


def with_companions(spec: LaunchSpec, run: Run, settings: Settings) -> LaunchSpec:
    """Takes the spec of the trainer alone. `settings` are the run's, with their secrets."""
    if settings.companions:
        leader = (*_PYTHON, f"{_PACKAGE}.leader", str(run.folder))
        key = f"key-{secrets.token_hex(24)}"
        env = {RUN_KEY: key, **spec.env, COMPANIONS_VARIABLE: _described(settings)}
        settings = replace(settings, command=(*leader, *settings.command))
        program = spec.program if settings.pre_command.strip() else sys.executable
        spec = replace(spec, env=env, program=program)
    if settings.pre_command.strip():
        settings = replace(settings, pre_command=_watching_its_jobs(settings.pre_command, run))
    return replace(spec, command=launched_command(settings))


def require_companions_startable(settings: Settings) -> None:
    require_valid(settings.companions)
    for companion in settings.companions:
        try:
            require_startable(own_settings(settings, companion))
        except UserError as error:
            raise UserError(f"The companion {companion.name} cannot start. {error}") from None


def _watching_its_jobs(snippet: str, run: Run) -> str:
    job_ended = shlex.join([*_PYTHON, f"{_PACKAGE}.job_ended", str(run.folder)])
    before = _BEFORE_THE_SNIPPET.replace("MOST_JOBS", str(MOST_COMPANIONS))
    return f"{before.replace('JOB_ENDED', job_ended)}{keeping_gpus(snippet)}\n{_AFTER_THE_SNIPPET}"


def _described(settings: Settings) -> str:
    from ..frameworks.companion_options import with_trainers_options  # slow to load

    companions = with_trainers_options(settings).companions
    require_valid(companions)
    text = json.dumps(to_record(Settings((), overlays=settings.overlays, companions=companions)))
    if len(text) > _LONGEST_VARIABLE:
        raise UserError(f"The companions' settings are longer than {_LONGEST_VARIABLE:,} bytes.")
    return text
