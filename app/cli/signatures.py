"""Implements `signatures`."""

from argparse import Namespace

from ...launcher.actions.public_json import SCHEMA
from ...launcher.diagnosis.own_signatures import catalogue, own_folder
from ...triage.core.numbers import count
from ...triage.preview import message
from ..text import wording
from .output import ALL_IS_WELL, FOUND_A_PROBLEM, Output


def signatures(arguments: Namespace, output: Output) -> int:
    known = catalogue()
    found = known.search(" ".join(arguments.words))
    if output.as_json:
        rows = [
            {
                "id": item.id,
                "kind": item.kind,
                "library": item.library,
                "message": message(item),
                "one_click": item.has_one_click_fix,
            }
            for item in found
        ]
        output.json({"schema": SCHEMA, "signatures": rows, "problems": list(known.problems)})
    else:
        for item in found:
            marks = wording.KINDS[item.kind] + (", one-click fix" if item.has_one_click_fix else "")
            output.text(f"{item.library}/{item.id} [{marks}]\n    {message(item)}")
        output.text(f"{count(len(found), 'signature')}. Yours go in {own_folder()}.")
        for problem in known.problems:
            output.note(f"trainmedic: skipped {problem}")
    return FOUND_A_PROBLEM if known.problems else ALL_IS_WELL
