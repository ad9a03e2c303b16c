"""Reads a Ray runtime env, and turns a run for a cluster into one for this machine and back."""

import json
import os
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from ...triage.core.errors import UserError
from ..host.documents import UnreadableConfig
from ..host.environment import launched_command
from ..settings import UNKNOWN_START, Settings, is_python
from ..settings.leading_flags import Leading
from ..settings.ray_submit import submit_in
from ..settings.variables import prepended
from .config_files import parse_config, read_config_file

TOKEN = "RAY_AUTH_TOKEN"
USUAL_ADDRESS = "http://localhost:8265"
# These keys of a run's runtime env are fields of the job itself. The flags that give them follow.
JOB_FIELDS = {
    "entrypoint_num_cpus": "--entrypoint-num-cpus",
    "entrypoint_num_gpus": "--entrypoint-num-gpus",
    "entrypoint_memory": "--entrypoint-memory",
    "entrypoint_resources": "--entrypoint-resources",
    "entrypoint_label_selector": "--entrypoint-label-selector",
    "metadata": "--metadata-json",
}
# A run on this machine can follow these keys. Any other gives the job packages, or the like.
PLAIN_KEYS = {"working_dir", "env_vars", "excludes", "py_modules", "config", *JOB_FIELDS}

_ADDRESS_VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")
_LOCAL_HOSTS = {"localhost", "127.0.0.1", "0.0.0.0", "::1"}
_READ_FLAGS = {"--address", "--working-dir", "--runtime-env", "--runtime-env-json"}
# Trainmedic names the job, waits for it and copies its log.
_NEEDLESS_FLAGS = {
    "--no-wait",
    "--submission-id",
    "--job-id",
    "--log-style",
    "--log-color",
    "-v",
    "--verbose",
}


def runtime_env_of(settings: Settings) -> dict[str, Any]:
    """Parses the runtime env from JSON or YAML, or from a file of either."""
    text = settings.runtime_env.strip()
    is_file = text and not text.startswith("{") and ": " not in text and "\n" not in text
    try:
        if is_file:
            content = read_config_file(settings.folder, text).content
        else:
            content = parse_config(text.expandtabs() if text.startswith("{") else text, ".yaml")
    except UnreadableConfig as error:
        name = f" {text}" if is_file else ""
        raise UserError(f"The runtime env{name} cannot be read. {error}") from None
    found = {str(key): deepcopy(value) for key, value in content.items() if value is not None}
    kinds = {"working_dir": str, "env_vars": dict, "excludes": list, "py_modules": list}
    for key, kind in kinds.items():
        if key in found and not isinstance(found[key], kind):
            noun = {str: "a path", dict: "a mapping", list: "a list"}[kind]
            raise UserError(f"The runtime env's `{key}` must be {noun}.")
    return found


def with_runtime_env(settings: Settings, runtime_env: dict[str, Any]) -> Settings:
    """Makes its variables the run's own, where checks see them and secrets are withheld."""
    rest = {key: value for key, value in runtime_env.items() if key != "env_vars"}
    variables = {str(name): str(text) for name, text in runtime_env.get("env_vars", {}).items()}
    return replace(
        settings,
        env=variables | dict(settings.env),
        runtime_env=_as_json(rest) if rest else "",
    )


def _as_json(value: Any) -> str:
    """YAML also has dates and sets, which JSON lacks."""
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def as_cluster_run(settings: Settings) -> Settings:
    """Returns the job that `ray job submit` would make, and any other settings as they are.

    It raises a UserError that says why, where the command does what a cluster run cannot.
    """
    if not (submit := submit_in(settings.command)):
        return settings
    if settings.pre_command.strip():
        raise UserError("Its set-up snippet must run on this machine.")
    if submit.at:
        raise UserError(f"It is started through `{Path(settings.command[0]).name}`.")
    for name, value, _ in submit.flags.flags:
        if name not in {*_READ_FLAGS, *_NEEDLESS_FLAGS, *JOB_FIELDS.values()}:
            raise UserError(f"A cluster run has nothing like `{name}`.")
        if name not in _NEEDLESS_FLAGS and UNKNOWN_START in (value or ""):
            raise UserError(f"Only running the script could give its `{name}`.")
    given = submit.flags.last("--runtime-env", "--runtime-env-json") or ""
    runtime_env = runtime_env_of(replace(settings, runtime_env=given))
    if folder := submit.flags.last("--working-dir"):
        runtime_env["working_dir"] = folder
    runtime_env |= _job_fields(submit.flags) | runtime_env_of(settings)
    job = replace(
        settings,
        command=submit.entrypoint,
        env={name: text for name, text in settings.env.items() if name not in _ADDRESS_VARIABLES},
        ray_address=settings.ray_address or _dashboard(settings, submit.flags),
    )
    return with_runtime_env(job, runtime_env)


def as_submit_command(settings: Settings) -> Settings:
    """Returns a cluster run as the `ray job submit` that makes the same job and waits for it."""
    if not settings.ray_address:
        return settings
    address, runtime_env = settings.ray_address, runtime_env_of(settings)
    flags = ["--address", address if "://" in address else f"http://{address}"]
    for key in sorted(JOB_FIELDS.keys() & runtime_env.keys()):
        flags += [JOB_FIELDS[key], _as_json(runtime_env.pop(key))]
    clients = {name: text for name, text in settings.env.items() if name == TOKEN}
    jobs = {name: text for name, text in settings.env.items() if name != TOKEN}
    if variables := runtime_env.get("env_vars", {}) | jobs:
        runtime_env["env_vars"] = variables
    if runtime_env:
        flags += ["--runtime-env-json", _as_json(runtime_env)]
    command = ("ray", "job", "submit", *flags, "--", *launched_command(settings))
    return Settings(command, settings.folder, settings.interpreter, clients)


def _job_fields(flags: Leading) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, flag in JOB_FIELDS.items():
        try:
            if text := flags.last(flag):
                fields[key] = json.loads(text)
        except (ValueError, RecursionError):
            raise UserError(f"Its `{flag}` is invalid.") from None
    return fields


def _dashboard(settings: Settings, flags: Leading) -> str:
    """Ray's client prefers the variables to `--address` too."""
    variables = {**os.environ, **settings.env}
    given = (*map(variables.get, _ADDRESS_VARIABLES), flags.last("--address"))
    address = next((text for text in given if text not in {None, "", "auto", "local"}), None)
    if address and (UNKNOWN_START in address or not address.startswith(("http://", "https://"))):
        raise UserError(f"Only Ray's own client can find the dashboard of `{address}`.")
    return address or USUAL_ADDRESS


def is_this_machine(address: str) -> bool:
    """Returns whether the address is a local one, which may still be a tunnel to elsewhere."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname in _LOCAL_HOSTS
    except ValueError:
        return False


def as_local_run(settings: Settings) -> Settings:
    """Returns a cluster's job as a run here, in its working dir and with its variables."""
    if submit_in(settings.command):  # where it would have gone no longer matters
        job = as_cluster_run(replace(settings, ray_address=USUAL_ADDRESS, pre_command=""))
        settings = replace(job, pre_command=settings.pre_command)
    if not settings.ray_address:
        return settings
    runtime_env = runtime_env_of(settings)
    working, modules = runtime_env.get("working_dir", "."), runtime_env.get("py_modules", [])
    for text in (working, *map(str, modules)):
        if "://" in text or (Path(settings.folder, text).is_file() and not text.endswith(".py")):
            raise UserError(f"The job's code is in `{text}`, which is not a folder here.")
    folder = os.path.normpath(Path(settings.folder, working))
    env = dict(with_runtime_env(settings, runtime_env).env)
    if roots := _import_roots(settings, runtime_env, folder):
        env["PYTHONPATH"] = prepended(roots, env.get("PYTHONPATH", os.environ.get("PYTHONPATH")))
    return replace(settings, folder=folder, env=env, ray_address=None, runtime_env="")


def for_a_dry_run(settings: Settings) -> Settings:
    """Returns a job on this machine's own cluster as a local run, or says why that would differ."""
    job = as_cluster_run(settings)
    if not job.ray_address:
        return settings
    if not is_this_machine(job.ray_address):
        raise UserError("The run goes to a cluster, whose packages and files are not here.")
    if others := sorted(runtime_env_of(job).keys() - PLAIN_KEYS):
        raise UserError(f"A dry run cannot set up the job's `{others[0]}`.")
    return as_local_run(job)


def _import_roots(settings: Settings, runtime_env: dict[str, Any], folder: str) -> list[str]:
    """Returns what Ray adds to PYTHONPATH. `python -m` finds the working dir by itself."""
    modules = cast(list[Any], runtime_env.get("py_modules", []))
    roots = [Path(os.path.abspath(Path(settings.folder, str(item)))).parent for item in modules]  # noqa: PTH100
    is_module = settings.command[1:2] == ("-m",) and is_python(settings.command[0])
    if "working_dir" in runtime_env and not is_module:
        roots.append(Path(folder).absolute())
    return list(dict.fromkeys(map(str, roots)))
