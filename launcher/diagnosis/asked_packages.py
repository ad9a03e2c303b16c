"""Reads which packages an error message asks for. The message may be anyone's."""

import re
from collections.abc import Iterator

from ...triage.core.package_names import is_known_package, package_of
from ..settings.requirements import REQUIREMENT, is_requirement, package_in

_NAME = r"[`'\"]?(?P<name>[A-Za-z][\w-]*)[`'\"]?"
_VERSION = r"[`'\"]?v?(?P<version>\d+(?:\.\d+)*)[`'\"]?"
_OR_NEWER = r"(?: or (?:newer|later|higher|greater|above)|\+)"
_LIMIT = r" ?(?:[<>]=?|[=!~]=) ?\d+(?:\.[\d*]+)*(?:\.?(?:a|b|rc|post|dev)\d+)?"
_RANGE = re.compile(
    rf"(?i)(?P<seen>(?:found|have|got|using|installed)\W+)?(?<![\w-]){_NAME}(?: version)?"
    rf"(?P<range>{_LIMIT}(?:,{_LIMIT})*)"
)
_AT_LEAST = [
    re.compile(f"(?i){pattern}")
    for pattern in (
        rf"version {_VERSION}{_OR_NEWER} of {_NAME}",
        rf"(?<![\w-]){_NAME} (?:to )?(?:version )?{_VERSION}{_OR_NEWER}",
        rf"(?<![\w-]){_NAME} (?:to )?(?:version )?(?:must be )?at least (?:version )?{_VERSION}",
        rf"at least {_NAME} (?:version )?{_VERSION}",
        rf"minimum (?:required )?version of {_NAME} is {_VERSION}",
    )
]
_MISSING = [
    re.compile(f"(?i){pattern}")
    for pattern in (
        rf"\b(?:requires?|needs?|install|have|dependency|neither|import|for) (?=(?:the )?{_NAME})",
        rf"(?<![\w-]){_NAME} (?:library |package |module )?(?:is|was|must|needs to) "
        r"(?:required|not installed|not available|not found|missing|be installed)",
    )
]
# Unless it is quoted, such a word is more likely prose than the package of that name.
_ORDINARY_WORDS = frozenset(
    {"evaluate", "fire", "rich", "click", "black", "arrow", "wheel", "aim", "requests", "six"}
    | {"kernels", "outlines", "decorator", "deprecated", "packaging", "tree", "box", "streaming"}
    | {"git", "google", "serial", "attr", "tap", "ffmpeg", "emoji"}
)
_PIP_INSTALL = re.compile(r"(?P<quoted>`[\w !.-]{0,20})?\bpip3? install (?=(?P<rest>[^`]*))")
_HARMLESS_OPTIONS = frozenset({"-U", "--upgrade", "-q", "--no-cache-dir", "--no-build-isolation"})


def asked_versions(message: str) -> list[str]:
    """Returns each version range that the message states, such as `accelerate>=0.26`."""
    found = [
        package_of(item["name"]) + item["range"].replace(" ", "")
        for item in _RANGE.finditer(message)
        if not item["seen"]
    ]
    for pattern in _AT_LEAST:
        found += [f"{package_of(m['name'])}>={m['version']}" for m in pattern.finditer(message)]
    by_package = {package_in(text): text for text in reversed(found) if is_requirement(text)}
    return list(reversed(by_package.values()))


def advised_installs(message: str) -> list[list[str]]:
    """Returns the requirements of each `pip install` in the message that names nothing else."""
    commands = (
        list(_arguments(item["rest"], is_quoted=bool(item["quoted"])))
        for item in _PIP_INSTALL.finditer(message)
    )
    return [words for words in commands if words and all(map(is_requirement, words))]


def _arguments(rest: str, *, is_quoted: bool) -> Iterator[str]:
    """Yields the command's words. Where no backtick ends it, it ends where the prose goes on."""
    words = [word for word in rest.split() if word.strip("'\".,") not in _HARMLESS_OPTIONS]
    for at, word in enumerate(words):
        text = word.rstrip(".,;:)").strip("'\"") or word
        found = REQUIREMENT.fullmatch(text)
        is_package = found and (found["range"] or is_known_package(found["name"]))
        if at and not (is_quoted or is_package or text.startswith("-")):
            return
        yield text
        if word.endswith((".", ",", ";", ")")):
            return


def named_as_missing(message: str) -> list[str]:
    """Returns the known packages that the message says it needs, in its order."""
    matches = [item for pattern in _MISSING for item in pattern.finditer(message)]
    names = [
        package_of(item["name"])
        for item in sorted(matches, key=lambda item: item.start("name"))
        if item["name"].lower() not in _ORDINARY_WORDS or message[item.start("name") - 1] in "`'\""
    ]
    return list(dict.fromkeys(filter(is_known_package, names)))
