"""Reads the commands that launchers print, before they start them or once they have failed."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ....triage.parsing.log import Log
from ....triage.parsing.tracebacks import Raised
from ....triage.reading.clean import Line
from ...frameworks import frameworks
from ...frameworks.base import Command
from ...settings.syntax import Flags
from . import deepspeed
from .own_lines import LONGEST_COMMAND, is_of_the_shell, is_truncated
from .sightings import (
    HYDRA,
    LAUNCHER_OPTIONS,
    SCRIPT,
    Form,
    Sighting,
    adapter_named_by,
    may_train,
    options_of,
    started_in,
    without_lead_in,
)
from .words import REST, joined_words, with_doubts_marked, with_omissions_marked

_ANNOUNCED = re.compile(
    r"(?i)(?:\[[\w.:]+\] )?(?:(?:running |executing |launch |training )?(?:cmd|command) ?[=:]"
    r"|running:|executing:|launching:|(?P<swift>run sh:)) +`?(?P<command>[^`]+)(?P<end>`)?$"
)
_TEXT = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_LIST = rf"\[(?P<words>(?:\s*(?:{_TEXT})\s*,?)*+)(?P<end>\])?"
_FAILED_COMMAND = re.compile(rf"Command '{_LIST}")
_FAILED_RANK = re.compile(rf"\[launch\.py:\d+:sigkill_handler\] {_LIST}")
_FAILED_JOB = re.compile(rf"Error executing job with overrides: {_LIST}")
_FAILED_SCRIPT = re.compile(r"(\S+\.py) FAILED")  # in torchrun's summary
_TORCHRUN_SIGNS = ("torch/distributed/run.py", "ChildFailedError")
_MOST_JOBS = 20
_NOT_OWN = ("-packages/", "/lib/python", "<", "/bin/")


def announced_commands(lines: Sequence[Line], spoken: Collection[Line]) -> Iterator[Sighting]:
    for at, line in enumerate(lines):
        found = _ANNOUNCED.match(line.text)
        if found and line in spoken and is_of_the_shell(line):
            is_open = not found["end"] and (bool(found["swift"]) or is_truncated(lines, at))
            env, words = without_lead_in(tuple(joined_words(found["command"])))
            if deepspeed.INNER_LAUNCHER in words:
                words = deepspeed.from_inner_launcher(words)
            if sighting := _as_the_user_ran_it(line.number, Form.ANNOUNCED, words):
                command = with_omissions_marked(_unjoined(sighting.command), is_truncated=is_open)
                yield Sighting(line.number, sighting.form, command, {**env, **sighting.env})


def unquoted_command(text: str) -> Command:
    """Returns the words of a command that was printed without its quotes."""
    return _unjoined(tuple(joined_words(text)))


def _unjoined(command: Command) -> Command:
    adapter, options = adapter_named_by(command), options_of(command)
    syntax = adapter.syntax(command) if adapter else None

    def is_list(flag: str) -> bool:
        return isinstance(syntax, Flags) and syntax.is_list(flag)

    return (*command[: len(command) - len(options)], *with_doubts_marked(options, is_list))


def _as_the_user_ran_it(line: int, form: Form, command: Command) -> Sighting | None:
    """A framework's own command prints the inner one that it starts."""
    for framework in frameworks().values():
        if (outer := framework.outer_command(command)) and outer.command:
            return Sighting(line, form, outer.command, outer.env)
    return Sighting(line, form, command) if may_train(command) else None


def failed_commands(
    log: Log, spoken: Collection[Line], listed: Command | None
) -> Iterator[Sighting]:
    """`listed` is an adapter's own reading of the last list of overrides."""
    for raised in log.exceptions:
        if raised.type.endswith("CalledProcessError") and (sighting := _failed_process(raised)):
            yield sighting
    for line in log.lines:
        found = _FAILED_RANK.match(line.text)
        if found and line in spoken and may_train(command := deepspeed.from_rank(_listed(found))):
            yield Sighting(line.number, Form.REPORTED, command)
    yield from islice(_failed_jobs(log, listed), _MOST_JOBS)


def _failed_jobs(log: Log, listed: Command | None) -> Iterator[Sighting]:
    """Yields the commands of Hydra's lists of overrides, the last first."""
    if listed:
        lines = (line for line in reversed(log.lines) if _mentions_a_list(line.text, listed))
        yield Sighting(next(lines, log.lines[-1]).number, Form.REPORTED, listed, adapter=HYDRA)
        return
    framework = frameworks().get(log.framework or "")
    for line in reversed(log.lines):
        if len(line.text) <= LONGEST_COMMAND and (found := _FAILED_JOB.search(line.text)):
            start = (framework and framework.start_for(log)) or script_start(log, line.number)
            yield Sighting(line.number, Form.REPORTED, (*start, *_listed(found)), adapter=HYDRA)


def _mentions_a_list(text: str, command: Command) -> bool:
    return "with overrides" in text or repr(command[-1]) in text


def _failed_process(raised: Raised) -> Sighting | None:
    """A process that the training started itself, as for a reward, is not the run's command."""
    found, first = _FAILED_COMMAND.search(raised.text[:LONGEST_COMMAND]), raised.lines[0]
    if not found or not is_of_the_shell(first):
        return None
    command, paths = _listed(found), [frame.path for frame in raised.frames]
    inner = started_in(command)
    if any("accelerate/commands/launch.py" in path for path in paths) and inner:
        if inner.launcher == "python":
            command = ("accelerate", "launch", LAUNCHER_OPTIONS, *command[1:])
    elif inner and inner.launcher == "python" and not adapter_named_by(command):
        return None
    return _as_the_user_ran_it(first.number, Form.REPORTED, command)


def _listed(found: re.Match[str]) -> Command:
    """Returns the words in a Python list, of which the end may be missing."""
    with suppress(SyntaxError, ValueError):
        words: list[str] = ast.literal_eval(f"[{found['words']}]")
        return with_omissions_marked(tuple(words), is_truncated=not found["end"])
    return (REST,)


def script_start(log: Log, line: int = 0) -> Command:
    """Returns the start of the command of the script at which a later traceback begins."""
    tracebacks = (item for item in log.exceptions if item.lines[0].number > line)
    entries = (item.all_frames[0].path for item in tracebacks if item.reached_top_level)
    own = (path for path in entries if not any(part in path for part in _NOT_OWN))
    failed = (found[1] for item in log.lines if (found := _FAILED_SCRIPT.fullmatch(item.text)))
    script = next(failed, None) or next((path for path in own if path.endswith(".py")), SCRIPT)
    if any(sign in log.text for sign in _TORCHRUN_SIGNS):
        is_accelerate = "accelerate/commands/launch.py" in log.text
        launcher = ("accelerate", "launch") if is_accelerate else ("torchrun",)
        return (*launcher, LAUNCHER_OPTIONS, script)
    return ("python3", script)
