"""Takes secrets, user names and addresses out of text that is to be made public."""

import getpass
import ipaddress
import re
import socket
from contextlib import suppress

from .secrets import Masker

_NAMED_USER = re.compile(
    r"(?:/(?:home|Users|users)/|[A-Za-z]:\\{1,2}Users\\{1,2}|wandb\.ai/|[Ll]ogged in as: )"
    r"([\w.-]{1,64})|\b([a-z_][\w-]{0,31})@[\w.-]{1,64}:[~/]"
)
_NAMED_HOST = re.compile(
    r"(?:\bhost {1,8}: |\bhostname[=:] ?|\w@(?=[\w.-]{1,64}:[~/])|::ffff:\]?|connect to \[)"
    r"([A-Za-z][\w.-]{0,63})|\b([A-Za-z][\w.-]{0,63}):\d{1,8}:\d{1,8} \[\d"
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,5}[A-Za-z]{2,12}\b")
_HARDWARE = re.compile(r"\b(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}\b|\bGPU-[0-9a-f-]{36}\b")
_IP = re.compile(
    r"(?<![\w.])(?<!==)(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)"
    r"|(?<![\w:])(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{1,4}(?![\w:.])"
)
_URL_HOST = re.compile(r"(?<=://)((?:[^/\s@]{1,300}@)?)([A-Za-z][\w.-]{0,200})")
_PUBLIC_HOSTS = re.compile(
    r"localhost|(?:.*\.)?(?:github\.com|huggingface\.co|hf\.co|modelscope\.cn|wandb\.ai"
    r"|pytorch\.org|python\.org|ray\.io|vllm\.ai|hydra\.cc|nvidia\.com|readthedocs\.io)"
)
# These name nobody, and replacing them would spoil the report.
_GENERIC = {"root", "user", "ubuntu", "admin", "ray", "localhost", "runner", "app", "data", "site"}
_SHORTEST_NAME = 3


class Redactor:
    """A name that `context` shows to be a user's or a host's is replaced wherever it stands."""

    def __init__(self, context: str) -> None:
        self._mask = Masker()
        users, hosts = _names(_NAMED_USER, context), _names(_NAMED_HOST, context)
        hosts.add(socket.gethostname())
        with suppress(OSError, KeyError):  # a container's user may have no name
            users.add(getpass.getuser())
        self._stand_ins = dict.fromkeys(hosts - _GENERIC, "HOST")
        self._stand_ins |= dict.fromkeys(users - _GENERIC, "USER")

    def __call__(self, text: str) -> str:
        text = _EMAIL.sub("EMAIL", _URL_HOST.sub(_url_host, self._mask(text)))
        text = _IP.sub(_address, _HARDWARE.sub("ADDRESS", text))
        for name in sorted(self._stand_ins, key=len, reverse=True):
            before = r"(?<![A-Za-z0-9])" if len(name) >= _SHORTEST_NAME else r"(?<=[/\\])"
            text = re.sub(rf"{before}{re.escape(name)}(?![A-Za-z0-9])", self._stand_ins[name], text)
        return text


def _names(pattern: re.Pattern[str], text: str) -> set[str]:
    return {name.rstrip(".") for found in pattern.findall(text) for name in found} - {""}


def _url_host(found: re.Match[str]) -> str:
    host = found[2] if _PUBLIC_HOSTS.fullmatch(found[2].rstrip(".")) else "HOST"
    return f"USER@{host}" if found[1] else host


def _address(found: re.Match[str]) -> str:
    try:
        address = ipaddress.ip_address(found[0])
    except ValueError:  # a time of day, or a version
        return found[0]
    return found[0] if address.is_loopback or address.is_unspecified else "ADDRESS"
