"""origin.json: the packages, the commit and the files that a run was made from."""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...triage.errors import UserError
from ...triage.findings import Finding
from ...triage.secrets import Masker
from ...triage.source import read_file
from ...triage.versions import versions_in
from ..checking.file_rules import edited_files
from ..checking.judge import Judge
from ..probes import packages
from ..small_files import read_small
from ..storage import read_record, write_record
from .record import Run

DIFF_FILE = "uncommitted.diff"

_ORIGIN_FILE = "origin.json"
_GIT_SECONDS = 10
_LARGEST_DIFF = 1 << 20


def origin(run: Run) -> dict[str, Any]:
    """`versions`, `commit`, and a digest of each of the `files` that steer the run."""
    with suppress(UserError):
        return read_record(run.folder / _ORIGIN_FILE)
    return {}


def record_origin(run: Run) -> None:
    versions: dict[str, str] = {}
    with suppress(UserError):
        versions = {} if run.settings.ray_address else dict(packages(run.settings).versions)
    commit = _git(run, "rev-parse", "HEAD").strip()
    diff = (
        Masker()(
            _git(run, "diff", "--no-ext-diff", "--no-textconv", "--no-color", "HEAD")[
                :_LARGEST_DIFF
            ]
        )
        if commit
        else ""
    )
    with suppress(OSError):
        (run.folder / DIFF_FILE).unlink(missing_ok=True)
        if diff:
            (run.folder / DIFF_FILE).write_text(diff, errors="replace")
        record = {
            "versions": versions,
            "commit": commit or None,
            "diff": _digest(diff) if diff else None,
        }
        write_record(run.folder / _ORIGIN_FILE, record | {"files": _digests(run)})


def _git(run: Run, *words: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = [
            "git",
            "--no-optional-locks",
            "-c",
            "core.fsmonitor=",
            "-C",
            run.settings.folder,
            *words,
        ]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True
        ).stdout.decode(errors="replace")
    return ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _digests(run: Run) -> dict[str, str]:
    return {
        str(path): _digest(read_small(path))
        for path in edited_files(Judge("options").config(run.settings))
    }


def edited_since_queueing(run: Run) -> list[Finding]:
    edited = [
        name
        for name, old in origin(run).get("files", {}).items()
        if _digest(read_small(Path(name))) != old
    ]
    title = f"{', '.join(Path(name).name for name in edited)} changed while the run was queued"
    explanation = f"It starts with the new content of {', '.join(f'`{name}`' for name in edited)}."
    return (
        [Finding("edited-since-queueing", "config", "warning", title, explanation)]
        if edited
        else []
    )


def versions_of(run: Run) -> dict[str, str]:
    """As they were recorded, and else as its log shows them."""
    shown: dict[str, str] = {}
    with suppress(UserError):
        shown = versions_in([read_file(run.log, expect_text=False)])
    return shown | origin(run).get("versions", {})
