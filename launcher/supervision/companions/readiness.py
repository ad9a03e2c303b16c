"""Asks whether a companion is ready: by its port, its URL or a line in its log."""

import socket
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from ...host.appended_lines import AppendedLines, tail
from ...settings.companion import LOG_LINE

_ANSWER_SECONDS = 3
_UNFINISHED_LINE_BYTES = 4096


class Readiness:
    def __init__(self, check: str, log: Path) -> None:
        self._check, self._log, self._lines = check, log, AppendedLines(log)
        self.is_over_network = bool(check) and not check.startswith(LOG_LINE)
        self.last_answer = ""

    @property
    def port(self) -> int | None:
        if not self.is_over_network:
            return None
        return int(self._check) if self._check.isdecimal() else urlsplit(self._check).port

    def is_passed(self) -> bool:
        if not self.is_over_network:
            return self._is_in_log(self._check.removeprefix(LOG_LINE).encode())
        try:
            if self._check.isdecimal():
                socket.create_connection(("localhost", int(self._check)), _ANSWER_SECONDS).close()
            else:  # a proxy that the variables name could not reach this machine's servers
                build_opener(ProxyHandler({})).open(self._check, timeout=_ANSWER_SECONDS).close()
        except (OSError, HTTPException, UnicodeError) as error:
            self.last_answer = str(getattr(error, "reason", error))
            if status := getattr(error, "status", None):
                self.last_answer = f"HTTP {status} {self.last_answer}"
            return False
        return True

    def _is_in_log(self, text: bytes) -> bool:
        if any(text in block for block in self._lines.read_new()):
            return True
        return text in tail(self._log, _UNFINISHED_LINE_BYTES)
