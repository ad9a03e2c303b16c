"""Reads the installed verl's options from its files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from ....triage.core.errors import UserError
from ...host.interpreters import is_easyr1
from ...host.probes import Answer, ProbeFailed, built_from, package_folder, read_files
from ...host.small_files import exists
from ...options.discovered import discovered_field, joined
from ...options.fields import Field
from ...options.hydra_overrides import group_choices, sort_words
from ...options.releases import ApiVersion
from ...options.schema import HydraTree, Schema, Unrunnable
from ...options.values import type_named
from ...settings import Settings
from ..base import Framework
from .config_location import config_location
from .mirrors import with_mirrored_defaults
from .passed_on import passed_on_fields

# An option, or a section, that each release was the first to have.
_FIRST_TO_HAVE: list[tuple[ApiVersion, str]] = [
    ((0, 9), "trainer.use_v1"),
    ((0, 8), "distillation"),
    ((0, 7, 1), "reward.custom_reward_function"),
    ((0, 7), "reward_manager"),
    ((0, 6), "ray_kwargs"),
    ((0, 5), "actor_rollout_ref.rollout.trace"),
    ((0, 4), "actor_rollout_ref.model.lora_rank"),
    ((0, 3), "data.filter_overlong_prompts"),
]
_CHOICES = {
    "algorithm.adv_estimator": "estimators",
    "actor_rollout_ref.actor.loss_agg_mode": "modes",
    "trainer.logger": "loggers",
}


def discover(framework: Framework, settings: Settings) -> Schema:
    package = _verl_folder(settings)
    command = settings.command
    words = sort_words(command[framework.options_start(command) :])
    if any(word.lstrip("+").startswith("hydra.searchpath") for word in words.overrides):
        raise UserError("`hydra.searchpath` brings in options from other packages.")
    folder, name, extra = config_location(settings, package, words.flags)
    arguments = (str(package), str(folder), name, os.pathsep.join(map(str, extra)))
    answer = read_files("hydra_tree", *arguments)
    if choices := group_choices(words, answer.get("groups", {})):
        answer = read_files("hydra_tree", *arguments, *choices)
    if "error" in answer:
        raise Unrunnable(f"Hydra cannot compose the config: {answer['error']}")
    return built_from(answer, partial(_schema, framework, package))


def _verl_folder(settings: Settings) -> Path:
    """Returns the verl that the run imports, or else the one that its checkout brings along."""
    submodule = Path(settings.folder, "verl", "verl").absolute()
    try:
        package = package_folder(settings, "verl")
    except ProbeFailed:
        if not exists(submodule / "__init__.py"):
            raise
        package = None
    # Python takes the submodule's outer folder for a package without files.
    if not (package and exists(package / "__init__.py")) and exists(submodule / "__init__.py"):
        package = submodule
    if not package or not exists(package / "trainer"):
        raise UserError(f"`{settings.python}` has no verl.")
    if is_easyr1(package):
        raise Unrunnable(f"The `verl` in `{package.parent}` is EasyR1, which uses that name too.")
    return package


def _api_version(names: Iterable[str]) -> ApiVersion:
    listed = "".join(f" {name}." for name in names)
    return next((version for version, key in _FIRST_TO_HAVE if f" {key}." in listed), (0, 2))


def _schema(framework: Framework, package: Path, answer: Answer) -> Schema:
    defaults = with_mirrored_defaults(answer["defaults"])
    comments: dict[str, str] = answer["comments"]
    classes = answer["classes"]
    declared = {
        f"{at}.{key}": item for at, fields in classes.items() for key, item in fields.items()
    }
    sections = {name[: dot.start()] for name in defaults for dot in re.finditer(r"\.", name)}
    found: dict[str, Field] = {}
    for name in {**defaults, **declared}.keys() - sections:
        *parents, leaf = name.split(".")
        if not leaf.startswith("_"):
            own = declared.get(name, {})
            known = (comments.get(f"{parent}.{leaf}") for parent in reversed(parents))
            about = next(filter(None, known), comments.get(leaf, ""))
            default = defaults.get(name, own.get("default"))
            found[name] = discovered_field(name, default, about, type_named(own.get("type", "")))
    for name, key in _CHOICES.items():
        if name in found and (choices := answer["choices"][key]):
            # A project's trainer may know more of them than verl's does.
            is_closed = key != "estimators" and answer["is_verls_own"]
            found[name] = structs.replace(found[name], choices=tuple(choices), is_closed=is_closed)
    found = passed_on_fields({*defaults, *sections}, answer["read"]) | found
    # A project may add an option that a later release has too, so only verl's own names count.
    api_version = _api_version(answer["own_names"] or defaults)
    tree = HydraTree(sections, answer["groups"], classes, set(answer["read"]))
    fields = joined(framework.fields, dict(sorted(found.items())))
    return Schema(fields, defaults, True, _version(package), api_version, str(package), hydra=tree)


def _version(package: Path) -> str | None:
    with suppress(OSError):
        return (package / "version/version").read_text(errors="replace").strip()[:30]
    return None
