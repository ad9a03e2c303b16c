"""Prints the option tree that Hydra composes from a folder of YAML files.

Trainmedic's own interpreter runs it, and it reads the package as files, importing none of it.
Arguments: the package's folder, the config folder, the config's name, the folders to search besides
(joined as in PATH), and any choices of config groups.
"""

import ast
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, cast

from config_size import OverLimit
from dataclass_source import Classes, fields_of, read_classes
from hydra import initialize_config_dir
from hydra_limits import composed

_KEY = re.compile(r"\s*(\w+):(?:[^#]*\s#\s*(.*))?")
# A project's config folder may be the entire project, with its environments and outputs.
_PATTERNS = ("*.yaml", "[!.]*/*.yaml", "[!.]*/*/*.yaml", "[!.]*/*/*/*.yaml")
_MOST_FILES = 1000


def main(package: Path, folder: Path, name: str, extra: str, choices: list[str]) -> dict[str, Any]:
    own = package / "trainer/config"
    folders = list(dict.fromkeys([folder, *map(Path, filter(None, extra.split(os.pathsep))), own]))
    files = [file for item in folders for file in _config_files(item)]
    sources = sorted(package.glob("**/*.py"))
    configs = [file for file in sources if "config" in str(file.relative_to(package))]
    answer: dict[str, Any] = {"watch": list(map(str, [*folders, *files, *configs]))}
    try:
        defaults = _composed(folders, name, choices)
    except OverLimit as error:
        return answer | {"over_limit": str(error)}
    except Exception as error:
        return answer | {"error": str(error).strip().split("\n")[0] or repr(error)}
    is_verls_own = folder.resolve() == own.resolve()
    own_names = []
    if not is_verls_own:
        with suppress(Exception):  # the project's names must do then
            own_names = list(_composed([own], "ppo_trainer", []))
    groups: dict[str, list[str]] = {}
    for item in folders:
        for file in _config_files(item):
            if file.parent != item:
                groups.setdefault(str(file.parent.relative_to(item)), []).append(file.stem)
    code = "\n".join(file.read_text(errors="replace") for file in sources)
    return answer | {
        "defaults": defaults,
        "own_names": own_names,
        "is_verls_own": is_verls_own,
        "groups": {group: sorted(set(names)) for group, names in groups.items()},
        "classes": dict(_targets(defaults, read_classes(configs))),
        "comments": _comments(files),
        "read": sorted(set(re.findall(r"""(?:\.|['"])([a-z_]\w{2,60})\b""", code))),
        "choices": _choices(code),
    }


def _config_files(folder: Path) -> list[Path]:
    found = (file for pattern in _PATTERNS for file in folder.glob(pattern) if file.is_file())
    return sorted(islice(found, _MOST_FILES))


def _composed(folders: list[Path], name: str, choices: list[str]) -> dict[str, Any]:
    # This also replaces any `pkg://` in the files, which Hydra would import.
    search = json.dumps([f"file://{item}" for item in folders[1:]], ensure_ascii=False)
    with warnings.catch_warnings(), initialize_config_dir(str(folders[0]), version_base=None):
        warnings.simplefilter("ignore")
        tree = composed(name, [f"hydra.searchpath={search}", *choices])
    return dict(leaves(tree, ""))


def leaves(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in cast(dict[Any, Any], node).items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _targets(defaults: dict[str, Any], classes: Classes) -> Iterator[tuple[str, Any]]:
    """Yields each section that becomes a dataclass, with the fields that it takes."""
    for key, target in defaults.items():
        if key.endswith("._target_") and (fields := fields_of(str(target).split(".")[-1], classes)):
            yield key.removesuffix("._target_"), fields


def _comments(files: list[Path]) -> dict[str, str]:
    """Returns comments by `file.key` and by bare key, since a file does not say where it lands."""
    comments: dict[str, str] = {}
    for file in files:
        above: list[str] = []
        for line in file.read_text(errors="replace").splitlines():
            if line.lstrip().startswith("#"):
                above.append(line.strip("# \t"))
                continue
            if (key := _KEY.match(line)) and (text := key[2] or " ".join(above)):
                comments.setdefault(f"{file.parent.name}.{key[1]}", text[:400])
                comments.setdefault(key[1], text[:400])
            above = []
    return comments


def _choices(code: str) -> dict[str, list[str]]:
    """Returns the lists of allowed values that verl keeps in its code."""
    estimators = re.search(r"class AdvantageEstimator\b.*?\n\n\n", code, re.DOTALL)
    found = {"estimators": re.findall(r"""= ['"](\w+)['"]""", estimators[0] if estimators else "")}
    found["estimators"] += re.findall(r"""@register_adv_est\(['"](\w+)""", code)
    for name, variable in (("loggers", "supported_backend"), ("modes", "valid_loss_agg_modes")):
        listed = re.search(rf"\b{variable} = (\[[\w\s,'\"-]*\])", code)
        found[name] = ast.literal_eval(listed[1]) if listed else []
    return found


if __name__ == "__main__":
    found = main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4], sys.argv[5:])
    print(json.dumps(found, default=str))
