"""Asks the installed ms-swift for its options, which it makes partly while it is imported."""

from ....triage.core.errors import UserError
from ...host.probes import built_from, packages, probe
from ...options.schema import Schema
from ...settings import Settings
from ..base import Framework
from ..hf_trainer.schema import trainer_schema


def discover(framework: Framework, settings: Settings, class_name: str) -> Schema:
    found = packages(settings)
    if "swift" not in found.folders:
        raise UserError(f"`{settings.python}` has no ms-swift.")
    answer = probe(settings, "swift_options", class_name, seconds=120)
    if "error" in answer:
        raise UserError(f"Importing ms-swift failed with `{answer['error']}`.")
    version, folder = found.versions.get("ms-swift"), found.folders["swift"]
    return built_from(
        answer, lambda answer: trainer_schema(framework.fields, answer, version, folder)
    )
