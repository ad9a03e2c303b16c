"""Reads the commands that a user typed: at a prompt, at the top of a paste, or for a Ray job."""

import re
from collections.abc import Collection, Iterator, Sequence

from ....triage.reading.clean import Line
from ...frameworks.base import Command
from .own_lines import LONGEST_COMMAND, is_of_the_shell, is_truncated
from .shell_history import ShellHistory
from .sightings import Form, Sighting, options_of, without_lead_in
from .words import typed_commands, with_omissions_marked

_PROMPT = re.compile(
    r"(?:\([^()]{1,80}\) ?){0,3}"  # the active environments
    r"(?:\[?[\w.-]{1,60}@[\w.-]{1,80}[: ][^$#%]{0,200}[$#%]|bash-[\d.]+[$#]) ?"
    r"|Running entrypoint for job \S+: "
)
_BARE_PROMPT = re.compile(r"(?:\([^()]{1,80}\) ?){0,3}[$%\u276f] |!(?=\w)")
_UNPROMPTED = re.compile(
    r"(?:export |nohup |[A-Z][A-Z\d_]*=\S* )+|[A-Z][A-Z\d_]*=\S*$"
    r"|(?:\S*/)?(?:python[\d.]*|torchrun|deepspeed|accelerate|swift|llamafactory-cli|trl) "
)
_PLAIN_WORDS = re.compile(r"(?: [a-z]+){3}")
_TOP_LINES = 12  # further down, a line without a user's name may be anything that a program prints


def typed_in(lines: Sequence[Line], spoken: Collection[Line]) -> Iterator[Sighting]:
    history, seen, last = ShellHistory(), 0, -1
    for at, line in enumerate(lines):
        if at <= last or not line.text or line not in spoken or not is_of_the_shell(line):
            continue
        seen += 1
        is_at_top = seen <= _TOP_LINES and not line.level
        prompt = _PROMPT.match(line.text) or (is_at_top and _BARE_PROMPT.match(line.text))
        if not prompt and not (is_at_top and _UNPROMPTED.match(line.text)):
            continue
        last = _last_line(lines, at)
        text = "\n".join(item.text for item in lines[at : last + 1])[
            prompt.end() if prompt else 0 :
        ]
        if len(text) > LONGEST_COMMAND:
            continue
        is_open = text.endswith("\\") or is_truncated(lines, last)
        try:
            commands = typed_commands(text.removesuffix("\\"))
        except RecursionError:  # no person nests `$(…)` that deeply
            continue
        for words in commands:
            shown = with_omissions_marked(words, is_truncated=is_open and words is commands[-1])
            words = shown if without_lead_in(words)[1] else words
            sighting = history.take(words, line.number, Form.TYPED)
            if sighting and (prompt or _is_no_sentence(sighting.command)):
                yield sighting


def _last_line(lines: Sequence[Line], at: int) -> int:
    """Returns where a command ends that backslashes continue."""
    while lines[at].text.endswith("\\") and at + 1 < len(lines):
        following = lines[at + 1]
        if not following.text or following.level or following.text.startswith("Traceback"):
            break
        at += 1
    return at


def _is_no_sentence(command: Command) -> bool:
    """Returns False for prose such as "python train.py fails on two GPUs"."""
    options = options_of(command)
    has_option = any(
        word.startswith("-") or "=" in word or "." in word[:-1] for word in options[:2]
    )
    return has_option and not _PLAIN_WORDS.search(
        " ".join(word.replace(" ", "_") for word in options)
    )
