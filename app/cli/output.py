"""Writes to standard output and error, as text for people or as JSON."""

import json
import sys
from typing import TextIO

from ...launcher.actions.public_json import SCHEMA
from ...triage.core.findings import Finding, has_error
from ...triage.core.secrets import Masker
from ...triage.reading.prefixes import strip_escapes

ALL_IS_WELL, FOUND_A_PROBLEM, CANNOT_DO_THE_JOB = 0, 1, 2


def exit_status(findings: tuple[Finding, ...]) -> int:
    return FOUND_A_PROBLEM if has_error(findings) else ALL_IS_WELL


class Output:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self._mask = Masker()

    def text(self, text: str) -> None:
        """With --json, standard output holds the JSON alone."""
        self._write(text, sys.stderr if self.as_json else sys.stdout)

    def verbatim(self, text: str) -> None:
        """Writes a file's content, which must reach a file or a pipe unchanged."""
        if sys.stdout.isatty():
            self.text(text.removesuffix("\n"))
        else:
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))

    def note(self, text: str) -> None:
        self._write(text, sys.stderr)

    def confirms(self, question: str) -> bool:
        """Returns false where there is no terminal to ask at."""
        return self.asks(f"{question} [y/N]").lower() in {"y", "yes"}

    def asks(self, question: str) -> str:
        """Returns the typed answer, which is empty where there is no terminal to ask at."""
        if not sys.stdin.isatty():
            return ""
        self.note(question)
        return sys.stdin.readline().strip()

    def json(self, value: object, *, is_compact: bool = False) -> None:
        print(json.dumps(value, indent=None if is_compact else 2), flush=True)

    def error(self, message: str) -> None:
        if self.as_json:
            self.json({"schema": SCHEMA, "error": self._mask(message)})
        else:
            self.note(f"trainmedic: {message}")

    def _write(self, text: str, stream: TextIO) -> None:
        # A stranger's log must not steer the terminal.
        shown = self._mask(strip_escapes(text.replace("\r", "")))
        print(
            shown.encode(stream.encoding, "replace").decode(stream.encoding),
            file=stream,
            flush=True,
        )
