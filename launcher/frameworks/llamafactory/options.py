"""Reads LLaMA-Factory's options and chat templates from its source."""

import re
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from ...host.small_files import read_small, stamp
from ...options.schema import Schema
from ...settings import Settings
from ..base import Framework
from ..hf_trainer.discovery import source_schema
from ..hf_trainer.schema import TrainerSchema

_VERSION = re.compile(r'^VERSION = "([\w.+]+)"', re.MULTILINE)
_REGISTRATION = re.compile(r"^_?register_template\(", re.MULTILINE)
_NAME = re.compile(r"""\bname=["']([^"']+)["']""")


class Templates(NamedTuple):
    every: list[str]
    for_text: list[str]  # the others need a multimodal model


def discover(framework: Framework, settings: Settings, folder: Path) -> Schema:
    parser, adjust = folder / "hparams/parser.py", partial(_adjusted, folder=folder)
    return source_schema(framework, settings, parser, classes="_TRAIN_ARGS", adjust=adjust)


def _adjusted(schema: TrainerSchema, folder: Path) -> TrainerSchema:
    """Takes the version from the source, since a checkout need not be installed."""
    fields, found = dict(schema.fields), _VERSION.search(read_small(folder / "extras/env.py"))
    if "template" in fields:
        fields["template"] = structs.replace(
            fields["template"], choices=tuple(templates(folder).every)
        )
    version = found[1] if found else schema.version
    numbers = tuple(map(int, re.findall(r"\d+", version or "")[:3]))
    return replace(
        schema, fields=fields, version=version, api_version=numbers or None, folder=str(folder)
    )


def templates(folder: Path) -> Templates:
    """Returns the templates as they are now, since users add their own to that file."""
    path = folder / "data/template.py"
    return _templates(path, stamp(path))


@lru_cache(maxsize=4)
def _templates(path: Path, _changed: int | None) -> Templates:
    calls = [call.partition("\n)")[0] for call in _REGISTRATION.split(read_small(path))[1:]]
    named = {found[1]: call for call in calls if (found := _NAME.search(call))}
    return Templates(list(named), [name for name, call in named.items() if "mm_plugin" not in call])


def template_of_model(folder: Path, model: str) -> str | None:
    """Returns the template that LLaMA-Factory's own table gives a model of this name."""
    groups = read_small(folder / "extras/constants.py").split("\nregister_model_group(")[1:]
    name = f'/{Path(model).name.lower()}"'
    group = next((group for group in groups if name in group.lower()), "")
    found = re.search(r'template="([^"]+)"', group)
    return found and found[1]
