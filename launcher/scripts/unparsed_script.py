"""Describes a script that is run as it is."""

import re
from pathlib import Path

from ...triage.core.findings import Evidence, Finding, Fix
from ..host.small_files import read_small
from ..settings import Settings

KILLS_OTHERS = "kills-others"
_KILLER = re.compile(r"(?:^|[\s;&|(`'\"/])(ray\s+stop|pkill|killall)\b")


def script_of(command: tuple[str, ...]) -> tuple[str, tuple[str, ...]] | None:
    """Returns the shell script that a command runs as it is, and its arguments."""
    words = command[1:] if command and Path(command[0]).name in {"bash", "sh", "zsh"} else command
    is_shell = words is not command
    while is_shell and words and re.fullmatch(r"-[abd-z]+", words[0]):
        words = words[1:]
    return (
        (words[0], words[1:])
        if words and not words[0].startswith("-") and (is_shell or words[0].endswith(".sh"))
        else None
    )


def killer_findings(settings: Settings) -> list[Finding]:
    found = _killers(settings.pre_command, "The set-up snippet")
    if script := script_of(settings.command):
        return found + _killers(read_small(Path(settings.folder, script[0])), Path(script[0]).name)
    return found + _killers(" ".join(settings.command), "The command")


def _killers(text: str, where: str) -> list[Finding]:
    """Returns a warning about commands that end processes by name, whoever's they are."""
    lines = enumerate(text.splitlines(), 1)
    found = [
        (at, line.strip(), hit[1])
        for at, line in lines
        if (hit := _KILLER.search(re.sub(r"(?:^|\s)#.*", "", line)))
    ]
    if not found:
        return []
    names = " and ".join(dict.fromkeys(" ".join(name.split()) for *_, name in found))
    explanation = (
        "That ends other runs on this machine too, yours and maybe other people's. It is on line "
        f"{', '.join(str(at) for at, *_ in found[:10])}."
    )
    fix = Fix(
        "Remove it, or import the script",
        "Each run has a Ray of its own, and Stop ends all that it started.",
        "manual",
    )
    evidence = Evidence(found[0][0], found[0][1][:600])
    return [
        Finding(
            KILLS_OTHERS,
            "interrupted",
            "warning",
            f"{where} runs {names}",
            explanation,
            evidence,
            (fix,),
        )
    ]
