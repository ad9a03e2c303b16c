"""Prints the option tree that Hydra composes from a folder of YAML files.

Trainmedic's own interpreter runs it, and it reads the package as files, importing none of it.
Arguments: the package's folder, the config folder, the config's name, a folder to search besides
(or nothing), and any choices of config groups.
"""

import ast
import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from dataclass_source import Classes, fields_of, read_classes
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

_KEY = re.compile(r"\s*(\w+):(?:[^#]*\s#\s*(.*))?")


def main(package: Path, folder: Path, name: str, extra: str, choices: list[str]) -> dict[str, Any]:
    folders = list(
        dict.fromkeys([folder, package / "trainer/config", *map(Path, filter(None, [extra]))])
    )
    files = [file for item in folders for file in sorted(item.glob("**/*.yaml"))]
    sources = sorted(package.glob("**/*.py"))
    configs = [file for file in sources if "config" in str(file.relative_to(package))]
    answer: dict[str, Any] = {"watch": list(map(str, [*folders, *files, *configs]))}
    # This also replaces any `pkg://` in the files, which Hydra would import.
    search = json.dumps([f"file://{item}" for item in folders[1:]], ensure_ascii=False)
    try:
        with warnings.catch_warnings(), initialize_config_dir(str(folder), version_base=None):
            warnings.simplefilter("ignore")
            tree = OmegaConf.to_container(compose(name, [f"hydra.searchpath={search}", *choices]))
    except Exception as error:
        return answer | {"error": str(error).strip().split("\n")[0] or repr(error)}
    defaults = dict(leaves(tree, ""))
    groups: dict[str, list[str]] = {}
    for item in folders:
        for file in item.glob("*/**/*.yaml"):
            groups.setdefault(str(file.parent.relative_to(item)), []).append(file.stem)
    code = "\n".join(file.read_text(errors="replace") for file in sources)
    return answer | {
        "defaults": defaults,
        "groups": {group: sorted(set(names)) for group, names in groups.items()},
        "classes": dict(_targets(defaults, read_classes(configs))),
        "comments": _comments(files),
        "read": sorted(set(re.findall(r"""(?:\.|['"])([a-z_]\w{2,60})\b""", code))),
        "choices": _choices(code),
    }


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
