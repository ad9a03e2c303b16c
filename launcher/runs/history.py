"""How runs differ."""

from pathlib import Path

from ...triage.findings import Finding
from ..frameworks import framework_of
from ..settings import shell_text
from .origin import origin
from .record import Run
from .samples import read_header
from .store import RunStore

_MOST_LISTED = 15


def facts(run: Run) -> dict[str, str]:
    """All that can differ between two runs, by name."""
    settings, made = run.settings, origin(run)
    framework = framework_of(settings.command)
    start, syntax = framework.options_start(settings.command), framework.syntax(settings.command)
    arguments = syntax.split(settings.command[start:])
    cards = header.cards if (header := read_header(run.folder)) else []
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
        "GPUs": ",".join(str(card.index) for card in cards),
        "GPU model": ", ".join(dict.fromkeys(card.name or "unknown" for card in cards)),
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
