"""Checks the classes that `_target_` keys name, and the keys that Hydra passes to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding, Fix, Severity
from ....triage.core.near_misses import closest
from ...host.near_paths import nearest_path
from ...host.probes import package_folder
from ...options.config import Config
from ...options.option_findings import option_finding
from ...options.program_source import Module, module_path, read_module
from ...options.schema import HydraScript
from ...options.values import shown
from ...settings.launchers import started
from ..lightning.trainer_rules import removed_option

_NEAREST = "That is the nearest name; see that it fits."
_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.\w+)+")
_DEFINED = re.compile(r"^(?:class|def) (\w+)", re.MULTILINE)
_HAS_HIDDEN_NAMES = re.compile(r"import \*|def __getattr__|LazyModule|lazy_loader|globals\(\)")


def target_findings(config: Config, script: HydraScript) -> Iterator[Finding]:
    for name in config.all_names():
        section, _, leaf = name.rpartition(".")
        if leaf == "_target_" and _DOTTED.fullmatch(target := str(config.maybe(name))):
            yield from _misspelt_target(config, name, target, _severity(script, section))
        elif section in config.schema.source.closed_sections and not leaf.startswith("_"):
            yield from _unknown_parameter(config, name, _severity(script, section))


def _severity(script: HydraScript, section: str) -> Severity:
    """A section fails only if it is built, which is likely where the script reads it."""
    return "error" if section.partition(".")[0] in script.keys_in_code else "warning"


def _unknown_parameter(config: Config, name: str, severity: Severity) -> Iterator[Finding]:
    section, _, leaf = name.rpartition(".")
    parameters = config.schema.source.closed_sections[section]
    is_deleted = config.syntax.read(config.words, f"~{name}") is not None
    if leaf in parameters or is_deleted or any(name in item.options for item in config.problems):
        return
    text = config.syntax.read(config.words, name)
    if text is None:  # a script may take such a key of its files out before it builds the class
        text, severity = config.syntax.quote(shown(config.raw(name)) or "null"), "warning"
    if not (found := removed_option(config, name, text)):
        fixes = [Fix(f"Remove {name}", "Its value is lost.", "changes-training", {name: None})]
        if meant := closest(leaf, parameters, 0.7):
            changes = {name: None, f"{section}.{meant}": text}
            fixes.insert(0, Fix(f"Use {section}.{meant}", _NEAREST, "changes-training", changes))
        explanation = f"The class that `{section}._target_` names has no such parameter."
        title = f"There is no option {name}"
        found = option_finding("unknown-option", title, explanation, name, fixes)
    yield replace(found, severity=severity)


def _misspelt_target(
    config: Config, name: str, target: str, severity: Severity
) -> Iterator[Finding]:
    owner, _, leaf = target.rpartition(".")
    path = _file_of(config, target)
    if not path:
        near = _meant_module(config, owner, leaf)
        meant, title = near and f"{near}.{leaf}", f"The project has no module {owner}"
    elif leaf not in {path.stem, path.parent.name}:
        near = _meant_name(read_module(path), leaf)
        meant, title = near and f"{owner}.{near}", f"{owner} has no {leaf}"
    else:
        return
    if meant:
        fixes = [Fix(f"Use {meant}", _NEAREST, "changes-training", {name: meant})]
        explanation = f"Hydra stops with `Error locating target '{target}'`."
        yield option_finding("unknown-target", title, explanation, name, fixes, severity)


def _meant_module(config: Config, owner: str, leaf: str) -> str | None:
    """Returns a module of the project that has a similar name, and defines the class."""
    for root in (script_folder(config), config.path(".")):
        file = nearest_path(str(root), owner.replace(".", "/") + ".py")
        if file and leaf in _DEFINED.findall(read_module(root / file).text):
            return file.removesuffix(".py").replace("/", ".")
    return None


def script_folder(config: Config) -> Path:
    program = started(config.settings.command)
    return program.source(config.settings.folder).parent if program else config.path(".")


def _file_of(config: Config, target: str) -> Path | None:
    """Returns the file of the target's module, in the project or in an installed package."""
    settings, top = config.settings, target.partition(".")[0]
    if path := module_path(target, script_folder(config), Path(settings.folder)):
        return path
    with suppress(UserError):
        if folder := package_folder(settings, top):
            return module_path(target, folder.parent, folder.parent)
    return None


@lru_cache(maxsize=256)
def _meant_name(module: Module, name: str) -> str | None:
    """Returns a similar name in a module whose text lacks this one."""
    words = set(re.findall(r"[A-Za-z_]\w+", module.text))
    if name in words or _HAS_HIDDEN_NAMES.search(module.text):
        return None
    alike = (word for word in words if word[0].isupper() == name[0].isupper())
    return closest(name, _DEFINED.findall(module.text), 0.65) or closest(name, alike, 0.75)
