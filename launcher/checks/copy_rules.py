"""Checks that a clone or a sweep's member cannot write where its original wrote."""

from collections.abc import Collection, Iterator

from ...triage.core.findings import Finding
from ..frameworks import framework_of
from ..options.config import Config
from ..options.config_copies import why_not_copyable
from ..options.rules import finding, manual_fix
from ..outputs.copies import file_to_edit
from ..outputs.locations import Output, find_outputs
from ..scripts.unparsed_script import script_of
from .side_effects import writes_nothing

SHARED_OUTPUT = "shared-output"


def copy_findings(config: Config, taken: Collection[str]) -> Iterator[Finding]:
    """Yields an error unless every output of a copy is known to be its own."""
    outputs = find_outputs(config)
    if reasons := list(_reasons(config, outputs, taken)):
        detail = "Name a new folder by an option such as `--output_dir`, or in its config file."
        if script_of(config.settings.command):
            detail = (
                "Import the script instead of running it as it is, so that its options are seen."
            )
        yield finding(
            config,
            SHARED_OUTPUT,
            "checkpoint",
            "This copy could overwrite another run's output",
            " ".join(reasons),
            options=[item.name for item in outputs if item.location in taken],
            fixes=[manual_fix("Give it an output of its own", detail)],
        )


def immovable_outputs(config: Config) -> tuple[str, ...]:
    """Returns the places that a copy would keep, because their config file cannot be copied."""
    files = ((item, file_to_edit(config, item.name)) for item in find_outputs(config))
    return tuple(item.location for item, file in files if file and why_not_copyable(file))


def _reasons(config: Config, outputs: list[Output], taken: Collection[str]) -> Iterator[str]:
    settings = config.settings
    yield from (f"{why} It may name an output." for why in config.unread)
    is_described = config.files or framework_of(settings).has_known_defaults(settings.command)
    if config.schema.why_partial and not is_described:
        yield f"Its config may name outputs, and could not be read: {config.schema.why_partial}"
    for output in outputs:
        if output.is_derived or output.location not in taken:
            continue
        if output.kind == "unclear":
            yield f"`{output.name}` is `{output.text}`, and the program may read or write there."
            continue
        yield f"`{output.name}` is still `{output.text}`, where the original writes."
        if file := file_to_edit(config, output.name):
            why = why_not_copyable(file) or "it could not be edited"
            yield f"That is set in `{file.name}`, of which there is no edited copy: {why}."
    is_known = config.schema.source.has_own_folder or any(item.kind != "extra" for item in outputs)
    if not is_known and not writes_nothing(settings):
        yield "No argument, variable or config file shows where this program saves its results."
