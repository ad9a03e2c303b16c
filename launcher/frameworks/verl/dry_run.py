"""Plans the dry run of verl's or EasyR1's entry point, also inside a local `ray job submit`."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ....triage.core.errors import UserError
from ...options.config_files import UnreadableConfig, parse_config, read_config_file
from ...settings import Settings, is_python
from ...settings.syntax import Flags
from ..agent_lightning import NO_DRY_RUN
from ..base import Command
from ..dry_run_plan import DryRunPlan, plan_for

_LOCAL_HOSTS = {"localhost", "127.0.0.1", "::1", "auto"}
# Any other key of a runtime environment gives the job packages that the interpreter lacks.
_PLAIN_KEYS = {"working_dir", "env_vars", "excludes"}
_INSTEAD = "Dry-run its Python command alone, with an interpreter that has the same packages."


def verl_plan(settings: Settings) -> DryRunPlan:
    command, variables = settings.command, {}
    if Path(command[0]).name == "ray" and command[1:3] == ("job", "submit"):
        start = next((at for at, word in enumerate(command) if is_python(word)), len(command))
        variables = _job_variables(command[3:start], settings.folder)
        command = command[start:]
    plan = plan_for(command, "verl", {"variables": variables})
    if plan is None:
        wrapper = Path(settings.command[0]).name
        raise UserError(f"A dry run cannot look inside `{wrapper}`. {_INSTEAD}")
    if plan.program.startswith("agentlightning."):
        raise UserError(NO_DRY_RUN)
    return plan


def _job_variables(flags: Command, folder: str) -> dict[str, str]:
    """Returns the variables of a job that runs as a command in this folder would."""
    given = {item.name: item.value or "" for item in Flags().split(flags)}
    address = given.get("address", "auto")
    if urlsplit(address if "//" in address else f"//{address}").hostname not in _LOCAL_HOSTS:
        raise UserError(f"The job runs on {address}, with that machine's files. {_INSTEAD}")
    runtime = _runtime_environment(given, folder)
    if others := sorted(set(runtime) - _PLAIN_KEYS):
        raise UserError(f"A dry run cannot set up the job's `{others[0]}`. {_INSTEAD}")
    working = given.get("working-dir") or runtime.get("working_dir") or "."
    if Path(folder, working).resolve() != Path(folder).resolve():
        raise UserError(f"The job runs in {working}. Make that the working folder for a dry run.")
    variables: Any = runtime.get("env_vars") or {}
    if not hasattr(variables, "items"):
        raise UserError("The job's `env_vars` must map names to values.")
    return {str(name): str(value) for name, value in variables.items()}


def _runtime_environment(given: dict[str | None, str], folder: str) -> dict[str, Any]:
    try:
        if "runtime-env" in given:
            return dict(read_config_file(folder, given["runtime-env"]).content)
        return dict(parse_config(given.get("runtime-env-json", "{}"), ".json"))
    except UnreadableConfig as error:
        raise UserError(f"The job's runtime environment cannot be read. {error}") from None
