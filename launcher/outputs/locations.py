"""Finds every place that a run writes to, whichever layer of its config names it."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from ...triage.core.roles import Role
from ..host.small_files import exists
from ..options.config import Config
from ..options.hydra_source import RUN_DIR, RUN_DIR_REFERENCE
from .checkpoints import output_folder

# `main` is where a model goes, `extra` holds logs and dumps, and `unclear` may be an input.
OutputKind = Literal["main", "extra", "unclear"]

_PLACE = r"_?(?:dir|directory|path|folder|root|file)"
_MAIN = re.compile(
    rf"(?:\w+_)?(?:outputs?|out|save|saving|results?|run|exp|experiment|work|export){_PLACE}"
    r"|output|out|save_to|dirpath|storage_path|default_(?:root|local)_dir"
)
_EXTRA = re.compile(
    rf"(?:\w+_)?(?:logs?|logging|dump|tensorboard|tb|metrics?|artifacts?){_PLACE}"
    r"|(?:rollout|validation)_data_dir|default_hdfs_dir|hub_model_id"
)
_CHECKPOINTS = re.compile(rf"(?:\w+_)?(?:ckpts?|checkpoints?){_PLACE}")
_INPUT = re.compile(r"(?:^|_)(?:load|resume|restore|pretrained|init|from|input|teacher|ref)_")
_NO_PLACE = re.compile(
    r"(?i)|-|none|null|true|false|auto|\(on\)|\?\?\?|json|text|csv|stdout|/dev/.*"
)
_STEP = re.compile(r"(?:checkpoint|global_step|step|epoch|iter)[-_=]?\d+")


class Output(NamedTuple):
    name: str  # of the option or the variable
    text: str  # its value, with `${...}` left as it is
    location: str  # its real path, or its text where only the run can work that out
    kind: OutputKind
    is_variable: bool = False
    is_derived: bool = False  # it is made from another output, and moves with it


def find_outputs(config: Config) -> list[Output]:
    """Returns the framework's own output folder, and every option that is named like an output."""
    spec, checkpoints = config.spec.outputs, config.spec.checkpoints
    folder, outputs = output_folder(config), list[Output]()
    in_folder = set(re.findall(r"\{(.*?)\}", "".join(checkpoints.folders if checkpoints else ())))
    if folder and checkpoints:
        name = config.roles.get(Role.OUTPUT_FOLDER) or config.roles[Role.EXPERIMENT_NAME]
        text = config.raw(name) if config.maybe(name) else str(folder)
        outputs.append(Output(name, str(text), os.path.realpath(folder), "main"))
    named = {*spec.options, RUN_DIR, config.schema.source.passed_as.get("default_root_dir")}
    for name in (name for name in config.all_names() if name in named or _sounds_like_output(name)):
        is_idle = not config.is_set(name) and any(part in name for part in spec.idle)
        text = config.raw(name)
        if isinstance(text, str) and not is_idle and not (folder and name in in_folder):
            kind = "extra" if name in spec.options else _kind(config, name, text)
            if kind and not _NO_PLACE.fullmatch(text) and text != "${hydra:runtime.cwd}":
                outputs.append(Output(name, text, _location(config, name, text), kind))
    for name in dict.fromkeys([*spec.variables, *config.settings.env]):
        text = config.variable(name) or ""
        kind = "extra" if name in spec.variables else _kind(config, name, text)
        if kind and not _NO_PLACE.fullmatch(text):
            outputs.append(Output(name, text, _real_path(config, text), kind, is_variable=True))
    return [item._replace(is_derived=_is_derived(item, outputs)) for item in outputs]


def _kind(config: Config, name: str, text: str) -> OutputKind | None:
    if name == RUN_DIR:
        script = config.schema.hydra_script
        return "main" if script and script.uses_run_dir else "extra"
    if name == config.schema.source.passed_as.get("default_root_dir"):
        return "main"
    leaf = _leaf(name)
    if _INPUT.search(leaf):
        return None
    if _MAIN.fullmatch(leaf) or (leaf == "save" and "/" in text):
        return "main"
    if _EXTRA.fullmatch(leaf):
        return "extra"
    return (
        _checkpoint_kind(Path(_location(config, name, text)))
        if _CHECKPOINTS.fullmatch(leaf)
        else None
    )


@lru_cache(maxsize=4096)  # each member of a sweep asks about each of verl's 900 options
def _sounds_like_output(name: str) -> bool:
    leaf = _leaf(name)
    return leaf == "save" or any(kind.fullmatch(leaf) for kind in (_MAIN, _EXTRA, _CHECKPOINTS))


def _leaf(name: str) -> str:
    return name.rpartition(".")[2].replace("-", "_").lower()


def _checkpoint_kind(path: Path) -> OutputKind | None:
    """Tells by what is there, since programs use names such as `ckpt_path` both ways."""
    if os.path.isfile(path) or _STEP.match(path.name):  # noqa: PTH113 (never raises)
        return None
    try:
        names = [item.name for item in path.iterdir()] if exists(path) else []
    except OSError:
        return "unclear"
    return "main" if not names or any(map(_STEP.match, names)) else "unclear"


def _location(config: Config, name: str, text: str) -> str:
    value = config.maybe(name)
    return text if value is None else _real_path(config, str(value))


def _real_path(config: Config, text: str) -> str:
    return text if "://" in text or "\0" in text else os.path.realpath(config.home_path(text))


def _is_derived(output: Output, outputs: list[Output]) -> bool:
    names = {other.name for other in outputs}
    follows_hydra = RUN_DIR in names and RUN_DIR_REFERENCE.match(output.text)
    return bool(follows_hydra) or any(output.text.startswith(f"${{{name}}}") for name in names)
