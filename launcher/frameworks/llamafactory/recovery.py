"""Turns the torchrun command that LLaMA-Factory starts back into its own."""

from ...settings.launchers import started
from ...settings.syntax import Flags
from ..base import Command, Recovered

# On one node, these are its own choice, and the port is another at each start.
_FOR_SEVERAL_NODES = ("NNODES", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT")


def from_torchrun(inner: Command) -> Recovered | None:
    found = started(inner)
    if not found or not found.program.endswith("llamafactory/launcher.py"):
        return None
    flags = {
        item.name.replace("-", "_").upper(): item.value or ""
        for item in Flags().split(found.words)
        if item.name
    }
    if "RDZV_ID" in flags:  # an elastic launch, which runs as it is
        return None
    names = ("NPROC_PER_NODE", *(_FOR_SEVERAL_NODES if flags.get("NNODES", "1") != "1" else ()))
    env = {"FORCE_TORCHRUN": "1", **{name: flags[name] for name in names if name in flags}}
    return Recovered(("llamafactory-cli", "train", *inner[found.options_start :]), env)
