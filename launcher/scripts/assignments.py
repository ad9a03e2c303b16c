"""Follows a script's assignments and declarations, and where each value is written."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..settings import UNKNOWN_START
from .arithmetic import evaluate
from .expansion import expand_text, expand_word, subscript
from .grammar import NO_PLACE, Word, encoded, written_words
from .shell_state import State, Value, array, next_index
from .unknowns import Undecidable

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[([^\]]*)\])?(\+?)=(.*)", re.DOTALL | re.ASCII)
DECLARING = {"export", "declare", "typeset", "readonly", "local"}

_SUBSTITUTION = re.compile(r"\$\((?!\()|`")

_VARIABLE_APART = re.compile(r'(?<![^:, "])\$(?:(\w+)|\{(\w+)\})(?![^:, "])')


class Saved(NamedTuple):
    """Holds a variable as it was before a function or a command's prefix hid it."""

    value: Value | None
    attributes: str
    is_exported: bool


def saved(name: str, state: State) -> Saved:
    return Saved(state.variables.get(name), state.attributes.get(name, ""), name in state.exported)


def restore(variables: Mapping[str, Saved], state: State) -> None:
    for name, old in variables.items():
        state.variables.pop(name, None)
        state.variables |= {} if old.value is None else {name: old.value}
        state.attributes[name] = old.attributes
        state.exported.discard(name)
        if old.is_exported:
            state.exported.add(name)


class Assigner:
    def __init__(self, given: Mapping[str, str], written: list[Word]) -> None:
        """`given` has values for variables that the script would compute by running something.

        `written` gets each array item and assignment of the script's own text that is reached.
        """
        self._given, self._written = given, written
        self.exports_all = False
        self._locals: list[dict[str, Saved]] = []

    def enter_function(self) -> None:
        self._locals.append({})

    def leave_function(self, state: State) -> None:
        restore(self._locals.pop(), state)

    def store(self, name: str, text: str, state: State, key: str = "0") -> None:
        since = len(state.unknowns.reads)
        if state.has(name, "i") and UNKNOWN_START not in text:
            try:
                text = str(evaluate(text, state))
            except Undecidable:
                text = state.unknowns.mark(f"$(({text}))", since)
        state.set(name, text, key)
        if self.exports_all:
            state.exported.add(name)

    def store_list(self, name: str, items: list[str], state: State) -> None:
        state.effort.handle(items)
        if not _is_converted(name, state):
            state.put(name, array(items))
            return
        state.put(name, {})
        for at, item in enumerate(items):
            self.store(name, item, state, str(at))

    def store_unknown(
        self, name: str, source: str, state: State, since: int, *, is_list: bool = False
    ) -> None:
        """Gives a variable a mark, or the value that the user gave in its place."""
        mark = state.unknowns.mark(f"{name} from {source}", since)
        text = self._given_or(name, state.unknowns.spread(mark) if is_list else mark, source, state)
        if is_list:
            self.store_list(name, [text] if text == mark else text.split(), state)
        else:
            self.store(name, text, state)

    def _given_or(self, name: str, text: str, source: str, state: State) -> str:
        unknowns = state.unknowns
        if UNKNOWN_START in text and unknowns.causes_of([text]).isdisjoint(unknowns.unset):
            unknowns.computed[name] = source
            unknowns.blame([text], [name])
        return self._given.get(name, text)

    def assign(self, word: Word, state: State, before: State | None = None) -> str:
        """Returns the variable's name. The value is expanded in `before`, if that is given."""
        parsed = ASSIGNMENT.fullmatch(word.source)
        assert parsed
        name, index, plus, text = parsed.groups()
        before, since = before or state, len(state.unknowns.reads)
        if text.startswith("(") and text.endswith(")"):
            start = word.start + len(encoded(word.source)) - len(encoded(text)) + 1
            items = written_words(text[1:-1], NO_PLACE if word.start < 0 else start)
            self._assign_list(name, items, state, before, is_added=bool(plus))
            return name
        new = self._value(name, text, before)
        self._note(word, f"{name}={new}")
        try:
            key = subscript(name, index, state) if index else "0"
        except Undecidable:
            self.store_unknown(name, word.source, state, since, is_list=True)
            return name
        if plus and state.has(name, "i"):
            new = f"{state.value(name).get(key, '0')} + ({new})"
        elif plus:
            new = state.value(name).get(key, "") + new
        self.store(name, new, state, key)
        return name

    def _value(self, name: str, text: str, state: State) -> str:
        if name in text and _extends(name, text):  # such a variable needs no first value
            state.variables.setdefault(name, {})
        count = len(state.unknowns.worked_out)
        new = expand_text(text, state)
        is_computed = UNKNOWN_START in new or len(state.unknowns.worked_out) > count
        if is_computed and _SUBSTITUTION.search(text):
            return self._given_or(name, new, text, state)
        return new

    def _assign_list(
        self, name: str, items: list[Word], state: State, before: State, *, is_added: bool
    ) -> None:
        since, entries = len(state.unknowns.reads), list[tuple[str | None, str]]()
        for item in items:
            if keyed := re.fullmatch(r"\[([^\]]*)\]=(.*)", item.source, re.DOTALL):
                entries.append((keyed[1], expand_text(keyed[2], before)))
            else:
                values = expand_word(item.source, before)
                self._note(item, *values)
                entries += [(None, value) for value in values]
        value = dict(state.value(name)) if is_added else {}
        state.effort.spend(len(value))
        at = next_index(value)
        try:
            for index, text in entries:
                if index is None and state.has(name, "A"):
                    raise Undecidable(name)
                key = str(at) if index is None else subscript(name, index, state)
                value[key], at = text, int(key) + 1 if key.isdecimal() else at
        except Undecidable:
            source = " ".join(item.source for item in items)
            self.store_unknown(name, f"({source})", state, since, is_list=True)
            return
        if not _is_converted(name, state) and all(index is None for index, _ in entries):
            state.put(name, value)
            return
        state.put(name, {})
        for key, text in value.items():
            self.store(name, text, state, key)

    def _note(self, word: Word, *values: str) -> None:
        if word.start >= 0:
            self._written.append(word._replace(values=values))

    def declare(self, words: list[Word], state: State) -> bool:
        """Follows `declare` and its like. Returns false if it names variables that are unknown."""
        builtin, is_known = words[0].source, True
        added = "".join(word.source[1:] for word in words if word.source.startswith("-"))
        removed = "".join(word.source[1:] for word in words if word.source.startswith("+"))
        if set(added) & set("fFp"):
            return True
        if builtin == "export":
            added, removed = ("", "x") if "n" in added else ("x", "")
        added += "r" if builtin == "readonly" else ""
        is_local = builtin in {"local", "declare", "typeset"} and "g" not in added
        before = state.copy()  # bash expands every word before it assigns the first
        unchanged = dict(before.variables)
        state.effort.spend(len(unchanged) / 5)
        for word in (word for word in words[1:] if not word.source.startswith(("-", "+"))):
            is_plain = ASSIGNMENT.fullmatch(word.source)
            for text in [word.source] if is_plain else expand_word(word.source, before):
                name = re.split(r"[\[+=]", text)[0]
                if not name.isidentifier():
                    is_known = is_known and UNKNOWN_START not in text
                    continue
                if is_local and self._locals and name not in self._locals[-1]:
                    self._locals[-1][name] = saved(name, state)
                    state.variables[name], state.attributes[name] = {}, ""
                _set_attributes(name, added.replace("r", "").replace("n", ""), removed, state)
                if is_plain:
                    self.assign(word, state, before)
                elif text.startswith(f"{name}="):  # as in `export "A=b"`
                    self.store(name, text.partition("=")[2], state)
                elif "=" in text:
                    self.store_unknown(name, text, state, len(state.unknowns.reads), is_list=True)
                _set_attributes(name, added, removed, state)
        # An expansion such as `${A:=1}` assigns too.
        for name, value in before.variables.items():
            if value and value is not unchanged.get(name) and not state.variables.get(name):
                state.variables[name] = value
        return is_known


def _extends(name: str, text: str) -> bool:
    """Returns whether the new value builds on the old, as in `A="$A -x"` or `n=$((n + 1))`."""
    apart = (first or second for first, second in _VARIABLE_APART.findall(text))
    return name in apart or name in re.findall(r"\w+", text.partition("$((")[2])


def _is_converted(name: str, state: State) -> bool:
    return any(state.has(name, attribute) for attribute in "ilu")


def _set_attributes(name: str, added: str, removed: str, state: State) -> None:
    letters = (set(state.attributes.get(name, "")) | set(added)) - set(removed)
    state.attributes[name] = "".join(sorted(letters & set("Ailnru")))
    if "x" in added:
        state.exported.add(name)
    if "x" in removed:
        state.exported.discard(name)
