"""Reads the options of a TRL script, and the launcher's flags that the `trl` command takes."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....triage.core.errors import UserError
from ...host.probes import packages
from ...host.small_files import exists, read_small
from ...options.discovered import discovered_field
from ...options.fields import Field
from ...options.schema import Schema, Unrunnable
from ...settings import Settings
from ..hf_trainer.discovery import installed_folder, source_schema
from ..hf_trainer.launched import LaunchedTrainer
from ..hf_trainer.schema import TrainerSchema
from .commands import own_script, subcommand_at

_LAUNCHER_FILES = {"accelerate": "commands/launch.py", "torch": "distributed/run.py"}
_LAUNCHER_HELP = "The `trl` command hands it to its launcher."


def discover(framework: LaunchedTrainer, settings: Settings) -> Schema:
    name, program = own_script(settings.command), framework.source(settings) or Path()
    if name:
        folder = installed_folder(settings, "trl")
        program = folder / "scripts" / f"{name}.py"
        if not exists(program):
            refuse = Unrunnable if exists(program.parent) else UserError
            raise refuse(f"The installed TRL has no script `{name}`.")
    launchers = _launcher_files(settings) if subcommand_at(settings.command) else []
    described = framework.assumed_schema(settings.command).fields
    adjust = partial(_adjusted, described=dict(described))
    return source_schema(framework, settings, program, launchers=launchers, adjust=adjust)


def _launcher_files(settings: Settings) -> list[Path]:
    """Returns the sources of accelerate's flags and of torchrun's, if this version can use it."""
    folders = packages(settings).folders
    files = [Path(folders.get(name, os.devnull), file) for name, file in _LAUNCHER_FILES.items()]
    command = read_small(Path(folders["trl"], "cli/commands/training.py"))
    return files if "torch.distributed.run" in command else [files[0], Path(os.devnull)]


def _adjusted(schema: TrainerSchema, described: dict[str, Field]) -> TrainerSchema:
    fields, defaults = dict(schema.fields), dict(schema.defaults)
    if flags := schema.program.launcher_flags:
        for name in sorted({"accelerate_config", *flags[0], *flags[1]} - fields.keys()):
            fields[name] = described.get(name) or discovered_field(name, None, _LAUNCHER_HELP)
    # TRL's configs turn these on where they are left unset.
    if defaults.get("bf16", False) is None:
        defaults["bf16"] = True
    if defaults.get("gradient_checkpointing", False) is None and defaults.get("bf16"):
        defaults["gradient_checkpointing"] = True
    return replace(schema, fields=fields, defaults=defaults)
