"""Reads the installed RLlib's options."""

from ....triage.core.errors import UserError
from ...host.probes import Answer, built_from, packages, probe
from ...options.discovered import discovered_field, joined
from ...options.schema import Schema, Unrunnable
from ...settings import Settings
from ..base import Framework


def discover(framework: Framework, settings: Settings) -> Schema:
    found = packages(settings)
    if not {"ray", "gymnasium"} <= found.folders.keys():
        raise UserError(f"`{settings.python}` has no RLlib.")
    assumed = framework.assumed_schema(settings.command)
    algorithm = framework.argument(settings.command, "algorithm") or assumed.defaults["algorithm"]
    answer = probe(settings, "rllib_options", algorithm, seconds=120)
    if "Unknown trainable" in answer.get("error", ""):
        raise Unrunnable(f"RLlib has no algorithm {algorithm}.")
    if "error" in answer:
        raise UserError(f"Importing RLlib failed with `{answer['error']}`.")

    def build(answer: Answer) -> Schema:
        options = {
            name: discovered_field(name, item["default"], item["help"], "text")
            for name, item in answer["options"].items()
        }
        own = {item.name: item for item in framework.fields if _is_the_drivers(item.name)}
        defaults = dict(assumed.defaults)
        defaults |= {name: item["default"] for name, item in answer["options"].items()}
        return Schema(
            joined(framework.fields, options | own), defaults, True, found.versions.get("ray")
        )

    return built_from(answer, build)


def _is_the_drivers(name: str) -> bool:
    return "." not in name or name.startswith("stop.")
