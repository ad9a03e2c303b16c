"""Reads and writes preferences.json: the choices for the queue, stalls, notifications and more."""

import re
from dataclasses import asdict, dataclass, fields, replace

from ...triage.core.errors import UserError
from ..settings import parse_gpus
from .app_log import logged
from .model_endpoint import chat_url, key_variable, model_name
from .storage import home, home_path, read_record, write_record

_FILE = "preferences.json"

ABOUT = {
    "allowed_gpus": "The GPUs that the queue may use, such as 0,1. Empty allows all.",
    "free_seconds": "How long a GPU must have been free before the queue takes it.",
    "small_process_mib": "An idle process with at most this many MiB leaves its GPU free.",
    "quiet_seconds": "The shortest silence that can count as a stall.",
    "desktop_notifications": "Show ends, failures and stalls on the desktop.",
    "notify_command": "A shell command for those, given the Run as JSON on standard input.",
    "record_values": "Record the numbers, shapes and keys of the failing frames' variables.",
    "model_endpoint": "An OpenAI-compatible server, such as localhost:8000. Empty turns it off.",
    "model_name": "The model to ask there. Empty takes the first that the server lists.",
    "model_key_variable": "The name of the variable that holds its key, never the key itself.",
    "model_seconds": "How long to wait for a model's complete answer. 0 sets no limit.",
}


@dataclass(frozen=True)
class Preferences:
    allowed_gpus: str = ""
    free_seconds: float = 120
    small_process_mib: int = 512
    quiet_seconds: float = 300
    desktop_notifications: bool = True
    notify_command: str = ""
    record_values: bool = True
    model_endpoint: str = ""
    model_name: str = ""
    model_key_variable: str = ""
    model_seconds: float = 300

    def with_text(self, name: str, text: str) -> "Preferences":
        if name not in ABOUT:
            raise UserError(f"The preferences are {', '.join(ABOUT)}; not {name!r}.")
        value: object = text.strip()
        if name == "allowed_gpus":
            parse_gpus(text)
        elif name.endswith("_seconds"):
            if not text.strip().replace(".", "", 1).isdecimal():
                raise UserError(f"{name} is a number of seconds, not {text!r}.")
            value = float(text)
        elif name == "small_process_mib":
            if not re.fullmatch(r"[0-9]{1,6}", text.strip()):
                raise UserError(f"{name} is a whole number of MiB below a million, not {text!r}.")
            value = int(text)
        elif name in {"desktop_notifications", "record_values"}:
            if text.lower() not in {"true", "false"}:
                raise UserError(f"{name} is true or false, not {text!r}.")
            value = text.lower() == "true"
        elif name == "model_endpoint":
            value = chat_url(text)
        elif name == "model_name":
            value = model_name(text)
        elif name == "model_key_variable":
            value = key_variable(text)
        return replace(self, **{name: value})

    def save(self) -> None:
        try:
            write_record(home() / _FILE, asdict(self))
        except OSError as error:
            raise UserError(f"Cannot save the preferences: {error.strerror}.") from None


def stored_preferences() -> Preferences:
    """Raises a UserError if they are damaged: guessing could take a GPU that is not allowed."""
    path, preferences = home_path() / _FILE, Preferences()
    record = read_record(path) if path.exists() else {}
    for name in (item.name for item in fields(Preferences) if item.name in record):
        preferences = preferences.with_text(name, str(record[name]))
    return preferences


def preferences_or_defaults() -> Preferences:
    with logged("read the preferences", UserError):
        return stored_preferences()
    return Preferences()
