"""Fills in a Config from a Hydra program's command."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from ...options.hydra_overrides import HydraWords, apply_overrides
from ...options.option_findings import option_finding
from ...options.usual_roles import synonyms
from ...options.values import guessed
from ...settings.syntax import Argument
from .syntax import MULTIRUN, is_multirun

_VALUES = re.compile(r"[\w./+-]+(?:,[\w./+-]+)+")


def read_overrides(config: Config, head: Mapping[str, str]) -> None:
    script = config.schema.hydra_script
    # The composed values are the user's own files', and no framework's defaults.
    config.file_values |= config.schema.defaults
    if script and script.error:
        config.unread.append(f"Hydra's config cannot be composed here. {script.error}")
    words = HydraWords([], {"multirun": ""} if is_multirun(config) else {})
    for item in config.syntax.split(config.words):
        if item.words[0].startswith("-"):
            if item.name:
                config.given[item.name] = item.value
        elif item.words[1:]:
            words.overrides.append(_in_one_word(item))
            config.problems.append(_split_override(item))
        else:
            words.overrides.append(item.words[0])
    apply_overrides(config, words, _renames(config, words))
    config.given |= {name: guessed(text) for name, text in head.items()}
    config.problems[:] = [
        _with_fix_of_commas(_with_plus_fix(item, config), config) for item in config.problems
    ]
    if not config.schema.source.is_certain:  # configs that were not read may add keys and choices
        config.problems[:] = map(_as_uncertain, config.problems)


def _in_one_word(item: Argument) -> str:
    return f"{item.words[0].partition('=')[0]}={item.value}"


def _split_override(item: Argument) -> Finding:
    name = str(item.name)
    fixes = [Fix(f"Write {_in_one_word(item)}", "It means the same.", "safe", {name: item.value})]
    title = f"Hydra cannot read {' '.join(item.words)[:80]}"
    explanation = "The shell splits it at each blank, and Hydra needs `option=value` in one word."
    return option_finding("bad-override", title, explanation, name, fixes)


def _with_fix_of_commas(finding: Finding, config: Config) -> Finding:
    """Reads `a,b` as several runs where the option holds one number, switch or config."""
    key = finding.options[0]
    text = config.syntax.read(config.words, key) or ""
    default = config.schema.defaults.get(key)
    holds_one = key in config.schema.hydra.groups or isinstance(default, int | float)
    if finding.id != "bad-override" or not holds_one or not _VALUES.fullmatch(text):
        return finding
    detail = "Hydra runs them one after another."
    fixes = [Fix("Run once for each value", detail, "changes-training", {MULTIRUN: "true"})]
    if isinstance(default, float) and re.fullmatch(r"0,\d+", text):
        number = text.replace(",", ".")
        detail = "A number has a decimal point."
        fixes.insert(0, Fix(f"Set {key} to {number}", detail, "changes-training", {key: number}))
    return replace(finding, fixes=tuple(fixes))


def _as_uncertain(finding: Finding) -> Finding:
    return finding if finding.id == "bad-override" else replace(finding, severity="warning")


def _renames(config: Config, words: HydraWords) -> dict[str, str]:
    """Maps an unknown key such as `learning_rate` to the program's own, such as `optim.lr`."""
    keys = (word.partition("=")[0] for word in words.overrides)
    unknown = [key for key in keys if key not in config.schema.fields]
    own = synonyms(config) if unknown else {}
    return {key: own[leaf] for key in unknown if (leaf := key.rpartition(".")[2]) in own}


def _with_plus_fix(finding: Finding, config: Config) -> Finding:
    """Also offers the `+`, since code that was not read may use the key."""
    key = finding.options[0]
    text = config.syntax.read(config.words, key)
    is_closed = key.rpartition(".")[0] in config.schema.source.closed_sections
    if finding.id != "unknown-option" or text is None or is_closed:
        return finding
    detail = "It has an effect only if the program reads this key."
    fix = Fix(f"Add {key} with a +", detail, "changes-training", {key: None, f"+{key}": text})
    *better, removal = finding.fixes
    return replace(finding, fixes=(*better, fix, removal))
