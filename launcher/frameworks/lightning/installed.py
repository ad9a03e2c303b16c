"""Reads the installed Lightning's options and choices from its source."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec import structs

from ....triage.core.errors import UserError
from ...host.probes import package_folder
from ...host.small_files import read_small
from ...options.class_source import Parameters, class_parameters
from ...options.program_source import Module, last_name, literal, read_module
from ...settings import Settings

_ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps", "tpu")
_REGISTERING = re.compile(r"def register_strategies\(.*?(?=\n    (?:def |@)|\Z)", re.DOTALL)
_REGISTERED_NAME = re.compile(r'\(\s*"(\w+)",')
_STRATEGY_NAME = re.compile(r'strategy_name = "(\w+)"')


@dataclass(frozen=True, eq=False)
class Installed:
    """Describes one installation. It is empty where Lightning's files were not found."""

    trainer: Module | None = None
    why_unread: str | None = None

    def trainer_parameters(self, section: str) -> Parameters:
        if not self.trainer:
            return Parameters({}, {})
        found = class_parameters("Trainer", self.trainer, str(self.trainer.path.parent), section)
        fields = dict(found.fields)
        for keyword, choices in self.choices.items():
            if (name := f"{section}.{keyword}".lstrip(".")) in fields:
                fields[name] = structs.replace(fields[name], choices=choices, type="choice")
        return found._replace(fields=fields)

    @cached_property
    def choices(self) -> dict[str, tuple[str, ...]]:
        if not self.trainer:
            return {}
        package = self.trainer.path.parents[1]
        found = {
            "accelerator": _ACCELERATORS,
            "precision": _precisions(package),
            "strategy": _strategies(package),
        }
        return {keyword: choices for keyword, choices in found.items() if choices}


def installed_lightning(settings: Settings, package: str) -> Installed:
    try:
        folder = package_folder(settings, package)
    except UserError as error:
        return _installed(None, str(error))
    if not folder:
        return _installed(None, f"`{settings.python}` has no {package}.")
    inner = folder / "pytorch" if package == "lightning" else folder
    trainer = read_module(inner / "trainer/trainer.py")
    if not trainer.text:
        return _installed(None, f"`{folder}` holds no Trainer.")
    return _installed(trainer, None)


_installed = lru_cache(maxsize=8)(Installed)


def _precisions(package: Path) -> tuple[str, ...]:
    fabric = "fabric" if package.name == "pytorch" else "lightning_fabric"
    module = read_module(package.parent / fabric / "plugins/precision/precision.py")
    values: list[str] = []
    for node in module.tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Subscript):
            is_listed = last_name(node.value.value) == "Literal"
            if is_listed and last_name(node.targets[0]).startswith("_PRECISION_INPUT"):
                values += map(str, literal(node.value.slice, ()))
    return tuple(dict.fromkeys(values))


def _strategies(package: Path) -> tuple[str, ...]:
    names: list[str] = []
    for path in sorted(package.glob("strategies/*.py")):
        text = read_small(path)
        names += _STRATEGY_NAME.findall(text)
        for method in _REGISTERING.findall(text):
            names += _REGISTERED_NAME.findall(method)
    return tuple(dict.fromkeys(["auto", *names])) if names else ()
