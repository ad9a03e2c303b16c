"""Checks a Hydra program's choice of config, its groups, its mandatory values and references."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ....triage.core.findings import Finding, Fix, Severity
from ....triage.core.near_misses import closest
from ...host.near_paths import nearest_path
from ...options.config import Config
from ...options.option_findings import option_finding
from ...options.rules import manual_fix
from ...options.schema import HydraScript
from ...options.suggestions import meant_option
from ...options.usual_roles import synonyms
from .syntax import CONFIG_FLAGS, CONFIG_NAME, CONFIG_PATH, MULTIRUN, is_multirun
from .targets import script_folder, target_findings

_MEANT = "See that this is what you meant."
_REFERENCE = re.compile(r"\$\{([A-Za-z_][\w.]*)\}")
_MANDATORY_GROUP = re.compile(r"You must specify '(\S+?)'")
_MOST_OFFERED = 4


def hydra_findings(config: Config) -> Iterator[Finding]:
    yield from _flags_for_overrides(config)
    if not (script := config.schema.hydra_script):
        return
    if script.error:
        yield from _not_composed(config, script, script.error)
        return
    yield from _respelled_groups(config, script)
    yield from target_findings(config, script)
    for name in config.all_names():
        value = config.raw(name)
        if value == "???":
            yield _missing_value(config, script, name)
        elif isinstance(value, str) and "${" in value and config.schema.is_complete:
            yield from _broken_references(config, script, name, value)


def _flags_for_overrides(config: Config) -> Iterator[Finding]:
    for flag in config.given_names():
        if not flag.startswith("--") or flag in {*CONFIG_FLAGS, MULTIRUN}:
            continue
        key, text = flag[2:].replace("-", "_"), str(config.raw(flag))
        meant: str | None = key
        if key not in config.schema.fields:
            own_flag = closest(flag, (*CONFIG_FLAGS, MULTIRUN), 0.85)
            meant = own_flag or synonyms(config).get(key) or meant_option(key, config.schema)
        fixes = [Fix(f"Remove {flag}", "Its value is lost.", "changes-training", {flag: None})]
        if meant:
            changes = {flag: None, meant: config.syntax.quote(text)}
            title = f"Write {config.syntax.spell(meant, text, None)[0]}"
            if meant == key:
                fixes.insert(0, Fix(title, "It means the same.", "safe", changes))
            else:
                fixes.insert(0, Fix(title, _MEANT, "changes-training", changes))
        explanation = "A Hydra program takes `key=value`, and stops with `unrecognized arguments`."
        severity: Severity = "error" if config.schema.source.is_certain else "warning"
        title = f"Hydra has no flag {flag}"
        yield option_finding("unknown-option", title, explanation, flag, fixes, severity)


def _not_composed(config: Config, script: HydraScript, error: str) -> Iterator[Finding]:
    if not config.schema.source.is_certain:
        title = "Hydra's config could not be composed here"
        explanation = f"{error} The program may add configs of its own, so no key is checked."
        yield Finding("unchecked-options", "config", "warning", title, explanation)
    elif group := _MANDATORY_GROUP.match(error):
        if not config.is_given(group[1]):  # a choice that has no file is reported already
            yield _missing_group(config, group[1])
    elif error.startswith("Cannot find primary config"):
        name = str(config.maybe(CONFIG_NAME) or config.schema.fields[CONFIG_NAME].default)
        only = script.configs[0] if len(script.configs) == 1 else None
        meant = closest(name.removesuffix(".yaml"), script.configs) or only
        fixes = [_use(CONFIG_NAME, meant)] if meant else []
        explanation = f"Its folder has {', '.join(script.configs) or 'no .yaml file'}."
        title = f"There is no config {name}"
        yield option_finding("unknown-config", title, explanation, CONFIG_NAME, fixes)
    elif error.startswith("Primary config directory not found"):
        yield _missing_folder(config)
    else:
        title = "Hydra cannot compose the config"
        # A reference in a defaults list may need a variable or a resolver that only the run has.
        severity = "warning" if "nterpolation" in error else "error"
        yield Finding("unrunnable", "config", severity, title, error)


def _use(name: str, value: str) -> Fix:
    return Fix(f"Use {value}", _MEANT, "changes-training", {name: value})


def _missing_group(config: Config, group: str) -> Finding:
    choices = config.schema.hydra.groups.get(group.partition("@")[0], ())
    fixes = [_use(group, choice) for choice in choices[:_MOST_OFFERED]]
    explanation = (
        f"The `defaults` list marks it with `???`. It has {', '.join(choices) or 'no file'}."
    )
    title = f"The config group {group} needs a choice"
    severity = "warning" if is_multirun(config) else "error"  # the config's own sweep may choose
    return option_finding("missing-value", title, explanation, group, fixes, severity)


def _missing_folder(config: Config) -> Finding:
    path = str(config.maybe(CONFIG_PATH) or config.schema.fields[CONFIG_PATH].default)
    beside = script_folder(config)
    meant = (
        str(config.path(path)) if config.path(path).is_dir() else nearest_path(str(beside), path)
    )
    explanation = f"A relative path starts at the script's folder, `{beside}`."
    fixes = [_use(CONFIG_PATH, meant)] if meant else []
    if config.is_given(CONFIG_PATH):
        title = "Use the folder that the script names"
        fixes.append(Fix(title, _MEANT, "changes-training", {CONFIG_PATH: None}))
    title = f"There is no config folder {path}"
    return option_finding("unknown-config", title, explanation, CONFIG_PATH, fixes)


def _respelled_groups(config: Config, script: HydraScript) -> Iterator[Finding]:
    severity: Severity = "error" if config.schema.source.is_certain else "warning"
    for old, new in script.respelled:
        group, text = old.lstrip("+"), config.syntax.read(config.words, old)
        fixes = [
            Fix(f"Write {new}={text}", "It picks the same file.", "safe", {old: None, new: text})
        ]
        if new == group:
            explanation = "`+` adds a group, so Hydra stops with `Multiple values`."
            title = f"The group {group} is in the defaults list already"
            yield option_finding("needless-plus", title, explanation, group, fixes, severity)
        else:
            explanation = f"Hydra stops with `Could not override '{group}'`."
            title = f"The defaults list has no group {group}"
            yield option_finding("needs-plus", title, explanation, group, fixes, severity)


def _severity(config: Config, script: HydraScript, name: str) -> Severity:
    """OmegaConf fails only once the value is read, which is certain where the source shows it."""
    section = name.rpartition(".")[0]
    is_built = section in script.keys_in_code and config.has(f"{section}._target_")
    is_read = name in script.keys_in_code or is_built
    return "error" if is_read and config.schema.source.is_certain else "warning"


def _missing_value(config: Config, script: HydraScript, name: str) -> Finding:
    fixes = [manual_fix(f"Set {name}", f"Add `{name}=VALUE` to the command.")]
    explanation = "The config marks it with `???`, so the run stops when it reads the value."
    severity = _severity(config, script, name)
    return option_finding(
        "missing-value", f"{name} has no value", explanation, name, fixes, severity
    )


def _broken_references(
    config: Config, script: HydraScript, name: str, value: str
) -> Iterator[Finding]:
    for key in _REFERENCE.findall(value):
        parts = key.split(".")
        is_inside_a_value = any(
            config.has(".".join(parts[:end])) for end in range(1, len(parts) + 1)
        )
        is_added = any(other.startswith(f"{key}.") for other in config.given)
        if is_inside_a_value or is_added or key in config.schema.hydra.sections:
            continue
        title = f"{name} refers to {key}, which does not exist"
        explanation = f"The run stops with `Interpolation key '{key}' not found` when it reads it."
        severity = _severity(config, script, name)
        found = option_finding("bad-reference", title, explanation, name, (), severity)
        meant = meant_option(key, config.schema)
        if meant and meant != name and config.has(meant):
            text = config.syntax.quote(value.replace(f"${{{key}}}", f"${{{meant}}}"))
            found = replace(
                found, fixes=(Fix(f"Refer to {meant}", _MEANT, "changes-training", {name: text}),)
            )
        yield found
