"""Checks a command and its config files against the options that LightningCLI makes."""

from collections.abc import Iterator
from dataclasses import replace

from ....triage.core.findings import Finding, Fix, Severity
from ....triage.core.near_misses import closest
from ...options.argparse_flags import option_of
from ...options.argparse_source import missing_options, other_spelling
from ...options.config import Config
from ...options.option_findings import option_finding, unknown_option, value_findings
from ...options.usual_roles import synonyms
from ...options.values import shown
from ...settings.syntax import Flags
from .syntax import SUBCOMMAND, SUBCOMMANDS, LightningFlags
from .trainer_rules import removed_option

_SECTIONS = {"trainer", "model", "data", "optimizer", "lr_scheduler"}
# These come and go with the subcommand and the version.
_OTHER_OPTIONS = {"help", "print_config", "weights_only", "verbose", "return_predictions"}


def cli_findings(config: Config) -> Iterator[Finding]:
    severity: Severity = "error" if config.schema.source.is_certain else "warning"
    yield from _subcommand(config, severity)
    flags = {item.name: str(item.value) for item in config.syntax.split(config.words) if item.name}
    spellings = {f"--{name}": name for name in config.schema.fields}
    written = {name: text for name, text in flags.items() if not option_of(f"--{name}", spellings)}
    written |= {name: str(shown(value)) for name, value in config.file_values.items()}
    unknown = [name for name in written if _is_unknown(config, name)]
    yield from (_unknown(config, name, written[name], severity) for name in unknown)
    for item in value_findings(config, is_enforced=True):
        name = item.options[0]
        if config.raw(name) == Flags.BARE and config.schema.fields[name].type == "bool":
            fix = Fix(f"Set {name} to true", "It needs a value.", "safe", {name: "true"})
            yield replace(item, fixes=(fix,))
        elif name in config.schema.defaults and not _is_yaml_switch(config, name):
            yield item
    has_other_source = config.unread or "model" in flags or "data" in flags
    if severity == "error" and not (unknown or has_other_source or config.maybe("ckpt_path")):
        yield from missing_options(config)


def _is_yaml_switch(config: Config, name: str) -> bool:
    is_switch = config.schema.fields[name].type == "bool"
    return is_switch and str(config.raw(name)).lower() in {"yes", "no", "on", "off"}


def _subcommand(config: Config, severity: Severity) -> Iterator[Finding]:
    is_asking = any(word in {"-h", "--help"} for word in config.words)
    is_valid = config.maybe(SUBCOMMAND) in SUBCOMMANDS
    if config.schema.source.has_subcommands and not is_valid and not is_asking:
        first = config.words[0] if config.words and not config.words[0].startswith("-") else ""
        meant = closest(first, SUBCOMMANDS) or "fit"
        fixes = [
            Fix(f"Use {meant}", "`fit` trains the model.", "changes-training", {SUBCOMMAND: meant})
        ]
        title = "LightningCLI needs a subcommand"
        explanation = f"It has {', '.join(SUBCOMMANDS)}."
        yield option_finding("missing-value", title, explanation, SUBCOMMAND, fixes, severity)
    elif config.schema.source.has_subcommands and LightningFlags().before_subcommand(config.words):
        given = config.text(SUBCOMMAND)
        fixes = [Fix(f"Write {given} first", "It means the same.", "safe", {SUBCOMMAND: given})]
        title, explanation = (
            f"{given} must come before its options",
            "Only `--config` may precede it.",
        )
        yield option_finding("unknown-option", title, explanation, SUBCOMMAND, fixes, severity)


def _is_unknown(config: Config, name: str) -> bool:
    parts = name.removesuffix("+").split(".")
    closed, fields = config.schema.source.closed_sections, config.schema.fields
    if parts[0] not in _SECTIONS:  # a subclass of LightningCLI may add any option
        is_known = parts[0] in fields or parts[0] in _OTHER_OPTIONS or name == SUBCOMMAND
        return config.schema.source.is_certain and not is_known
    return len(parts) > 1 and parts[0] in closed and ".".join(parts[:2]) not in fields


def _unknown(config: Config, name: str, text: str, severity: Severity) -> Finding:
    if found := removed_option(config, name, text) or other_spelling(config, name, text, severity):
        return found
    leaf = name.rpartition(".")[2].replace("-", "_")
    namesakes = [known for known in config.schema.fields if known.endswith(f".{leaf}")]
    meant = namesakes[0] if len(namesakes) == 1 else synonyms(config).get(leaf)
    consequence = "LightningCLI refuses an option that no class has as a parameter."
    found = unknown_option(
        config, name, text, consequence, {name: meant} if meant else {}, severity
    )
    return replace(found, id="unknown-option")
