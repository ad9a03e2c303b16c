"""Parses an override as Hydra does."""

import re
from functools import lru_cache
from typing import Any, NamedTuple, cast

from ..settings.secret_placeholders import PLACEHOLDER
from .values import guessed

# Hydra's parser takes a fifth of a second to load, so the plainest overrides go without it.
_NUMBER = r"(?:0|[1-9]\d{0,15})(?:\.\d{1,15})?(?:e-?\d{1,2})?"
_BARE = r"(?:(?!(?i:inf|nan)\b)[A-Za-z/]|\.\.?/)[\w/.:@-]*"
_ITEM = rf"""-?{_NUMBER}|{_BARE}|'[\w/.:@~ -]*'|"[\w/.:@~ -]*\""""
_PLAIN = re.compile(
    rf"(\+{{0,2}})([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)=({_ITEM}|\[(?:{_ITEM})(?:, ?(?:{_ITEM}))*\])",
    re.ASCII,
)
_KEYWORD = re.compile(r"(?i)(?:^|\.)(?:null|true|false|inf|nan)(?:$|\.)")
_LONGEST = 20_000
# Hydra never sees a secret's placeholder, whose `<` it would refuse. This stands in for one.
_STAND_IN = re.compile(r"secret@(\w+)@")


class Override(NamedTuple):
    prefix: str  # "", "+", "++" or "~"
    key: str
    value: Any
    is_sweep: bool = False


class Refusal(NamedTuple):
    message: str


@lru_cache(maxsize=4096)
def parse_override(word: str) -> Override | Refusal:
    if not PLACEHOLDER.search(word):
        return parse_plain(word) or parse_by_hydra(word)
    parsed = parse_override(PLACEHOLDER.sub(r"secret@\1@", word))
    if isinstance(parsed, Refusal):
        return parsed
    return parsed._replace(value=_with_placeholders(parsed.value))


def _with_placeholders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_placeholders(item) for key, item in cast(dict[Any, Any], value).items()}
    if isinstance(value, list):
        return [_with_placeholders(item) for item in cast(list[Any], value)]
    return _STAND_IN.sub(r"<secret:\1>", value) if isinstance(value, str) else value


def parse_plain(word: str) -> Override | None:
    plain = _PLAIN.fullmatch(word)
    if not plain or _KEYWORD.search(plain[2]):
        return None
    prefix, key, text = plain.groups()
    if text.startswith("["):
        return Override(prefix, key, [_item(item.strip()) for item in text[1:-1].split(",")])
    return Override(prefix, key, _item(text))


def _item(text: str) -> Any:
    return text[1:-1] if text[0] in "'\"" else guessed(text)


def parse_by_hydra(word: str) -> Override | Refusal:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    if len(word) > _LONGEST:  # its parser would take minutes
        key, _, text = word.partition("=")
        return Override(key[: len(key) - len(key.lstrip("+"))], key.lstrip("+"), text)
    try:
        (parsed,) = OverridesParser.create().parse_overrides([word])
    except (HydraException, RecursionError) as error:
        return Refusal(str(error).strip().split("\n")[0] or type(error).__name__)
    prefixes = {"ADD": "+", "FORCE_ADD": "++", "DEL": "~"}
    is_sweep = parsed.is_sweep_override()
    value = None if is_sweep else parsed.value()
    return Override(
        prefixes.get(parsed.type.name, ""), parsed.get_key_element().lstrip("+~"), value, is_sweep
    )
