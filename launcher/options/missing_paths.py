"""Reports a path that does not exist, and offers the existing one that was probably meant."""

from pathlib import Path

from ...triage.core.findings import Finding, Fix, Kind, Severity
from ..host.near_paths import nearest_path
from ..host.small_files import exists
from ..settings.containers import container_in, inner_path
from .by_name import OptionsByName
from .config import Config
from .rules import finding, manual_fix


def missing_file(
    config: Config,
    noun: str,
    text: str,
    option: str,
    kind: Kind = "access",
    severity: Severity = "error",
) -> Finding:
    """Reports a path that does not exist, which `text` gives as the option has it."""
    path = config.home_path(text)
    fix = near_path_fix(config, option, text) or manual_fix(
        "Correct the path", f"Relative paths start at `{config.path('.')}`."
    )
    return finding(
        config,
        "missing-file",
        kind,
        f"The {noun} {'/'.join(path.parts[-2:])} does not exist",
        f"There is no `{path}`.",
        options=[option],
        fixes=[fix],
        severity=severity,
    )


def near_path_fix(config: Config, option: str, text: str) -> Fix | None:
    """Corrects a path, which may be one of the option's items or only the start of one."""
    if not (near := _nearest(config, text)):
        return None
    items = [
        near + item.removeprefix(text) if item.startswith(text) else item
        for item in config.texts(option)
    ]
    name = config.name(option)
    value = OptionsByName(config).spelled(
        name, items if isinstance(config.get(option), list) else items[0]
    )
    detail = "That is the nearest path that exists. See that it is the one you meant."
    return Fix(f"Use {near}", detail, "changes-training", {name: value})


def _nearest(config: Config, text: str) -> str | None:
    settings = config.settings
    if not container_in(settings.command):
        return nearest_path(settings.folder, text)
    near = nearest_path(settings.folder, str(config.path(text)))
    inside = near and inner_path(settings, Path(near))
    return inside if inside and config.path(inside) == Path(near or "") else None


def misspelt_folder(config: Config, noun: str, text: str, option: str) -> Finding | None:
    """Reports a name that could be an id on the Hub, but is much like a local path."""
    if exists(config.home_path(text)) or not (fix := near_path_fix(config, option, text)):
        return None
    # An id's first part is seldom a local folder too.
    is_certain = "/" in text and exists(config.path(text.partition("/")[0]))
    return finding(
        config,
        "missing-file",
        "access",
        f"The {noun} {text} is not on this disk, but a similar path is",
        f"There is no `{config.path(text)}`, so the run looks for that name on the Hub.",
        options=[option],
        fixes=[fix],
        severity="error" if is_certain else "warning",
    )
