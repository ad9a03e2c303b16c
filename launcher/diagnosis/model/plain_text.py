"""Makes a stranger's text fit to show, to store and to send."""

import re

from ....triage.core.secrets import Masker
from ....triage.reading.prefixes import strip_escapes

# These reorder or break lines on a screen, or cannot be encoded.
_INVISIBLE = re.compile("[\r\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_PASSES = 10


def plain_text(text: str) -> str:
    """Returns the text without escapes and secrets, so that showing it changes nothing more."""
    mask = Masker()
    for _ in range(_MOST_PASSES):  # removing one escape can put another one together
        cleaned = mask(strip_escapes(_INVISIBLE.sub("", text)))
        if cleaned == text:
            break
        text = cleaned
    return text
