"""Holds the endpoint that the user entered, and remembers that they agreed to send to it."""

import os
from contextlib import suppress
from dataclasses import dataclass

from ....triage.core.errors import UserError
from ....triage.core.secrets import remember
from ...host.app_log import logged
from ...host.model_endpoint import CHAT_PATH, is_on_this_machine
from ...host.preferences import preferences_or_defaults
from ...host.storage import home, home_path, read_record, write_record

_APPROVAL_FILE = "approved-endpoint.json"


@dataclass(frozen=True)
class Endpoint:
    url: str  # of chat completions
    model: str = ""  # empty for the first that the server lists
    key_variable: str = ""
    seconds: float = 0  # to wait for a complete answer; 0 sets no limit

    @property
    def base_url(self) -> str:
        return self.url.removesuffix(CHAT_PATH)

    @property
    def is_unencrypted(self) -> bool:
        """Returns whether others on the network could read what is sent."""
        return self.url.startswith("http:") and not is_on_this_machine(self.url)

    def key(self) -> str:
        """Returns nothing if no variable is named, and raises a UserError if that has no key."""
        if not self.key_variable:
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        if not key:
            raise UserError(
                f"The variable {self.key_variable} should hold the endpoint's key, but is not set. "
                "Set it before you start Trainmedic."
            )
        if not key.isascii() or not key.isprintable():
            raise UserError(f"{self.key_variable} holds characters that a key cannot have.")
        return key

    def is_approved(self) -> bool:
        with suppress(UserError):
            return read_record(home_path() / _APPROVAL_FILE).get("endpoint") == self.url
        return False

    def approve(self) -> None:
        """Notes that the user saw a brief and sent it here. It replaces any other endpoint."""
        with logged("remember the approved endpoint", OSError, UserError):
            write_record(home() / _APPROVAL_FILE, {"endpoint": self.url})


def entered_endpoint() -> Endpoint | None:
    """Returns None while asking is off. From then on, this process masks the endpoint's key."""
    chosen = preferences_or_defaults()
    remember([os.environ.get(chosen.model_key_variable, "").strip()])
    if not chosen.model_endpoint:
        return None
    return Endpoint(
        chosen.model_endpoint, chosen.model_name, chosen.model_key_variable, chosen.model_seconds
    )
