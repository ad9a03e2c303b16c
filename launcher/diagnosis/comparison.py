"""Says how runs differ."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...triage.core.findings import Finding
from ..frameworks import framework_of
from ..frameworks.resolver import resolve
from ..options.values import guessed
from ..runs.origin import Origin, Texts, origin
from ..runs.record import Run
from ..runs.samples import read_header
from ..runs.store import RunStore
from ..settings import shell_text
from ..settings.companion_views import command_line

_MOST_LISTED = 15


def facts(run: Run) -> dict[str, str]:
    """Returns what the run was made from, by name, without the options left at their defaults."""
    made = origin(run)
    return _facts(run, made, made.set_options if made.options is not None else None)


def differences(runs: Sequence[Run]) -> dict[str, list[str | None]]:
    """Returns only what differs, with each run's value."""
    origins = list(map(origin, runs))
    names = _comparable_options(origins)
    known = [_facts(run, made, names) for run, made in zip(runs, origins, strict=True)]
    rows = {name: [own.get(name) for own in known] for found in known for name in found}
    options = set(names or ())
    return {name: texts for name, texts in rows.items() if _differ(texts, name in options)}


def _differ(texts: list[str | None], is_option: bool) -> bool:
    """Takes an option's `1e-6` and `0.000001` for the same value."""
    return len({guessed(text) if text and is_option else text for text in texts}) > 1


def _comparable_options(origins: Sequence[Origin]) -> list[str] | None:
    """Returns those that any run sets, then those that all have. None if a run has no record."""
    tables = [made.options for made in origins if made.options is not None]
    if not tables or len(tables) < len(origins):
        return None
    shared = (name for name in tables[0] if all(name in table for table in tables))
    return list(dict.fromkeys([*(name for made in origins for name in made.set_options), *shared]))


def _facts(run: Run, made: Origin, options: Iterable[str] | None) -> dict[str, str]:
    """Falls back on the arguments and the files' digests where `options` is None."""
    settings, config = run.settings, resolve(run.settings, "command")
    arguments = config.syntax.split(config.words)
    values = {item.name.lstrip("+"): item.value for item in arguments if item.name}
    file_keys: Mapping[str, Texts] = made.file_keys if options is not None else {}
    if options is not None:
        values = {name: (made.options or {}).get(name) for name in options}
    for path, keys in file_keys.items():
        values |= {f"{Path(path).name}: {key}": text for key, text in keys.items()}
    gpus = header.gpus if (header := read_header(run.folder)) else []
    unnamed = [word for item in arguments if not item.name for word in item.words]
    digests = {path: digest for path, digest in made.files.items() if path not in file_keys}
    found = {
        "program": shell_text(settings.command[: len(settings.command) - len(config.words)]),
        **values,
        "other arguments": shell_text(unnamed),
        **{f"${name}": value for name, value in settings.env.items()},
        "folder": settings.folder,
        "interpreter": settings.python,
        "set-up": settings.pre_command,
        **{f"companion {item.name}": command_line(item) for item in settings.companions},
        **{
            f"GPUs of {item.name}": ",".join(map(str, item.gpus or ()))
            for item in settings.companions
        },
        "GPUs": ",".join(str(gpu.index) for gpu in gpus),
        "GPU model": ", ".join(dict.fromkeys(gpu.name or "unknown" for gpu in gpus)),
        "git commit": made.commit and made.commit[:12],
        "uncommitted changes": made.diff,
        **{f"{name} version": version for name, version in made.versions.items()},
        **{f"content of {Path(path).name}": digest for path, digest in digests.items()},
    }
    return {name: value for name, value in found.items() if value}


def changed_since_it_worked(run: Run) -> list[Finding]:
    """Returns a note on what differs from the last run of the same program that succeeded."""
    program = _program(run)
    alike = [
        other
        for other in RunStore().listing().runs
        if other.created < run.created
        and other.status == "succeeded"
        and _program(other) == program
    ]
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
    return [Finding("changed-since", "config", "info", title, explanation, source="run")]


def _program(run: Run) -> tuple[str, str]:
    framework = framework_of(run.settings)
    return framework.id, framework.program_name(run.settings.command)
