"""Writes to standard output and error, as text for people or as JSON."""

import codecs
import json
import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ...launcher.actions.public_json import SCHEMA
from ...triage.core.findings import Finding, has_error
from ...triage.core.secrets import Masker
from ...triage.reading.prefixes import strip_escapes

ALL_IS_WELL, FOUND_A_PROBLEM, CANNOT_DO_THE_JOB = 0, 1, 2


def exit_status(findings: tuple[Finding, ...]) -> int:
    return FOUND_A_PROBLEM if has_error(findings) else ALL_IS_WELL


def discard(stream: TextIO) -> None:
    """Sends the stream to nowhere, so that neither a later write nor the exit's flush fails."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class Output:
    """A reader that goes away, as `head` does, changes neither the work nor the exit status."""

    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self._closed: set[TextIO] = set()
        self._mask = Masker()

    @property
    def is_read(self) -> bool:
        """Returns false once the reader of the text has gone away."""
        return self._text_stream not in self._closed

    @property
    def _text_stream(self) -> TextIO:
        """With --json, standard output holds the JSON alone."""
        return sys.stderr if self.as_json else sys.stdout

    def text(self, text: str) -> None:
        self._write(text, self._text_stream)

    def screen_text(self, lines: bytes) -> None:
        """Writes much text quickly. It must come from `screen_texts`, which leaves no escapes."""
        shown, stream = self._mask.in_bytes(lines), self._text_stream
        if codecs.lookup(stream.encoding).name != "utf-8":
            shown = shown.decode().encode(stream.encoding, "replace")
        with self._writing(stream):
            stream.buffer.write(shown)

    def verbatim(self, text: str) -> None:
        """Writes a file's content, which must reach a file or a pipe unchanged."""
        if sys.stdout.isatty():
            self.text(text.removesuffix("\n"))
        else:
            with self._writing(sys.stdout):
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
        with self._writing(sys.stdout):
            print(json.dumps(value, indent=None if is_compact else 2))

    def error(self, message: str) -> None:
        if self.as_json:
            self.json({"schema": SCHEMA, "error": self._mask(message)})
        else:
            self.note(f"trainmedic: {message}")

    def _write(self, text: str, stream: TextIO) -> None:
        # A stranger's log must not steer the terminal.
        shown = self._mask(strip_escapes(text.replace("\r", "")))
        with self._writing(stream):
            print(shown.encode(stream.encoding, "replace").decode(stream.encoding), file=stream)

    def flush(self) -> None:
        """Sends on what argparse and Python's warnings wrote."""
        for stream in (sys.stdout, sys.stderr):
            with self._writing(stream):
                stream.flush()

    @contextmanager
    def _writing(self, stream: TextIO) -> Generator[None]:
        try:
            yield
            stream.flush()
        except ConnectionError:  # a closed pipe, or the socket that ssh gives in its place
            self._closed.add(stream)
            discard(stream)
