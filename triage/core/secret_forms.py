"""Finds the secrets in a text: shell or Python code, JSON, YAML, a diff or a log."""

import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from .secret_names import KEYWORDS, Demand, demand_of, meets

# In prose, a shorter word after `--token` or `password:` is seldom the secret.
SHORTEST_IN_PROSE = 8


class Found(NamedTuple):
    start: int
    end: int
    name: str  # empty if only its shape gives it away


_SHAPES = (
    r"hf_[A-Za-z0-9]{30,}",
    r"wandb_v1_[\w-]{30,}",
    r"(?:sk-|gsk_|xai-|nvapi-|tvly-)[\w-]{20,}",  # model providers
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"(?:github_pat_|gl(?:pat|dt|ft|soat|rt)-)[\w-]{20,}",
    r"(?:A3T[A-Z0-9]|ABIA|ACCA|AKIA|ASIA)[A-Z0-9]{16}",
    r"[rs]k_live_[A-Za-z0-9]{24,}",
    r"SG\.[\w-]{22}\.[\w-]{43,}",
    r"(?:bot)?\d{8,10}:AA[\w-]{33,}",  # Telegram, by which people hear of their runs
    r"AIza[\w-]{35,}",
    r"xox[abpr]-[\w-]{20,}",
    r"pypi-AgE[\w-]{30,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # a JSON web token
)
_SHAPE = re.compile(rf"(?<!\w)(?<!\w-)(?:{'|'.join(_SHAPES)})", re.ASCII)
_WEBHOOKS = r"hooks\.slack\.com/services/|discord\.com/api/webhooks/|/bot/v2/hook/"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
_BREAK = r"(?:[\s+-]|\\n){0,40}"  # between two lines, also of a diff or of JSON
# Each of these patterns has the secret as its only group.
_ENCLOSED = (
    ("URL_PASSWORD", re.compile(r"://[^/\s:@]{0,100}:([^/\s@]{1,500})@")),
    ("WEBHOOK_TOKEN", re.compile(rf"(?:{_WEBHOOKS})([\w/-]{{20,}})")),
    ("BEARER_TOKEN", re.compile(r"Bearer ([\w.~+/=-]{8,})")),
    ("PRIVATE_KEY", re.compile(rf"(?s){_PRIVATE_KEY}{_BREAK}(\w.{{0,8000}}?){_BREAK}-----END")),
)

_KEYWORD = re.compile(rf"(?!secret:\w+>)(?:{KEYWORDS})(?![\w-])", re.IGNORECASE | re.ASCII)
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_.-"
_LONGEST_NAME = 200
_GAP = r"(?:[ \t]|\\\r?\n[-+]?(?=[ \t])|\\\r?\n)+"  # a diff marks a continued line too
_SEPARATOR = re.compile(
    r"""\\*["'], *(?:(?:\w+=[\w.]+, *)*default=)?(?=\\*["'])(?P<comma>)"""
    r"""|(?:\\*["'])?\]?(?:(?P<tight>=|:[-=])|(?:: ?[\w\[\] |]{1,30})? +:?= *| ?: *| \.{3,} )"""
    rf"|(?P<gap>{_GAP})(?!-)"
)
_LOGINS = (
    re.compile(rf"\b(wandb|swanlab) login(?:{_GAP}(?:--host \S+|-[\w=:/.-]+))*{_GAP}"),
    re.compile(r"\b(docker|podman) login\b[^\n]{0,200}? -p +"),
    re.compile(r"""(?:\b(\w{1,30})\.)?login\((?:[^()]{0,200}?\b(?:key|token) *= *)?(?=["'])"""),
)
_NAME_BEFORE = re.compile(r"""([A-Za-z_][\w.-]*)[\\"'\]]*(?: ?[=:] ?)[\\"']*\Z""", re.ASCII)

_QUOTE = r"""'"'"'|'\\''|\\*["']"""  # also as it is written inside other quotes
_VALUE_START = re.compile(
    rf"(?:[rbu$]?(?P<quote>{_QUOTE}))?(?P<default>\$\{{\w+:?[-=](?:{_QUOTE})?)?"
)
_QUOTED = {
    '"': re.compile(r'(?:[^"\\\n]|\\.){0,8000}(?=")'),
    "'": re.compile(r"[^'\n]{0,8000}(?=')"),
}
# A value ends where the next one is named, so that `key=key=…` is read only once.
_GOES_ON = rf"(?!(?!secret:\w+>)(?i:{KEYWORDS})[=:])"
_SHELL_WORD = re.compile(rf"""(?:{_GOES_ON}[^\s'"`;&|()\\]|\\[^\s"'n]){{0,8000}}(?<![,\]])""")
_BARE = re.compile(rf"""(?:{_GOES_ON}[^\s'"`,;&|(){{}}\[\]\\]){{0,8000}}""")
_COMPUTED = re.compile(r"[$`\s,;)=].*|\{.*\}|%(?:\(\w+\))?s|-?\d{1,6}\.\d.*")
_ATTRIBUTE = re.compile(r"[A-Za-z_]+(?:\.[A-Za-z_]\w*)+")
_VARIABLE = re.compile(r"[A-Z]+(?:_[A-Z\d]+)+")
_IDENTIFIER = re.compile(r"[A-Za-z_]+")

_NOT_A_DECIMAL = r"(?:[^\d\s]|\d+[^\d.]|\d+\.\D|\d{7})"  # as in `time_per_token:0.25`
_AFTER_A_KEYWORD = (
    *(f"{sign} *{_NOT_A_DECIMAL}" for sign in "=:"),
    *(rf"{quote}\]?[ =:,]" for quote in "'\""),
    *(r"\\", r"\]", " =", " :", "  +[=:]", r" \.\.\."),
)
# Every secret that `find_secrets` finds begins on a line that matches one of these patterns. Each
# has the number of bytes that the secret may reach past that line. Hyperscan is several times
# quicker where each pattern has a rare literal, so a keyword comes with what follows it.
TRIGGERS = {
    **{f"(?i){word}{after}": 0 for word in KEYWORDS.split("|") for after in _AFTER_A_KEYWORD},
    **{rf"{start}[\w.-]*(?i:{KEYWORDS})[ \t\\]": 500 for start in ("--", "ENV ")},
    r"(?:wandb|swanlab|docker|podman) login|login\(": 500,
    r":[^/\s@]+@": 0,
    f"Bearer |{_WEBHOOKS}": 0,
    _PRIVATE_KEY: 8100,
    **{re.sub(r"\{(\d+),\}$", r"{\1}", shape): 0 for shape in _SHAPES},
}


def find_secrets(text: str, shortest: int = SHORTEST_IN_PROSE) -> list[Found]:
    """Returns the secrets in order. `shortest` is for a value that could be a word of prose."""
    return without_overlaps(
        [*_logins(text), *_assigned(text, shortest), *_enclosed(text), *_shaped(text)]
    )


def find_values(text: str, names: Mapping[str, str]) -> Iterator[Found]:
    """Yields the places of values that are known to be secrets. Each comes with its name."""
    for value, name in names.items():
        if value in text:
            yield from (Found(*place.span(), name) for place in re.finditer(re.escape(value), text))


def replaced(text: str, found: Iterable[Found], stand_in: Callable[[str, str], str]) -> str:
    """Replaces each secret with what `stand_in` returns for its name and value."""
    pieces: list[str] = []
    at = 0
    for start, end, name in found:
        pieces += [text[at:start], stand_in(name, text[start:end])]
        at = end
    return "".join([*pieces, text[at:]])


def without_overlaps(found: Iterable[Found]) -> list[Found]:
    """Returns the secrets in order. Those that overlap become one, with the first one's name."""
    merged: list[Found] = []
    for item in sorted(found, key=lambda item: item.start):
        if merged and item.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(item.end, merged[-1].end))
        else:
            merged.append(item)
    return merged


def _shaped(text: str) -> Iterator[Found]:
    for shape in _SHAPE.finditer(text):
        name = _NAME_BEFORE.search(text, max(0, shape.start() - 60), shape.start())
        yield Found(*shape.span(), name[1] if name else "")


def _enclosed(text: str) -> Iterator[Found]:
    for name, pattern in _ENCLOSED:
        for found in pattern.finditer(text):
            if meets("any", found[1]) and not found[1].startswith(("$", "{")):
                yield Found(*found.span(1), name)


def _logins(text: str) -> Iterator[Found]:
    for pattern in _LOGINS if "login" in text else ():
        for call in pattern.finditer(text):
            start, end, _ = _value_at(text, call.end(), _SHELL_WORD)
            if meets("mixed", text[start:end]):
                yield Found(start, end, f"{call[1] or 'login'}_api_key".upper())


def _assigned(text: str, shortest: int) -> Iterator[Found]:
    """Yields the values that a name such as `WANDB_API_KEY` or `--swanlab_token` is given."""
    read_to = 0
    for keyword in _KEYWORD.finditer(text):
        separator = keyword.start() >= read_to and _SEPARATOR.match(text, keyword.end())
        if not separator:
            continue
        context = text[max(0, keyword.start() - _LONGEST_NAME) : keyword.end()]
        before = context.rstrip(_NAME_CHARACTERS)
        name = context[len(before) :]
        demand = demand_of(name)
        if demand and (found := _given(text, before, name, demand, separator, shortest)):
            read_to = found.end
            yield found


def _given(
    text: str, before: str, name: str, demand: Demand, separator: re.Match[str], shortest: int
) -> Found | None:
    """Returns the value after the separator, if it is a secret that is written out."""
    is_flag, is_variable = name.startswith("--"), name.isupper()
    is_listed, is_spaced = separator["comma"] is not None, separator["gap"] is not None
    if is_spaced and not (is_flag or before.endswith("ENV ")):
        return None
    is_shell = (is_flag or is_variable) and (is_spaced or separator["tight"] == "=")
    is_whole_word = is_shell and not before.endswith((",", "{", "["))
    start, end, is_quoted = _value_at(
        text, separator.end(), _SHELL_WORD if is_whole_word else _BARE
    )
    value = text[start:end]
    if is_listed and (not (is_flag or is_variable) or value.startswith("-")):
        return None  # it is a list of names
    is_name = _VARIABLE.fullmatch(value) or (_IDENTIFIER.fullmatch(value) and demand_of(value))
    is_assignment = is_shell and not is_spaced
    if is_name and not is_assignment and (is_listed or not is_quoted):
        return None
    if not is_quoted and not is_assignment:
        is_code = _ATTRIBUTE.fullmatch(value) or text.startswith(("(", "["), end)
        if len(value) < shortest or (is_code and not is_flag):
            return None
    return Found(start, end, name) if meets(demand, value) else None


def _value_at(text: str, at: int, unquoted: re.Pattern[str]) -> tuple[int, int, bool]:
    """Returns a value's start and end, and whether it is quoted. A computed value is empty."""
    opening = _VALUE_START.match(text, at)
    assert opening  # all of it is optional
    start, quote = opening.end(), opening["quote"]
    if opening["default"] or (quote and quote not in _QUOTED):
        value = _BARE.match(text, start)
    else:
        value = (quote and _QUOTED[quote].match(text, start)) or unquoted.match(text, start)
    is_literal = quote == "'" and text.startswith("$", start)
    if not value or (_COMPUTED.fullmatch(value[0]) and not is_literal):
        return start, start, False
    return start, value.end(), bool(quote or opening["default"])
