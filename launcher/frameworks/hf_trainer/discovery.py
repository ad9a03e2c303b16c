"""Reads a program's options from its source, and from that of the installed libraries."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ....triage.core.errors import UserError
from ...host.probes import Answer, Packages, built_from, packages, read_files
from ...host.small_files import exists, read_small
from ...options.schema import Schema
from ...settings import Settings
from ..base import Framework
from .schema import TrainerSchema, api_version_of, trainer_schema
from .traits import TRANSFORMERS

_LIBRARIES = ("transformers", "trl", "peft", "accelerate", "torch")
_PARENTS_SEARCHED = 3
_DEFAULT_OUTPUT = "trainer_output"


def installed_folder(settings: Settings, module: str) -> Path:
    """Returns the folder of a package that the run's interpreter has, or raises a UserError."""
    if folder := packages(settings).folders.get(module):
        return Path(folder)
    raise UserError(f"`{settings.python}` has no {module}.")


def source_schema(
    framework: Framework,
    settings: Settings,
    program: Path,
    *,
    classes: str = "",
    launchers: Sequence[Path] = (),
    adjust: Callable[[TrainerSchema], TrainerSchema] | None = None,
) -> Schema:
    """Returns the options of a program, or raises a UserError.

    `classes` names the program's list of dataclasses, if it has several parsers. The flags of the
    `launchers` are read too. `adjust` adds what the framework knows beyond its source.
    """
    found = packages(settings)
    request = {
        "program": str(program),
        "roots": _search_roots(settings, program, found),
        "packages": {name: found.folders[name] for name in _LIBRARIES if name in found.folders},
        "classes": classes,
        "launchers": list(map(str, launchers)),
    }
    answer = read_files("trainer_program", json.dumps(request))
    if "error" in answer:
        raise UserError(f"The options of `{program.name}` cannot be read. {answer['error']}")
    if exists(arguments := program.with_suffix(".args")):
        raise UserError(f"The script also takes options from `{arguments.name}`.")
    # "Treat as" can ask for the same answer under two frameworks.
    schemas = built_from(answer, lambda _: dict[object, Schema]())
    key = (framework.id, framework.schema_key(settings.command))
    if key not in schemas:
        schema = _schema(framework, settings, answer, found, read_small(program))
        schemas[key] = adjust(schema) if adjust else schema
    return schemas[key]


def _search_roots(settings: Settings, program: Path, found: Packages) -> list[str]:
    """Returns where its imports may be. The parents stand in for a project installed with -e."""
    folder = Path(settings.folder).absolute()
    named = settings.env.get("PYTHONPATH", os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    roots = [program.parent, *(folder / name for name in named if name), folder, folder / "src"]
    roots += program.parents[1:_PARENTS_SEARCHED]
    if library := found.folders.get(TRANSFORMERS):
        roots.append(Path(library).parent)
    return list(dict.fromkeys(map(str, roots)))


def _schema(
    framework: Framework, settings: Settings, answer: Answer, found: Packages, source: str
) -> TrainerSchema:
    spec, described = framework.spec, framework.assumed_schema(settings.command).fields.values()
    version = found.versions.get(spec.distribution or "")
    schema = trainer_schema(described, answer, version, found.folders.get(spec.package or ""))
    python = api_version_of(found.versions["python"]) or ()
    transformers = api_version_of(found.versions.get(TRANSFORMERS)) or ()
    trl_parser = Path(found.folders.get("trl", os.sep), "scripts/_hf_argparser.py")
    program = structs.replace(
        schema.program,
        takes_none="TrlParser" in source and "_accept_none" in read_small(trl_parser),
        refuses_short_prefixes=python < (3, 12) and transformers >= (4, 46),
    )
    defaults = dict(schema.defaults)
    if defaults.get("output_dir", "") is None:  # TrainingArguments fills it in
        defaults["output_dir"] = _DEFAULT_OUTPUT
    return replace(schema, program=program, defaults=defaults)
