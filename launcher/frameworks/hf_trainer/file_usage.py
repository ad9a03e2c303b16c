"""Reports a config file that is named in a way which the program does not take."""

from collections.abc import Iterator

from ....triage.core.findings import Finding, Fix
from ...host.near_paths import nearest_path
from ...options.config import Config
from ...options.option_findings import option_finding
from ...options.rules import manual_fix
from .schema import program_of
from .traits import TrainerTraits

_SAME = "That is how it must be written."


def file_usage_findings(
    framework: TrainerTraits, config: Config, first: list[str]
) -> Iterator[Finding]:
    """`first` has the file that stands first among the arguments, if one does."""
    program = program_of(config)
    joined = next((word for word in config.words if word.startswith("--config=")), None)
    if joined and program.takes_config_flag:
        # Removing the flag and adding it again writes it as two words.
        changes = {"--config": None, "config": joined.partition("=")[2]}
        fix = Fix("Write --config FILE", _SAME, "safe", changes)
        explanation = "TrlParser finds the file only after `--config` and a blank."
        yield option_finding("file-usage", "--config= is not read", explanation, "config", [fix])
    if not first or not config.schema.is_complete:
        return
    if not program.takes_file:
        advice = "Put `--config` before it." if program.takes_config_flag else "It takes flags."
        title = f"The program does not read {first[0]}"
        fix = manual_fix("Change the command", advice)
        if program.takes_config_flag and not framework.reads_only_its_file(config.settings.command):
            fix = Fix(f"Write --config {first[0]}", _SAME, "safe", {"config": first[0]})
        yield option_finding("file-usage", title, framework.refusal, first[0], [fix])
    elif config.words[1:]:
        yield option_finding(
            "file-usage",
            f"Flags cannot be given beside {first[0]}",
            "Such a script reads either the file or flags, and never both.",
            first[0],
            [manual_fix("Move the flags into the file", "Then name only the file.")],
            "warning",
        )


def near_file_fixes(config: Config, name: str) -> tuple[Fix, ...]:
    """Offers the existing config file that a missing one was probably meant to be."""
    near = nearest_path(config.settings.folder, name)
    detail = "That is the nearest path that exists. See that it is the one you meant."
    return (Fix(f"Use {near}", detail, "changes-training", {"config": near}),) if near else ()
