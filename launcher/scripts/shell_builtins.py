"""Follows the builtins that set variables, arguments or the folder, or marks what they set."""

import getopt
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from .assignments import Assigner
from .conditionals import decided
from .effort import COPIED_ITEM
from .expansion import subscript
from .field_splitting import read_fields
from .formats import printed
from .shell_state import State
from .unknowns import Undecidable, known

_PLACE = re.compile(r"([A-Za-z_]\w*)(?:\[(.*)\])?", re.ASCII)
_LETTER = "getopts letter"  # no script can name this variable


class Use(NamedTuple):
    """Describes one use of a builtin."""

    words: list[str]  # after its name
    input: str | None  # None unless it is a here-string
    source: str
    since: int  # where its reads start in `Unknowns.reads`
    state: State
    assigner: Assigner

    def mark(self, *names: str, is_list: bool = False) -> None:
        """Raises Undecidable if even a variable's name is unknown."""
        for name in names:
            if place := _PLACE.fullmatch(known(name)):
                self.assigner.store_unknown(
                    place[1], self.source, self.state, self.since, is_list=is_list or bool(place[2])
                )

    def store(self, name: str, text: str) -> None:
        if place := _PLACE.fullmatch(known(name)):
            key = subscript(place[1], place[2], self.state) if place[2] else "0"
            self.assigner.store(place[1], text, self.state, key)

    def options(self, letters: str) -> tuple[dict[str, str], list[str]]:
        # getopt copies the remaining words at each option.
        self.state.effort.spend(len(self.words) ** 2 * COPIED_ITEM / 10)
        try:
            options, rest = getopt.getopt(self.words, letters)
        except getopt.GetoptError:
            raise Undecidable(self.source) from None
        return dict(options), rest


def _read(use: Use) -> bool | None:
    options, names = use.options("a:d:eEi:n:N:p:rst:u:")
    try:
        if use.input is None or options.keys() - {"-a", "-r", "-p", "-s"}:
            raise Undecidable(use.source)
        line = known(use.input).partition("\n")[0]
        if "\\" in line and "-r" not in options:
            raise Undecidable(line)
        if "-a" in options:
            use.assigner.store_list(known(options["-a"]), read_fields(line, use.state), use.state)
            return True
        fields = read_fields(line, use.state, len(names)) if names else [line]
        for at, name in enumerate(names or ["REPLY"]):
            use.store(name, fields[at] if at < len(fields) else "")
    except Undecidable:
        targets = [options["-a"]] if "-a" in options else names or ["REPLY"]
        use.mark(*targets, is_list="-a" in options)
        return None
    return True


def _mapfile(use: Use) -> bool:
    options, names = use.options("d:n:O:s:tu:C:c:")
    name = known(names[0]) if names else "MAPFILE"
    try:
        if use.input is None or options.keys() - {"-t"}:
            raise Undecidable(use.source)
        ending = "" if options else "\n"
        lines = [line + ending for line in known(use.input).split("\n")]
        use.assigner.store_list(name, lines, use.state)
    except Undecidable:
        use.mark(name, is_list=True)
    return True


def _printf(use: Use) -> bool:
    if not "".join(use.words).startswith("-v"):
        return True
    options, words = use.options("v:")
    try:
        form, *values = map(known, words or [""])
        use.store(options["-v"], printed(form, values, use.state))
    except Undecidable:
        use.mark(options["-v"])
    return True


def _getopts(use: Use) -> bool | None:
    if len(use.words) < 2:
        return False
    state, (letters, name, *words) = use.state, use.words
    words = words or state.arguments
    try:
        index = known(state.get("OPTIND") or "1")
        if not re.fullmatch(r"[1-9][0-9]{0,5}", index):
            raise Undecidable(index)
        return _next_option(use, known(letters), name, words, int(index))
    except Undecidable:
        use.mark(name, "OPTARG", "OPTIND")
        return None


def _next_option(use: Use, letters: str, name: str, words: list[str], index: int) -> bool:
    state = use.state
    word = known(words[index - 1]) if index <= len(words) else ""
    at = min(int(state.get(_LETTER) or 1), max(len(word) - 1, 1))
    state.put("OPTARG", {})
    if not word.startswith("-") or word in {"-", "--"}:
        use.store(name, "?")
        state.set("OPTIND", str(index + (word == "--")))
        return False
    letter, rest, is_silent = word[at], word[at + 1 :], letters.startswith(":")
    if letter == ":" or letter not in letters:
        state.put("OPTARG", {"0": letter} if is_silent else {})
        letter = "?"
    elif f"{letter}:" in letters and (rest or index < len(words)):
        state.set("OPTARG", rest or words[index])
        index, rest = index + (not rest), ""
    elif f"{letter}:" in letters:
        state.put("OPTARG", {"0": letter} if is_silent else {})
        letter = ":" if is_silent else "?"
    use.store(name, letter)
    state.set(_LETTER, str(at + 1 if rest else 1))
    state.set("OPTIND", str(index + (not rest)))
    return True


def _unset(use: Use) -> bool:
    state, (options, names) = use.state, use.options("fnv")
    for name in () if "-f" in options else names:
        if not (place := _PLACE.fullmatch(known(name))) or state.has(place[1], "r"):
            continue
        if place[2] in (None, "@", "*"):
            target = place[1] if "-n" in options else state.target(place[1])
            state.variables[target], state.attributes[target] = {}, ""
            state.exported.discard(target)
            continue
        try:
            gone = subscript(place[1], place[2], state)
            state.effort.handle(state.value(place[1]).values())
            state.put(place[1], {k: text for k, text in state.value(place[1]).items() if k != gone})
        except Undecidable:
            use.mark(name)
    return True


def _wait(use: Use) -> bool:
    if name := use.options("fnp:")[0].get("-p"):
        use.mark(name)
    return True


def _coproc(use: Use) -> bool:
    name = use.words[0] if use.words[1:2] == ["{"] else "COPROC"
    use.mark(name, is_list=True)
    use.mark(f"{name}_PID")
    return True


def _let(use: Use) -> bool | None:
    return decided(f"(({','.join(use.words)}))", use.state)


def _set(use: Use) -> bool:
    words = list(use.words)
    while words and re.fullmatch(r"[-+][A-Za-z]+", words[0]):
        flags = words.pop(0)
        long_name = words.pop(0) if flags.endswith("o") and words else ""
        if "a" in flags or long_name == "allexport":
            use.assigner.exports_all = flags[0] == "-"
    if words and words != ["-"]:
        use.state.arguments = words[1:] if words[0] in {"-", "--"} else words
        use.state.argument_offset = None
    return True


def _shift(use: Use) -> bool | None:
    state, text = use.state, use.words[0] if use.words else "1"
    count = int(text) if re.fullmatch(r"[0-9]{1,6}", text) else None
    if count is None or state.unknowns.is_spread(state.arguments[:count]):
        mark = state.unknowns.mark(f"$@ after {use.source}", use.since)
        state.arguments = [state.unknowns.spread(mark)]
        return None
    is_possible = count <= len(state.arguments)
    # Arguments that are asked for will be there.
    if is_possible or (state.unknowns.asks and state.argument_offset is not None):
        del state.arguments[:count]
        if state.argument_offset is not None:
            state.argument_offset += count
    return is_possible


def _cd(use: Use) -> bool:
    state = use.state
    named = (word for word in use.words if word not in {"--", "-P", "-L"})
    target = next(named, state.get("HOME") or "/")
    _go_to(state.get("OLDPWD") or "." if target == "-" else target, state)
    return True


def _pushd(use: Use) -> bool:
    use.state.pushed_folders += (use.state.folder,)
    return _cd(use)


def _popd(use: Use) -> bool:
    if not (folders := use.state.pushed_folders):
        return False
    use.state.pushed_folders = folders[:-1]
    _go_to(folders[-1], use.state)
    return True


def _go_to(target: str, state: State) -> None:
    state.set("OLDPWD", state.folder)
    state.folder = os.path.normpath(os.path.join(state.folder, target))  # noqa: PTH118 (keeps a mark)
    state.set("PWD", state.folder)


# Each returns whether it succeeds, and raises Undecidable if it cannot tell what it would set.
BUILTINS: dict[str, Callable[[Use], bool | None]] = {
    "read": _read,
    "mapfile": _mapfile,
    "readarray": _mapfile,
    "printf": _printf,
    "getopts": _getopts,
    "unset": _unset,
    "wait": _wait,
    "coproc": _coproc,
    "let": _let,
    "set": _set,
    "shift": _shift,
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
}
