"""What a run was made from, and how that differs from another run's."""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...triage.errors import UserError
from ...triage.findings import Finding
from ...triage.secrets import Masker
from ..checking.file_rules import edited_files
from ..checking.judge import Judge
from ..frameworks import framework_of
from ..probes import packages
from ..settings import shell_text
from ..small_files import read_small
from ..storage import read_record, write_record
from .record import Run
from .samples import read_header
from .store import RunStore

DIFF_FILE = "uncommitted.diff"

_ORIGIN_FILE = "origin.json"
_GIT_SECONDS = 10
_LARGEST_DIFF = 1 << 20
_MOST_LISTED = 15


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


def facts(run: Run) -> dict[str, str]:
    """All that can differ between two runs, by name."""
    settings, made = run.settings, origin(run)
    framework = framework_of(settings.command)
    start, syntax = framework.options_start(settings.command), framework.syntax(settings.command)
    arguments = syntax.split(settings.command[start:])
    header = read_header(run.folder)
    found = {
        "program": shell_text(settings.command[:start]),
        **{item.name.lstrip("+"): item.value or "" for item in arguments if item.name},
        "other arguments": shell_text(
            [word for item in arguments if not item.name for word in item.words]
        ),
        **{f"${name}": value for name, value in settings.env.items()},
        "folder": settings.folder,
        "interpreter": settings.python or "",
        "set-up": settings.setup,
        "GPUs": ", ".join(f"{card.index} ({card.name})" for card in header.cards) if header else "",
        "git commit": (made.get("commit") or "")[:12],
        "uncommitted changes": made.get("diff") or "",
        **{f"{name} version": version for name, version in made.get("versions", {}).items()},
        **{
            f"content of {Path(name).name}": digest
            for name, digest in made.get("files", {}).items()
        },
    }
    return {name: value for name, value in found.items() if value}


def differences(runs: list[Run]) -> dict[str, list[str | None]]:
    """Only what differs, with each run's value."""
    known = list(map(facts, runs))
    rows = {name: [own.get(name) for own in known] for found in known for name in found}
    return {name: values for name, values in rows.items() if len(set(values)) > 1}


def changed_since_it_worked(run: Run) -> list[Finding]:
    def kind(other: Run) -> object:
        framework, command = framework_of(other.settings.command), other.settings.command
        return framework.id, framework.run_name(command) if framework.id in {
            "script",
            "command",
        } else None

    earlier = (
        other
        for other in RunStore().listing().runs
        if other.created < run.created and other.status == "succeeded"
    )
    alike = [other for other in earlier if kind(other) == kind(run)]
    if not alike:
        return []
    good = next(
        (other for other in alike if other.settings.folder == run.settings.folder), alike[0]
    )
    rows = [
        f"{name}: {old or 'not set'} -> {new or 'not set'}"[:300]
        for name, (old, new) in differences([good, run]).items()
    ]
    more = [f"… and {len(rows) - _MOST_LISTED} more"] if len(rows) > _MOST_LISTED else []
    listed = "\n".join(rows[:_MOST_LISTED] + more).replace("```", "'''")
    explanation = (
        f"```\n{listed}\n```" if rows else "Its settings, packages, code and GPUs were the same."
    )
    title = f"{'What' if rows else 'Nothing that is recorded'} changed since {good.name} succeeded"
    return [Finding("changed-since", "config", "info", title, explanation)]
