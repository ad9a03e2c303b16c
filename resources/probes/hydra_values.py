"""Prints the values that Hydra composes from a script's config folder.

Trainmedic's own interpreter runs it, and it imports none of the user's code.
Arguments: the config folder, the config's name, and any choices of config groups.
"""

import json
import sys
import warnings
from itertools import islice
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra_tree import leaves
from omegaconf import OmegaConf

_MOST_WATCHED = 2000


def main(folder: Path, name: str, choices: list[str]) -> dict[str, Any]:
    # The folder may be the entire project, with its environments and outputs.
    patterns = ("*.yaml", "[!.]*/*.yaml", "[!.]*/*/*.yaml")
    files = islice((file for pattern in patterns for file in folder.glob(pattern)), _MOST_WATCHED)
    watch = list(map(str, [folder, *files]))
    try:
        with warnings.catch_warnings(), initialize_config_dir(str(folder), version_base=None):
            warnings.simplefilter("ignore")
            # An empty search path replaces any `pkg://` in the files, which Hydra would import.
            config = compose(name, ["hydra.searchpath=[]", *choices], return_hydra_config=True)
    except Exception as error:
        return {"watch": watch, "error": str(error).strip().split("\n")[0] or repr(error)}
    tree = cast(dict[str, Any], OmegaConf.to_container(config))
    hydra = tree.pop("hydra")
    own = {"hydra.run.dir": hydra["run"]["dir"], "hydra.job.chdir": hydra["job"]["chdir"]}
    return {"watch": watch, "values": dict(leaves(tree, "")) | own}


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]), default=str))
