"""Defines the public JSON about an import. Fields may be added, never removed or changed."""

from typing import Any

from ...triage.core.secrets import Masker
from ..settings import Settings
from ..settings.secret_placeholders import without_secrets
from .imported import Imported


def import_json(imported: Imported) -> dict[str, Any]:
    mask = Masker()
    commands = [
        {
            "place": choice.place,
            "command": list(without_secrets(Settings(choice.command)).command),
            "runs": choice.run_count,
        }
        for choice in imported.choices
    ]
    return {
        "unset_variables": list(imported.unset),
        "missing_arguments": list(imported.missing_arguments),
        "computed_variables": {name: mask(text) for name, text in imported.computed.items()},
        "commands": commands,
        "pick": imported.pick,
        "sweep": {name: list(map(mask, values)) for name, values in imported.grid.items()},
        "ray_address": imported.settings.ray_address,
        "interpreter": imported.settings.interpreter,
    }
