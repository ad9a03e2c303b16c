"""Shortens a text to a length."""

TITLE_LENGTH = 110


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
