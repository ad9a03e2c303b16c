"""Works out what `$(…)` gives, for commands that need only text, the time or the GPU count.

None of them is run. Any other command, or an option that is not listed here, raises Undecidable.
"""

import os
import re
from collections.abc import Callable, Iterator

from ..host.gpus import recent_snapshot
from .arithmetic import evaluate
from .effort import SCANNED_CHARACTER, STATEMENT, require_short
from .formats import date_text, printed
from .grammar import find_outside, words_and_input
from .shell_state import State
from .unknowns import Undecidable, known

Expand = Callable[[str, State], list[str]]

_QUIET = re.compile(r"\s2>\s*(?:/dev/null|&1)")
_QUIET_CD = re.compile(r"\s&?>\s*/dev/null(?=\s*(?:&&|;)\s*pwd)")
_JOINER = re.compile(r"&&|\|\||[|;\n]|\Z")
_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)
_GPU_LIST = re.compile(r"-L|--list-gpus|--format=csv(?:,no\w+)* --query-gpu=[\w.,]+")
_LONGEST_SEQUENCE = 5000


def output_of(source: str, state: State, expand: Expand) -> str:
    state, output = state.copy(), ""
    for pipeline in _pipelines(_QUIET_CD.sub("", _QUIET.sub("", source))):
        commands, text = list[list[str]](), None
        for written in pipeline:
            words, here_string = words_and_input(written)
            commands.append([value for word in words for value in expand(word.source, state)])
            if here_string and len(commands) == 1:
                text = known(" ".join(expand(here_string, state))) + "\n"
            elif find_outside(written, "<>") < len(written):
                raise Undecidable(source)
        known(" ".join(word for command in commands for word in command))
        if commands[0][:1] == ["nvidia-smi"]:
            output += _gpu_count(commands, state)
            continue
        for command in commands:
            state.effort.spend(STATEMENT + sum(map(len, [state.folder, *command])) / 2)
            text = _first(command, state) if text is None else _filtered(command, text)
            state.effort.spend(len(text) * SCANNED_CHARACTER / 10)
        output += text or ""
        require_short(len(output))
    return output.rstrip("\n")


def _pipelines(source: str) -> Iterator[list[str]]:
    """Yields the commands of each pipeline. Those after `||` would run only after a failure."""
    pipeline: list[str] = []
    at = 0
    while at < len(source):
        end = find_outside(source, "|&;\n", at)
        if not (joiner := _JOINER.match(source, end)):
            raise Undecidable(source)
        pipeline += [source[at:end]] if source[at:end].strip() else []
        at = joiner.end()
        if pipeline and joiner[0] != "|":
            yield pipeline
            pipeline = []
        if joiner[0] == "||":
            if find_outside(source, "&;\n", at) < len(source):
                raise Undecidable(source)
            return


def _gpu_count(commands: list[list[str]], state: State) -> str:
    """Counts the lines of `nvidia-smi`, which lists every GPU whatever CUDA may use."""
    options = " ".join(sorted(commands[0][1:]))
    is_counted = commands[1:] in ([["wc", "-l"]], [["grep", "-c", "."]])
    if not is_counted or not _GPU_LIST.fullmatch(options):
        raise Undecidable(options)
    # Without a driver the script is likely meant for another machine, and 0 would help nobody.
    if not (gpus := recent_snapshot().gpus):
        raise Undecidable(options)
    has_header = "--format" in options and "noheader" not in options
    count = str(len(gpus) + has_header)
    state.unknowns.worked_out.append((" | ".join(map(" ".join, commands)), count))
    return count + "\n"


def _first(command: list[str], state: State) -> str:
    """Returns the output of a command that reads no input."""
    match [word for word in command if word != "--" or command[0] == "echo"]:
        case ["cd", folder] if not folder.startswith("-"):
            state.folder = os.path.normpath(os.path.join(state.folder, folder))  # noqa: PTH118 (keeps a mark)
            return ""
        case [assignment] if assignment.startswith("IFS="):
            state.set("IFS", assignment.removeprefix("IFS="))
            return ""
        case ["pwd"]:
            return known(state.folder) + "\n"
        case ["pwd", "-P"]:
            return os.path.realpath(known(state.folder)) + "\n"
        case ["realpath", path] | ["readlink", "-f", path] if re.match("[^-]", path):
            return os.path.realpath(os.path.join(known(state.folder), path)) + "\n"  # noqa: PTH118
        case ["dirname", path]:
            return (os.path.split(path.rstrip("/") or path)[0] or ".") + "\n"
        case ["basename", path, *suffix] if len(suffix) < 2 and not path.startswith("-"):
            parent, name = os.path.split(path.rstrip("/") or path)
            return (name.removesuffix("".join(suffix)) or name or parent) + "\n"
        case ["echo", "-n", *words] if not "".join(words).startswith("-"):
            return " ".join(words)
        case ["echo", *words] if not "".join(words).startswith("-"):
            return " ".join(words) + "\n"
        case ["printf", form, *values] if not form.startswith("-"):
            return printed(form, values, state)
        case ["date", *flags, form] if form.startswith("+") and flags in ([], ["-u"], ["--utc"]):
            return date_text(form[1:], state, is_utc=bool(flags)) + "\n"
        case ["expr", *terms] if len(terms) % 2 and _are_sums(terms):
            decimal = (str(int(term)) if at % 2 == 0 else term for at, term in enumerate(terms))
            return f"{evaluate(' '.join(decimal), state)}\n"
        case ["seq", *numbers] if 0 < len(numbers) < 4 and all(map(_INTEGER.fullmatch, numbers)):
            return "".join(f"{number}\n" for number in _sequence(list(map(int, numbers))))
        case _:
            raise Undecidable(" ".join(command))


def _are_sums(terms: list[str]) -> bool:
    return all(map(_INTEGER.fullmatch, terms[::2])) and set(terms[1::2]) <= set("+-*/%")


def _sequence(numbers: list[int]) -> range:
    first = numbers[0] if numbers[1:] else 1
    step = numbers[1] if numbers[2:] else 1
    if not step or (numbers[-1] - first) // step > _LONGEST_SEQUENCE:
        raise Undecidable(numbers)
    return range(first, numbers[-1] + (1 if step > 0 else -1), step)


def _filtered(command: list[str], text: str) -> str:
    """Returns the output of a command that reads this text."""
    match command:
        case ["wc", "-l"]:
            return str(text.count("\n")) + "\n"
        case ["wc", "-w"]:
            return f"{len(text.split())}\n"
        case ["tr", old, new] if len(old) == 1 and (len(new) == 1 or new == r"\n"):
            return text.replace(old, new.replace(r"\n", "\n"))
        case ["awk", *options, program] if re.fullmatch(r"\{\s*print NF\s*\}", program):
            if separator := re.fullmatch(r"-F([,:;])", "".join(options)):
                counts = (line and line.count(separator[1]) + 1 for line in text.splitlines())
                return "".join(f"{count or 0}\n" for count in counts)
        case _:
            pass
    raise Undecidable(" ".join(command))
