"""Reads a language model's endpoint, and the name of its key's variable, as people type them."""

import ipaddress
import re
from urllib.parse import urlsplit

from ...triage.core.errors import UserError
from ...triage.core.secret_forms import find_secrets
from ...triage.core.secret_names import meets

CHAT_PATH = "/chat/completions"

_OTHER_ROUTE = re.compile(r"/(?:models|completions|chat|responses)$")
_API_VERSION = re.compile(r"/v\d")
_LOCAL_ENDINGS = (".local", ".lan", ".internal", ".localhost")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,63}")
_LONGEST_NAME = 300

# No message here quotes what was typed, since that may be a key in the wrong field.
_NOT_A_URL = "The model's endpoint is an http or https address, such as localhost:8000/v1."
_KEY_GOES_ELSEWHERE = "Put the key in a variable, and give that variable's name."


def chat_url(text: str) -> str:
    """Returns the complete URL for chat completions, or nothing for an empty text."""
    if not (typed := text.strip()):
        return ""
    try:
        parts = urlsplit(typed if "://" in typed else f"//{typed}")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise UserError(_NOT_A_URL) from None
    is_one_word = typed.isprintable() and " " not in typed
    is_http = parts.scheme in {"", "http", "https"} and not parts.netloc.endswith(":")
    if not host or not is_one_word or not is_http:
        raise UserError(_NOT_A_URL)
    if "@" in parts.netloc or parts.query or find_secrets(typed):
        raise UserError(f"The model's endpoint takes no login, key or query. {_KEY_GOES_ELSEWHERE}")
    is_plain = _is_nearby(host) and port != 443
    scheme = parts.scheme or ("http" if is_plain else "https")
    return f"{scheme}://{parts.netloc.lower()}{_base_path(parts.path)}{CHAT_PATH}"


def _base_path(typed: str) -> str:
    path = typed.rstrip("/")
    if path.endswith(CHAT_PATH):
        return path.removesuffix(CHAT_PATH)
    path = _OTHER_ROUTE.sub("", path)
    return path if _API_VERSION.search(path) else f"{path}/v1"


def _is_nearby(host: str) -> bool:
    """Returns whether the host is on the user's own network, where servers seldom have TLS."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_ENDINGS)


def is_on_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def key_variable(text: str) -> str:
    name = text.strip().removeprefix("$")
    is_a_key = bool(find_secrets(name)) or meets("random", name)
    if name and (is_a_key or not _VARIABLE.fullmatch(name)):
        raise UserError(
            "model_key_variable is a variable's name in capitals, such as OPENAI_API_KEY. "
            "Trainmedic never stores the key itself."
        )
    return name


def model_name(text: str) -> str:
    name = text.strip()
    if find_secrets(name):
        raise UserError(f"That looks like a key, and not a model's name. {_KEY_GOES_ELSEWHERE}")
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise UserError(f"A model's name is one line of at most {_LONGEST_NAME} characters.")
    return name
