"""Implements the formats of `date` and `printf`, as far as they are the same everywhere."""

import os
import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from .effort import COPIED_CHARACTER, PIECE, SCANNED_CHARACTER
from .escapes import unescaped
from .shell_state import State
from .unknowns import Undecidable

_DATE_FIELD = re.compile(r"%(-?.?)", re.DOTALL)
_NUMBERS = {*"YymdeHIMSjFTRDzZ%", "-m", "-d", "-H", "-j"}
_LONGEST_OUTPUT = 1 << 16
_WIDTH = re.compile(r"%[-0]?(\d{1,3})")
_NAMES = set("aAbBp")
_PRINTF_FIELD = re.compile(r"%(?:%|\(([^)]{0,200})\)T|([-0]?\d{0,3}(?:\.\d{1,2})?)([sd])|)")


def date_text(form: str, state: State, *, is_utc: bool = False) -> str:
    """Formats the time of the import. Raises Undecidable."""
    if (time := state.time) is None:
        raise Undecidable(form)
    moment = datetime.fromtimestamp(time, UTC).astimezone(UTC if is_utc else _zone(state))
    locale = state.get("LC_ALL") or state.get("LC_TIME") or state.get("LANG") or "C"
    is_english = re.match(r"(?:C|POSIX|en_US)\b", locale)

    def field(found: re.Match[str]) -> str:
        state.effort.spend(PIECE)
        if found[1] == "s":
            return str(int(time))
        if found[1] in _NUMBERS or (is_english and found[1] in _NAMES):
            return moment.strftime(found[0])
        raise Undecidable(form)

    text = _DATE_FIELD.sub(field, form)
    state.unknowns.worked_out.append((f"date +{form}", text))
    return text


def _zone(state: State) -> tzinfo | None:
    """Returns the zone that the script sets, or None for this process's own."""
    name = state.environment().get("TZ")
    if name == os.environ.get("TZ"):
        return None
    try:
        return ZoneInfo(name or "")
    except (KeyError, ValueError, OSError):
        raise Undecidable(name) from None


def printed(form: str, values: list[str], state: State) -> str:
    """Returns what `printf` prints, which repeats its format while values are left."""
    left = values[::-1]

    def field(found: re.Match[str]) -> str:
        state.effort.spend(PIECE + len(left[-1] if left else "") * COPIED_CHARACTER)
        if found[0] == "%%":
            return "%"
        value = left.pop() if left else ""
        if found[1] and value in {"", "-1"}:
            return date_text(found[1], state)
        if found[3] == "s" and value.isascii():
            return found[0] % value
        if found[3] == "d" and re.fullmatch(r"(?:0|-?[1-9]\d{0,17})?", value):
            return found[0] % int(value or 0)
        raise Undecidable(form)

    state.effort.spend(len(form) * SCANNED_CHARACTER)
    form = unescaped(form)
    if sum(int(width) for width in _WIDTH.findall(form)) > _LONGEST_OUTPUT:
        raise Undecidable(form)
    text = _PRINTF_FIELD.sub(field, form)
    while 0 < len(left) < len(values):
        state.effort.spend(len(form) * COPIED_CHARACTER)
        text += _PRINTF_FIELD.sub(field, form)
        if len(text) > _LONGEST_OUTPUT:
            raise Undecidable(form)
    return text
