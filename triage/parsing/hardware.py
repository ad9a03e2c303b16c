"""Reads what a log shows of the machine that wrote it."""

import re

_GPU = (
    r"(?:NVIDIA|Tesla|Quadro) (?:GeForce )?"
    r"(?:[RG]TX (?:PRO )?A?\d{4}(?: ?Ti| ?D| Ada)?|G?[A-Z]\d{1,3}[A-Z]?)\b"
)
_SIGNS_OF_WSL = ("microsoft-standard", "-WSL2", "/usr/lib/wsl/", "WSL is detected", "/mnt/c/Users/")
# An environment report names the kernel, or a traceback has Windows' own paths.
_OTHER_SYSTEM = r"[Pp]latform *: (?:Linux-\d|Windows|macOS)|File \"[A-Z]:\\"


def gpus_in_text(text: str) -> tuple[str, ...]:
    """Returns the names of the NVIDIA GPUs that it mentions."""
    return tuple(dict.fromkeys(re.findall(_GPU, text)))


def shows_wsl(text: str) -> bool | None:
    """Returns whether the log is from Windows Subsystem for Linux, or None if it does not say."""
    if any(sign in text for sign in _SIGNS_OF_WSL):
        return True
    return False if re.search(_OTHER_SYSTEM, text) else None
