"""Finds the options that play each role in the user's own program, by their usual names."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache

from ...triage.core.roles import Role
from ..settings.syntax import Flags
from .config import Config
from .spec import framework_spec

# These roles are the launcher's, or name inputs, which only a plain flag is trusted to do.
EXACT_ROLES = {Role.MODEL, Role.TRAIN_FILES, Role.VAL_FILES, Role.GPU_COUNT, Role.PORT, Role.SCRIPT}
_TEXT_ROLES = {Role.RESUME, Role.OUTPUT_FOLDER, Role.ACCELERATOR, Role.ATTENTION}
_SWITCH_ROLES = {Role.GRADIENT_CHECKPOINTING, Role.TRUST_REMOTE_CODE}
_ABOUT_SOMETHING_ELSE = re.compile(
    r"(?:^|[._])(?:val|valid|validation|eval|evaluation|test|predict|inference|generation|teacher"
    r"|ref|scheduler|warmup|wandb|hydra|profiler)(?:$|[._])"
)
_SECTIONS_THAT_RESUME = {"", "trainer", "train", "training", "checkpoint", "fit"}


def usual_roles(config: Config) -> dict[Role, str]:
    """Returns each role's option. Where two options are equally likely, the role has none."""
    roles: dict[Role, str] = {}
    names = (*config.schema.defaults, *config.file_values, *config.given)
    for role, candidates in _by_role(names).items():
        fitting = [name for name in candidates if _fits(config, name, role)]
        ranked = sorted((_rank(config, name, role), name) for name in fitting)
        if ranked and (len(ranked) == 1 or ranked[0][0] != ranked[1][0]):
            roles[role] = ranked[0][1]
    source = config.schema.source
    for keyword, name in source.passed_as.items():
        if found := _usual_names().get(keyword):
            roles[found[0]] = name
    if source.uses_lightning and (devices := trainer_option(config, "devices")):
        roles[Role.GPU_COUNT] = devices
    return roles


def trainer_option(config: Config, keyword: str) -> str | None:
    """Returns the option that gives Lightning's Trainer one of its arguments."""
    if name := config.schema.source.passed_as.get(keyword):
        return name
    return next(filter(config.has, (f"trainer.{keyword}", keyword)), None)


def synonyms(config: Config) -> dict[str, str]:
    """Returns the program's own option for each usual name, such as `lr` for `learning_rate`."""
    roles = usual_roles(replace(config, given={}))
    own = {name: roles[role] for name, (role, _) in _usual_names().items() if role in roles}
    return {**config.schema.source.passed_as, **own}


@cache
def _usual_names() -> dict[str, tuple[Role, int]]:
    """Returns each usual name's role, and its place among that role's names."""
    table = framework_spec("script").role_candidates(None)
    return {
        name: (role, place)
        for role, names in table.items()
        if role not in EXACT_ROLES
        for place, name in enumerate(names)
    }


@lru_cache(maxsize=32)
def _by_role(names: tuple[str, ...]) -> Mapping[Role, list[str]]:
    found: dict[Role, list[str]] = {}
    for name in dict.fromkeys(names):
        section, leaf = _parts(name)
        if leaf in _usual_names() and not _ABOUT_SOMETHING_ELSE.search(section):
            found.setdefault(_usual_names()[leaf][0], []).append(name)
    return found


def _parts(name: str) -> tuple[str, str]:
    section, _, leaf = name.lower().replace("-", "_").rpartition(".")
    return section.removesuffix(".init_args"), leaf


def _rank(config: Config, name: str, role: Role) -> tuple[bool, bool, int, int, bool]:
    """Puts first the option that others refer to, the least nested, and the most usual name."""
    section, leaf = _parts(name)
    is_reference = re.fullmatch(r"\$\{[\w.]+\}", str(config.raw(name))) is not None
    is_weak = role == Role.RESUME and is_switch(config, name)
    depth = len(section.split(".")) if section else 0
    return is_reference, is_weak, depth, _usual_names()[leaf][1], "train" not in section


def _fits(config: Config, name: str, role: Role) -> bool:
    """Returns whether the option takes the kind of value that a remedy would give the role."""
    schema = config.schema
    if schema.is_strict and name not in schema.fields and name not in config.file_values:
        return False
    field = schema.fields.get(name)
    value = config.file_values.get(name, schema.defaults.get(name, config.raw(name)))
    if isinstance(value, dict | list) or (field and field.type == "list"):
        return False
    if role == Role.RESUME:
        return _resumes(config, name)
    if role in _SWITCH_ROLES or is_switch(config, name):
        return role in _SWITCH_ROLES
    is_number = type(value) in {int, float} or bool(field and field.type in {"int", "float"})
    return not (role in _TEXT_ROLES and is_number)


def is_switch(config: Config, name: str) -> bool:
    field = config.schema.fields.get(name)
    if field and field.choices == (Flags.BARE,):
        return True
    value = config.schema.defaults.get(name, config.maybe(name))
    return isinstance(value, bool) or value == Flags.BARE


def _resumes(config: Config, name: str) -> bool:
    """Programs also use names such as `ckpt_path` for pretrained weights and for their output."""
    section, leaf = _parts(name)
    if leaf.startswith("resume"):
        return True
    is_optional = not config.schema.defaults.get(name) and name not in config.schema.source.required
    if section not in _SECTIONS_THAT_RESUME or not is_optional or is_switch(config, name):
        return False
    if not (value := config.maybe(name)):
        return True
    is_file = os.path.isfile(config.path(str(value)))  # noqa: PTH113 (never raises)
    return is_file or (config.schema.source.uses_lightning and str(value).endswith(".ckpt"))
