"""Finds the servers that a script starts in the background, and offers them as companions."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ...triage.core.findings import Finding, Fix
from ...triage.core.numbers import count
from ..frameworks.servers import known_server, looks_like_server, name_for, port_of
from ..settings import Settings
from ..settings.companion import LOG_LINE, MOST_COMPANIONS, Companion, is_readiness_check
from ..settings.companion_views import TRAINERS_VARIABLES, command_line, with_variables
from ..settings.secret_placeholders import without_secrets
from .trace import Call, Trace

SCRIPT_COMPANIONS = "script-companions"

_LOCAL_URL = re.compile(r"(?:https?://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0):([0-9]+)[^\s'\";>]*")
_FETCHES = re.compile(r"\b(?:curl|wget)\b")
_SENDS = re.compile(r" (?:-X|-d|--data\S*|--json|--request|--post-data\S*)\b")
_ONLY_WATCHES = {"tensorboard"}
_LONGEST_LINE = 200


def is_server(call: Call) -> bool:
    return call.is_in_background and looks_like_server(call.command)


def servers_before(trainer: Call, trace: Trace) -> list[Call]:
    """Returns each server once, and also any other background command that the script waits for."""
    earlier = [call for call in trace.calls if call.order < trainer.order]
    found: dict[object, Call] = {}
    for at, call in enumerate(earlier):
        if not call.is_in_background or call.site == trainer.site:
            continue
        if is_server(call) or (_is_program(call, earlier[at + 1 :]) and _waited(earlier[at + 1 :])):
            found.setdefault(call.identity, call)
    return list(found.values())[:MOST_COMPANIONS]


def _is_program(call: Call, later: Sequence[Call]) -> bool:
    """Tells it from what only prepares or logs its start, as in `sleep 1 && program | tee`."""
    is_chore = Path(call.command[0]).name in {"tee", "cat", "sleep", "tail", "nvidia-smi"}
    return not is_chore and not (later and is_server(later[0]))


def as_companions(
    servers: Sequence[Call], trainer: Call, trace: Trace, settings_of: Callable[[Call], Settings]
) -> tuple[Companion, ...]:
    trainers, companions = settings_of(trainer), dict[str, Companion]()
    for call in servers:
        own, stem = settings_of(call), name_for(call.command)
        names = (stem, *(f"{stem}-{number}" for number in range(2, MOST_COMPANIONS + 1)))
        name = next(name for name in names if name not in companions)
        env = {
            variable: text
            for variable, text in own.env.items()
            if trainers.env.get(variable) != text or variable in TRAINERS_VARIABLES
        }
        later = [other for other in trace.calls if call.order < other.order < trainer.order]
        companion = Companion(
            name,
            own.command,
            ready=_readiness(call, later),
            is_optional=stem in _ONLY_WATCHES,
            interpreter=None if own.interpreter == trainers.interpreter else own.interpreter,
            folder=None
            if own.folder == trainers.folder
            else os.path.relpath(own.folder, trainers.folder),
        )
        companions[name] = with_variables(companion, env)
    return tuple(companions.values())


def _readiness(server: Call, later: Sequence[Call]) -> str:
    """Prefers what the script itself waits for."""
    port, known = port_of(server.command), known_server(server.command)
    urls = (url for call in later if (url := _fetched(call)) and url[1] == port)
    if url := next(urls, None):
        check = _with_scheme(url[0])
    elif port:
        check = f"http://localhost:{port}{known.health}" if known and known.health else port
    else:
        check = _waited(later)
    return check if is_readiness_check(check) else ""


def _waited(later: Sequence[Call]) -> str:
    """Returns what the script waits for, before it starts another server."""
    for call in later:
        program, *words = call.command
        if is_server(call):
            break
        if url := _fetched(call):
            return _with_scheme(url[0])
        if program == "nc" and words and words[-1].isdecimal():
            return words[-1]
        texts = [word for word in words if not word.startswith("-")]
        is_plain = texts and not re.search(r"[\\|*^$\[]", texts[0])
        if program == "grep" and is_plain and re.search(r" -\w*q", call.text):
            return LOG_LINE + texts[0]
    return ""


def _fetched(call: Call) -> re.Match[str] | None:
    text = " ".join(call.command)
    return _LOCAL_URL.search(text) if _FETCHES.search(text) and not _SENDS.search(text) else None


def _with_scheme(url: str) -> str:
    return url if url.startswith("http") else f"http://{url}"


def about_companions(companions: Sequence[Companion]) -> Iterator[Finding]:
    if not companions:
        return
    shown = without_secrets(Settings((), companions=tuple(companions))).companions
    rows = "\n".join(f"{item.name}: {command_line(item)}"[:_LONGEST_LINE] for item in shown)
    explanation = (
        "The run does not start them unless they are its companions."
        f"\n```\n{rows.replace('```', '')}\n```"
    )
    if unchecked := [
        item.name for item in companions if not item.ready and not known_server(item.command)
    ]:
        explanation += (
            f"\nThe script does not show when {', '.join(unchecked)} is ready. Give that a "
            "readiness check, or the trainer starts at once."
        )
    fix = Fix(
        "Make them companions",
        "Use the button above the form, or on the command line add `--with-companions`.",
        "manual",
    )
    title = f"The script starts {count(len(companions), 'server')} in the background"
    values = {"companions": " ".join(item.name for item in companions)}
    yield Finding(
        SCRIPT_COMPANIONS, "config", "warning", title, explanation, fixes=(fix,), values=values
    )
