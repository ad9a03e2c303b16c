"""Reads the installed verl's options from its files."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from ....triage.core.errors import UserError
from ...host.interpreters import is_easyr1
from ...host.probes import Answer, built_from, package_folder, read_files
from ...options.discovered import discovered_field, joined
from ...options.fields import Field
from ...options.hydra_overrides import group_choices, sort_words
from ...options.schema import ApiVersion, HydraTree, Schema, Unrunnable
from ...options.values import type_named
from ...settings import Settings
from ..base import Framework

_HYDRA_MAIN = re.compile(
    r"""hydra\.main\(\s*config_path=['"](.*?)['"],\s*config_name=['"](.*?)['"]"""
)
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


def discover(framework: Framework, settings: Settings, module: str) -> Schema:
    package = package_folder(settings, "verl")
    if not package:
        raise UserError(f"`{settings.python}` has no verl.")
    if is_easyr1(package):
        raise Unrunnable(f"The `verl` in `{package.parent}` is EasyR1, which uses that name too.")
    command = settings.command
    words = sort_words(command[framework.options_start(command) :])
    if any(word.lstrip("+").startswith("hydra.searchpath") for word in words.overrides):
        raise UserError("`hydra.searchpath` brings in options from other packages.")
    entry = _entry_file(module, package, settings)
    folder, name = _default_config(entry)
    folder = entry.parent / words.flags.get("path", folder)
    name = words.flags.get("name", name).removesuffix(".yaml")
    extra = (
        str(Path(settings.folder, words.flags["dir"]).absolute()) if "dir" in words.flags else ""
    )
    if extra and not (folder / f"{name}.yaml").is_file():
        folder, extra = Path(extra), str(folder)
    arguments = (str(package), str(folder), name, extra)
    answer = read_files("hydra_tree", *arguments)
    if choices := group_choices(words, answer.get("groups", {})):
        answer = read_files("hydra_tree", *arguments, *choices)
    if "error" in answer:
        raise Unrunnable(f"Hydra cannot compose the config: {answer['error']}")
    return built_from(answer, partial(_schema, framework, package))


def _entry_file(module: str, package: Path, settings: Settings) -> Path:
    top, *rest = module.split(".")
    root = package if top == "verl" else Path(settings.folder, top).absolute()
    if top == "agentlightning":
        root, rest = package_folder(settings, top) or root, [*rest, "entrypoint"]
    return root.joinpath(*rest).with_suffix(".py")


def _default_config(entry: Path) -> tuple[str, str]:
    try:
        found = _HYDRA_MAIN.search(entry.read_text(errors="replace"))
    except OSError as error:
        raise UserError(f"Cannot read `{entry}`: {error.strerror}.") from None
    if not found:
        raise UserError(f"`{entry}` does not say which config it uses.")
    return "." if found[1].startswith("pkg://") else found[1], found[2]


def _schema(framework: Framework, package: Path, answer: Answer) -> Schema:
    defaults: dict[str, Any] = answer["defaults"]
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
            found[name] = structs.replace(
                found[name], choices=tuple(choices), is_closed=key != "estimators"
            )
    api_version = next(
        (api_version for api_version, key in _FIRST_TO_HAVE if key in defaults or key in sections),
        (0, 2),
    )
    tree = HydraTree(sections, answer["groups"], classes, set(answer["read"]))
    fields = joined(framework.fields, dict(sorted(found.items())))
    return Schema(fields, defaults, True, _version(package), api_version, str(package), hydra=tree)


def _version(package: Path) -> str | None:
    with suppress(OSError):
        return (package / "version/version").read_text(errors="replace").strip()[:30]
    return None
