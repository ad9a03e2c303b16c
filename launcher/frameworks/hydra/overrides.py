"""Fills in a Config from a Hydra program's command."""

from collections.abc import Mapping
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from ...options.hydra_overrides import HydraWords, apply_overrides
from ...options.usual_roles import synonyms
from ...options.values import guessed

_MULTIRUN = {"-m", "--multirun", "hydra.mode=MULTIRUN"}


def read_overrides(config: Config, head: Mapping[str, str]) -> None:
    script = config.schema.hydra_script
    # The composed values are the user's own files', and no framework's defaults.
    config.file_values |= config.schema.defaults
    if script and script.error:
        config.unread.append(f"Hydra's config cannot be composed here. {script.error}")
    words = HydraWords([], {"multirun": ""} if _MULTIRUN.intersection(config.words) else {})
    for item in config.syntax.split(config.words):
        if not item.words[0].startswith("-"):
            words.overrides.append(item.words[0])
        elif item.name:
            config.given[item.name] = item.value
    apply_overrides(config, words, _renames(config, words))
    config.given |= {name: guessed(text) for name, text in head.items()}
    config.problems[:] = [_with_plus_fix(item, config) for item in config.problems]
    if not config.schema.source.is_certain:  # configs that were not read may add keys and choices
        config.problems[:] = map(_as_uncertain, config.problems)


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
