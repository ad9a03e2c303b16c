"""Applies a command's overrides to a composed option tree, refusing what Hydra refuses."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from ...triage.core.findings import Finding, Fix
from ...triage.core.near_misses import closest
from ..settings import UNKNOWN_START
from ..settings.syntax import Overrides
from .config import Config
from .hydra_grammar import Override, Refusal, parse_override
from .option_findings import option_finding, unknown_option
from .schema import Schema

_FLAGS_WITH_VALUES = {
    "--config-name": "name",
    "-cn": "name",
    "--config-path": "path",
    "-cp": "path",
    "--config-dir": "dir",
    "-cd": "dir",
    **dict.fromkeys(("--cfg", "-c", "--package", "-p", "--info", "-i"), "other"),
}
_MISSING = "???"


class HydraWords(NamedTuple):
    overrides: list[str]
    flags: dict[str, str]  # `name`, `path` and `dir` of the config; `multirun`


def sort_words(words: Sequence[str]) -> HydraWords:
    found, rest = HydraWords([], {}), iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if flag in _FLAGS_WITH_VALUES:
            found.flags[_FLAGS_WITH_VALUES[flag]] = value if equals else next(rest, "")
        elif word in {"-m", "--multirun"}:
            found.flags["multirun"] = ""
        elif not word.startswith("-"):
            found.overrides.append(word)
    return found


def group_choices(words: HydraWords, groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns the overrides that pick a file of a config group, and so change the entire tree."""
    return [
        word
        for word in words.overrides
        if word.lstrip("+~").partition("=")[0].partition("@")[0] in groups
        and isinstance(parsed := parse_override(word), Override)
        and _picks_a_group(parsed, groups)
        and not _unknown_choice(parsed, groups)
    ]


def apply_overrides(
    config: Config,
    words: HydraWords,
    renames: Mapping[str, str],
    read_in_code: Collection[str] = (),
) -> None:
    """`read_in_code` has the options that the program reads, though its config may lack them."""
    config.has_interpolation = True
    groups = config.schema.hydra.groups
    for word in words.overrides:
        if UNKNOWN_START in word:
            key, equals, text = word.partition("=")
            if equals:
                config.given[key.lstrip("+")] = text
            continue
        parsed = parse_override(word)
        if type(parsed) is Override and _is_usual(parsed, config.schema, groups):
            config.given[parsed.key] = parsed.value
        elif isinstance(parsed, Refusal):
            config.problems.append(_unparsable(word, parsed.message, config))
        elif parsed.is_sweep:
            config.given[parsed.key] = UNKNOWN_START
            if "multirun" not in words.flags:
                config.problems.append(_unparsable(word, "Ambiguous value for argument", config))
        elif _picks_a_group(parsed, groups):
            config.given[parsed.key] = parsed.value
            config.problems += _unknown_choice(parsed, groups)
        elif not parsed.key.startswith(("hydra.", "hydra/")):
            if config.schema.is_complete:
                config.problems += _refusals(
                    config, parsed, word, renames, parsed.key in read_in_code
                )
            if parsed.prefix == "~":
                config.given[parsed.key] = None
            else:
                config.given.update(_leaves(parsed.key, parsed.value))


def _is_usual(override: Override, schema: Schema, groups: Mapping[str, Sequence[str]]) -> bool:
    """Returns whether it is a plain value for an option that exists, and needs no closer look."""
    is_plain = not override.prefix and type(override.value) in {int, float, bool, str}
    return is_plain and override.key in schema.defaults and override.key not in groups


def _picks_a_group(override: Override, groups: Mapping[str, Sequence[str]]) -> bool:
    return override.key.partition("@")[0] in groups and not isinstance(override.value, dict)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, inner in cast(dict[Any, Any], value).items():
            yield from _leaves(f"{key}.{name}", inner)
    else:
        yield key, value


def _exists(config: Config, key: str) -> bool:
    if config.has(key) or key in config.schema.hydra.sections:
        return True
    if any(name.startswith(f"{key}.") for name in config.given):
        return True
    while key := key.rpartition(".")[0]:  # inside a list, or a section that is only referred to
        value = config.given.get(key, config.schema.defaults.get(key))
        if isinstance(value, list) or (isinstance(value, str) and "${" in value):
            return True
    return False


def _refusals(
    config: Config, override: Override, word: str, renames: Mapping[str, str], is_read: bool
) -> Iterator[Finding]:
    prefix, key, value, _ = override
    text = word.partition("=")[2]
    if prefix == "~" and not _exists(config, key):
        fix = Fix(f"Remove {word}", "There is nothing to delete.", "safe", {f"~{key}": None})
        explanation = "Hydra stops with `Could not delete from config`."
        yield option_finding(
            "unknown-option", f"There is no {key} to delete", explanation, key, [fix]
        )
    elif prefix == "+" and not isinstance(value, dict | list) and _holds_a_value(config, key):
        fix = Fix("Drop the +", "It sets the same option.", "safe", {f"+{key}": None, key: text})
        explanation = "`+` adds an option, so Hydra stops with `Could not append to config`."
        yield option_finding("needless-plus", f"{key} exists already", explanation, key, [fix])
    elif not prefix and not all(_exists(config, name) for name, _ in _leaves(key, value)):
        consequence = f"Hydra stops with `Could not override '{key}'`."
        plus = {key: None, f"+{key}": text}
        is_known = is_read or key in config.schema.fields or _exists(config, key)
        if is_known or is_free(config.schema, key):
            fix = Fix("Add a +", "The option is read, but has no default.", "safe", plus)
            yield option_finding("needs-plus", f"{key} needs a +", consequence, key, [fix])
        elif new := _in_moved_section(config, key, renames):
            spelled = new if config.has(new) else f"+{new}"
            fix = Fix(f"Use {spelled}", "It means the same.", "safe", {key: None, spelled: text})
            title = f"{key} is called {new} here"
            yield option_finding("unknown-option", title, consequence, key, [fix])
        else:
            advice = " Its advice to add `+` would only hide a misspelt or renamed option."
            yield unknown_option(config, key, text, consequence + advice, renames)


def _in_moved_section(config: Config, key: str, renames: Mapping[str, str]) -> str | None:
    """Returns the key's new name where its section has moved to one that takes any key."""
    found = None
    for old, new in renames.items():  # a later entry may rename the result of an earlier one
        if new and key.startswith(f"{old}."):
            key = new + key.removeprefix(old)
            has_section = key.partition(".")[0] in config.schema.hydra.sections
            if has_section and is_free(config.schema, key):
                found = key
    return None if found is None or config.is_given(found) else found


def _holds_a_value(config: Config, key: str) -> bool:
    if key in config.schema.hydra.sections:
        return True
    return config.has(key) and config.maybe(key) not in (None, _MISSING)


def is_free(schema: Schema, key: str) -> bool:
    """Returns whether it lies in a section that takes any key, such as arguments for another
    library.
    """
    section = key
    while section := section.rpartition(".")[0]:
        leaf = section.rpartition(".")[2]
        if leaf.endswith("kwargs") and section not in schema.hydra.classes:
            return True
        is_empty = section in schema.defaults and schema.defaults[section] in (None, {})
        if is_empty or leaf.startswith("override_"):
            return True
    return False


def _unknown_choice(override: Override, groups: Mapping[str, Sequence[str]]) -> list[Finding]:
    choices = groups[override.key.partition("@")[0]]
    if override.prefix == "~" or not isinstance(override.value, str):
        return []
    # A choice may have its file's ending, and lie in a folder inside the group.
    path = f"{override.key.partition('@')[0]}/{override.value.removesuffix('.yaml')}"
    folder, _, name = path.rpartition("/")
    if name in groups.get(folder, ()):
        return []
    meant = closest(name, groups.get(folder, choices))
    if meant and folder in groups:
        meant = "/".join([*override.value.split("/")[:-1], meant])
    title = f"Use {meant}" if meant else f"Remove {override.key}"
    fix = Fix(title, "See that this is what you meant.", "changes-training", {override.key: meant})
    title = f"The config group {override.key} has no {override.value}"
    return [
        option_finding("unknown-group", title, f"It has {', '.join(choices)}.", override.key, [fix])
    ]


def _unparsable(word: str, message: str, config: Config) -> Finding:
    key, equals, text = word.partition("=")
    finding = option_finding(
        "bad-override",
        f"Hydra cannot read {word[:80]}" if word else "Hydra cannot read an empty argument",
        f"It parses each argument again after the shell, and says: `{message[:300]}`",
        key.lstrip("+"),
    )
    if not equals or not isinstance(parse_override(f"{key}=1"), Override):
        detail = "Each argument must be `option=value`, with no blank around the `=`."
        return replace(finding, fixes=(Fix("Fix or remove it", detail, "manual"),))
    config.given[key.lstrip("+")] = UNKNOWN_START
    title, new = "Quote the value for Hydra", Overrides().quoted(text)
    if text.startswith("{") and isinstance(parse_override(f"k={_bare_keys(text)}"), Override):
        title, new = "Write the keys without quotes", _bare_keys(text)
    elif "," in text and not text.startswith(("[", "{")) and _holds_a_list(config, key):
        title, new = "Write it as a list", f"[{text}]"
    elif text.startswith(("[", "{")):
        items = (Overrides().quote(item.strip()) for item in text[1:-1].split(","))
        title, new = "Quote the items for Hydra", f"[{','.join(items)}]"
        if text[0] + text[-1] != "[]" or isinstance(parse_override(f"k={new}"), Refusal):
            detail = "Lists are `[a,b]` and dicts `{a:1}`. Quote the entire argument for the shell."
            return replace(finding, fixes=(Fix("Fix its brackets and quotes", detail, "manual"),))
    return replace(finding, fixes=(Fix(title, "The value stays the same.", "safe", {key: new}),))


def _holds_a_list(config: Config, key: str) -> bool:
    return isinstance(config.schema.defaults.get(key.lstrip("+")), list)


def _bare_keys(text: str) -> str:
    return re.sub(r"""(['"])(\w+)\1\s*:""", r"\2:", text)
