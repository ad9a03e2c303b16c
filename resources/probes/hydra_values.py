"""Prints the values that Hydra composes from a script's config folder, and its config groups.

Trainmedic's own interpreter runs it, and it imports none of the user's code.
Arguments: the config folder, the config's name, the configs that the code registers as JSON, and
any choices of config groups.
"""

import json
import re
import sys
import warnings
from itertools import islice
from pathlib import Path
from typing import Any

from config_size import OverLimit
from hydra import initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.errors import MissingConfigException
from hydra_limits import composed
from hydra_tree import leaves

_MOST_WATCHED = 2000
_MOST_ATTEMPTS = 12
_NOT_GROUPS = {"outputs", "multirun", "lightning_logs", "logs", "wandb"}


def main(folder: Path, name: str, stored: list[Any], choices: list[str]) -> dict[str, Any]:
    # The folder may be the entire project, with its environments and outputs.
    patterns = ("*.yaml", "[!.]*/*.yaml", "[!.]*/[!.]*/*.yaml", "[!.]*/[!.]*/[!.]*/*.yaml")
    found = (file for pattern in patterns for file in sorted(folder.glob(pattern)))
    own = (file for file in found if file.relative_to(folder).parts[0] not in _NOT_GROUPS)
    files = list(islice(own, _MOST_WATCHED))
    groups: dict[str, list[str]] = {}
    for file in files:
        groups.setdefault(str(file.parent.relative_to(folder)), []).append(file.stem)
    for stored_name, _, group, _ in stored:
        groups.setdefault(group or ".", []).append(stored_name)
    answer: dict[str, Any] = {
        "watch": list(map(str, {folder, *files, *(file.parent for file in files)})),
        "configs": groups.pop(".", []),
        "groups": groups,
        "respelled": {},
    }
    try:
        with warnings.catch_warnings(), initialize_config_dir(str(folder), version_base=None):
            warnings.simplefilter("ignore")
            for arguments in stored:
                ConfigStore.instance().store(*arguments)
            tree = _composed(name, choices, answer["respelled"])
    except OverLimit as error:
        return answer | {"over_limit": str(error)}
    except Exception as error:
        return answer | {"error": str(error).strip().split("\n")[0] or repr(error)}
    hydra = tree.pop("hydra")
    values = dict(leaves(tree, ""))
    values |= {"hydra.run.dir": hydra["run"]["dir"], "hydra.job.chdir": hydra["job"]["chdir"]}
    values["hydra.mode"] = getattr(hydra["mode"], "name", None)
    return answer | {"values": values, "chosen": hydra["runtime"]["choices"]}


def _composed(name: str, choices: list[str], respelled: dict[str, str]) -> dict[str, Any]:
    """Composes the config, and notes each group that Hydra takes only in another spelling."""
    pairs = [word.partition("=") for word in choices]
    attempts = 0
    while True:
        words = [respelled.get(key, key) + equals + value for key, equals, value in pairs]
        try:
            # An empty search path replaces any `pkg://` in the files, which Hydra would import.
            return composed(name, ["hydra.searchpath=[]", *words], with_hydras=True)
        except Exception as error:
            attempts += 1
            change = _respelling(str(error), [key for key, _, _ in pairs if key not in respelled])
            if attempts > _MOST_ATTEMPTS or not (change or _stand_in_for_plugin(error)):
                raise
            respelled |= change


def _respelling(message: str, keys: list[str]) -> dict[str, str]:
    for key in keys:
        group = key.lstrip("+")
        if f"Could not override '{key}'" in message:
            moved = re.search(r"Did you mean to override (\S+)\?", message)
            return {key: moved[1] if moved else f"+{key}"}
        is_listed = f"Multiple values for {group}." in message or (
            message.startswith(f"{group} appears more than once")
        )
        if is_listed and key != group:
            return {key: group}
    return {}


def _stand_in_for_plugin(error: Exception) -> bool:
    """Registers an empty config for one that a plugin in the user's environment provides."""
    missing = error.missing_cfg_file if isinstance(error, MissingConfigException) else None
    if not missing or not missing.startswith("hydra/"):
        return False
    group, _, name = missing.rpartition("/")
    ConfigStore.instance().store(name, {}, group)
    return True


if __name__ == "__main__":
    found = main(Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]), sys.argv[4:])
    print(json.dumps(found, default=str))
