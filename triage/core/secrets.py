"""Recognises tokens and passwords, by their names and by their shapes."""

import os
import re

MASK = "••••"

_NAME = (
    r"(?:api_?key|access_key|secret_key|secret|password|passwd"
    r"|(?:hf|hub|auth|access|api|session|github|gh|bot|modelscope|sdk)_token)"
)
_SECRET_NAME = re.compile(rf"(?:^|_){_NAME}$|^token$", re.IGNORECASE)
_SHAPES = r"\b(?:hf_[A-Za-z]{30,}|sk-[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})"
_SECRET_VALUE = re.compile(rf"{_SHAPES}|://[^/\s:@]+:[^/\s@]+@")
_IN_TEXT = re.compile(
    rf"{_SHAPES}"
    rf"|(?P<before>(?i:{_NAME})['\"]?(?:=|: ?)['\"]?|--(?i:{_NAME}|token) |Bearer )"
    r"(?!None\b|null\b|\$|<secret:)[^\s'\",)}\]]{8,}"
    r"|(?P<user>://[^/\s:@]{1,100}:)[^/\s@]{1,200}(?=@)"
)
# Whatever _IN_TEXT matches holds one of these, and they are far quicker to look for.
_HINTS = (
    "hf_",
    *(f"gh{kind}_" for kind in "pousr"),
    "sk-",
    "akia",
    "key",
    "secret",
    "passw",
    "token",
    "bearer",
    "://",
)
_SHORTEST_SECRET = 8


def is_secret(name: str, value: str, *, is_variable: bool) -> bool:
    """Any variable ending in TOKEN is secret; options such as `eos_token` are not."""
    if value.lower() in {"", "true", "false", "none", "null", "0", "1"}:
        return False
    plain_name = re.sub(r"[.-]", "_", name.lstrip("+-"))
    return bool(
        _SECRET_NAME.search(plain_name)
        or (is_variable and plain_name.upper().endswith("_TOKEN"))
        or _SECRET_VALUE.search(value)
    )


class Masker:
    """Hides what looks like a secret, and the values of the secrets in this environment."""

    def __init__(self) -> None:
        self._known = [
            value
            for name, value in os.environ.items()
            if len(value) >= _SHORTEST_SECRET and is_secret(name, value, is_variable=True)
        ]

    def __call__(self, text: str) -> str:
        for value in self._known:
            text = text.replace(value, MASK)
        lower = text.casefold()
        if not any(hint in lower for hint in _HINTS):
            return text
        return _IN_TEXT.sub(lambda found: (found["before"] or found["user"] or "") + MASK, text)
