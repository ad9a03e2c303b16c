"""Implements `overlays`."""

from argparse import Namespace

from ...launcher.actions.overlays import list_overlays, remove_overlay, remove_unused_overlays
from ...launcher.actions.public_json import SCHEMA, overlay_json
from ..text import package_wording
from .as_text import aligned
from .output import ALL_IS_WELL, Output


def overlays(arguments: Namespace, output: Output) -> int:
    removed = remove_unused_overlays() if arguments.remove_unused else []
    if arguments.remove is not None:
        remove_overlay(arguments.remove)
        removed = [arguments.remove]
    listed = list_overlays()
    if output.as_json:
        described = list(map(overlay_json, listed))
        output.json({"schema": SCHEMA, "overlays": described, "removed": removed})
        return ALL_IS_WELL
    if removed:
        output.text(f"Removed {', '.join(removed)}.")
    if listed:
        headings = [heading.upper() for heading in package_wording.OVERLAY_HEADINGS]
        output.text(aligned([headings, *map(package_wording.overlay_row, listed)]))
    elif not removed:
        output.text(package_wording.NO_OVERLAYS)
    return ALL_IS_WELL
