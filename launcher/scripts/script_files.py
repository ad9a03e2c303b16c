"""Reads shell scripts, and tells which commands start one."""

import re
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.numbers import size
from ..host.small_files import exists

SHELLS = {"bash", "sh"}
LARGEST_SCRIPT = 1 << 18

_SHEBANG = re.compile(rb"#![ \t]*\S*/(?:env[ \t]+)?(?:ba)?sh\b")


def read_script(path: Path) -> str:
    """Returns the script's text with its own line ends."""
    try:
        if path.is_dir():
            raise UserError(f"{path} is not a shell script.")
        with path.open("rb") as file:
            data = file.read(LARGEST_SCRIPT + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > LARGEST_SCRIPT:
        raise UserError(
            f"{path} is larger than {size(LARGEST_SCRIPT)}, and is not read as a script."
        )
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", errors="replace")
    return data.decode(errors="surrogateescape")


def cleaned(text: str) -> str:
    """Returns the text without what a Windows editor adds."""
    if "\0" in text:
        raise UserError("That is not a shell script: it holds NUL characters.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def is_plain_file(path: Path) -> bool:
    """A script may name a pipe or a device, and reading that could block."""
    return exists(path) and path.is_file()


def is_shell_script(path: Path) -> bool:
    """Returns whether bash or sh would read this file if it were started as a program."""
    if not is_plain_file(path):
        return False
    try:
        with path.open("rb") as file:
            start = file.read(100).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return False
    return path.suffix in {".sh", ".bash"} and bool(_SHEBANG.match(start) or start[:2] != b"#!")


def shell_operands(words: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Returns the option letters of a shell's arguments, and the words after its options."""
    letters = ""
    while words and re.fullmatch(r"-[a-z]+|--(?:login|norc|noprofile)?", words[0]):
        letters += "" if words[0].startswith("--") else words[0][1:]
        words = words[2:] if re.fullmatch(r"-[a-z]*o", words[0]) else words[1:]
    return letters, words
