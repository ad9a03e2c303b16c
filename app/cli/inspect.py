"""Implements `inspect`."""

from argparse import Namespace
from pathlib import Path

from ...launcher.actions.public_json import SCHEMA, Json, finding_json
from ...triage.checkpoints import inspection, pickle_globals
from ...triage.checkpoints.advice import findings_about
from ...triage.checkpoints.checkpoint_file import CheckpointFile
from ...triage.core.findings import Finding
from ...triage.core.numbers import count
from ..text import checkpoint_wording as wording
from .as_text import aligned, findings_text
from .output import Output, exit_status

_FIRST_TENSORS = 10


def inspect(arguments: Namespace, output: Output) -> int:
    found = inspection.inspect(Path(arguments.path))
    findings = findings_about(found)
    if output.as_json:
        output.json(_inspection_json(found, findings))
        return exit_status(findings)
    rows = [wording.columns(found, file) for file in found.files]
    parts = [wording.summary(found), aligned([tuple(map(str.upper, wording.COLUMNS)), *rows])]
    if arguments.all or len(found.files) == 1:
        limit = None if arguments.all else _FIRST_TENSORS
        parts += [_details(found.shown(file.path), file, limit) for file in found.files]
    output.text("\n\n".join([*parts, findings_text(findings) or wording.NOTHING_FOUND]))
    return exit_status(findings)


def _inspection_json(found: inspection.Inspection, findings: tuple[Finding, ...]) -> Json:
    newest = found.newest_complete
    return {
        "schema": SCHEMA,
        "files": [_file_json(file) for file in found.files],
        "missing": [str(path) for path in found.missing],
        "world_size": found.world_size,
        "newest_complete": newest and {"step": newest.number, "path": str(newest.path)},
        "findings": [finding_json(finding) for finding in findings],
    }


def _file_json(file: CheckpointFile) -> Json:
    return {
        "path": str(file.path),
        "format": file.format,
        "size": file.size,
        "holds": file.purpose,
        "needed_for": file.needed_for,
        "verdict": file.verdict,
        "imports": file.imports,
        "allow_list": file.allow_list,
        "weights_only": file.obstacle is None,
        "why_not": file.problem or file.obstacle,
        "tensors": [tensor._asdict() for tensor in file.tensors],
    }


def _details(name: str, file: CheckpointFile, limit: int | None) -> str:
    imports = [(item, wording.IMPORTS[pickle_globals.verdict(item)]) for item in file.imports]
    tensors = [(item.name, item.dtype, wording.shape(item)) for item in file.tensors[:limit]]
    more = " (--all lists them all)" if len(tensors) < len(file.tensors) else ""
    rows = [
        f"{name} ({file.format}): {wording.loading(file)}",
        f"  {count(len(imports), 'import')}",
        aligned(imports, indent=4),
        f"  {count(len(file.tensors), 'tensor')}{more}",
        aligned(tensors, indent=4),
    ]
    return "\n".join(filter(None, rows))
