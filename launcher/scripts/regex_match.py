"""Decides `[[ text =~ pattern ]]` and sets BASH_REMATCH, for patterns that are sure to be quick."""

import math
import re

from .effort import COPIED_CHARACTER, WORD, Effort, require_short
from .expansion import expand_text
from .grammar import end_of
from .shell_state import State, array
from .unknowns import Undecidable, known

_CLASSES = {
    "[:digit:]": "0-9",
    "[:alpha:]": "A-Za-z",
    "[:alnum:]": "A-Za-z0-9",
    "[:upper:]": "A-Z",
    "[:lower:]": "a-z",
    "[:space:]": r"\s",
}
# Only what means the same to Python and to POSIX. A repeated group can take for ever.
_TOKEN = re.compile(
    r"""(?P<atom>\[\^?(?:\[:(?:digit|alpha|alnum|upper|lower|space):\]|[^\[\]\\])+\]
          |\\[^\w<>`']|[^\\\[(){}|*+?^$])(?P<repeat>[*+?]|\{\d{1,2}(?:,\d{0,2})?\})?
      | \)\?? | [(|^$]""",
    re.VERBOSE,
)
_LONGEST_TEXT = 200
_LONGEST_PATTERN = 1000
_MOST_WAYS = 10**7


def searched(subject: str, written: str, state: State) -> bool:
    """Takes both words as they are written. Raises Undecidable, and then marks BASH_REMATCH."""
    since = len(state.unknowns.reads)
    try:
        text, pattern = known(expand_text(subject, state)), _pattern(written, state)
        found = _compiled(pattern, len(text), state.effort).search(text)
    except Undecidable:
        _mark_groups(written, since, state)
        raise
    if found and _is_ambiguous(pattern, found):
        _mark_groups(written, since, state)
    else:
        state.put("BASH_REMATCH", array([found[0], *found.groups("")]) if found else {})
    return found is not None


def _is_ambiguous(pattern: str, found: re.Match[str]) -> bool:
    """Of several ways to match, POSIX takes the longest and Python the first."""
    has_choice = "|" in pattern or ")?" in pattern
    return has_choice and found[0] != found.string


def _mark_groups(written: str, since: int, state: State) -> None:
    mark = state.unknowns.mark(f"BASH_REMATCH of {written}", since)
    state.put("BASH_REMATCH", {"0": state.unknowns.spread(mark)})


def _pattern(written: str, state: State) -> str:
    """Quoted parts match literally, and the value of an unquoted variable is a pattern."""
    pattern, at = "", 0
    while at < len(written):
        name = re.compile(r"\$[A-Za-z_]\w*").match(written, at)
        end = name.end() if name else end_of(written, at)
        part, at = written[at:end], end
        text = known(expand_text(part, state)) if part[1:] else part
        is_literal = part[1:] and part[0] in "\"'\\"
        pattern += re.sub(r"[\\\[(){}|*+?^$.]", r"\\\g<0>", text) if is_literal else text
        require_short(len(pattern))
    return pattern


def _compiled(pattern: str, length: int, effort: Effort) -> re.Pattern[str]:
    if len(pattern) > _LONGEST_PATTERN:
        raise Undecidable(pattern)
    effort.spend(len(pattern) * WORD)
    tokens = list(_TOKEN.finditer(pattern))
    repeats = sum(token["repeat"] not in (None, "?") for token in tokens)
    choices = sum(token[0] == "|" or token[0].endswith("?") for token in tokens)
    ways = (length + 1) ** (repeats + (not pattern.startswith("^"))) * 2**choices
    is_plain = "".join(token[0] for token in tokens) == pattern
    # Python gives doubled signs a meaning of its own inside brackets.
    is_plain = is_plain and not re.search(r"\[[^\]]*([-&~|])\1", pattern)
    if not is_plain or length > _LONGEST_TEXT or ways > _MOST_WAYS:
        raise Undecidable(pattern)
    # The repeats share the text among them in their order, and a way takes few steps.
    effort.spend(ways / math.factorial(min(repeats, 20)) * COPIED_CHARACTER / 2)
    for name, members in _CLASSES.items():
        pattern = pattern.replace(name, members)
    try:
        return re.compile(pattern, re.DOTALL)
    except re.error:
        raise Undecidable(pattern) from None
