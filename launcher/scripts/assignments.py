"""Follows a script's assignments and declarations, and where each value is written."""

import re
from collections.abc import Mapping

from ..settings import UNKNOWN_START
from .expansion import expand_text, expand_word, subscript
from .grammar import Word, encoded, written_words
from .shell_state import State, Undecidable, Value, array, marked

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[([^\]]*)\])?(\+?)=(.*)", re.DOTALL | re.ASCII)
DECLARING = {"export", "declare", "typeset", "readonly", "local"}


class Assigner:
    def __init__(self, given: Mapping[str, str]) -> None:
        """`given` has values for variables that the script would compute by running something."""
        self._given = given
        self.computed: dict[str, str] = {}  # such variables, and how the script sets each
        self.written: list[Word] = []  # every array item and assignment that was reached
        self.exports_all = False
        self._locals: list[dict[str, Value | None]] = []

    def enter_function(self) -> None:
        self._locals.append({})

    def leave_function(self, state: State) -> None:
        for name, value in self._locals.pop().items():
            state.variables[name] = value or {}

    def assign(self, word: Word, state: State) -> str:
        parsed = ASSIGNMENT.fullmatch(word.source)
        assert parsed
        name, index, plus, text = parsed.groups()
        if text.startswith("(") and text.endswith(")"):
            value = dict(state.variables.get(name, {})) if plus else {}
            offset = word.start + len(encoded(word.source)) - len(encoded(text)) + 1
            for item in written_words(text[1:-1], offset):
                if keyed := re.fullmatch(r"\[([^\]]*)\]=(.*)", item.source, re.DOTALL):
                    value[expand_text(keyed[1], state)] = expand_text(keyed[2], state)
                else:
                    values = expand_word(item.source, state)
                    self.written.append(Word(item.source, item.start, tuple(values)))
                    value = array([*value.values(), *values])
            state.variables[name] = value
        else:
            new = expand_text(text, state)
            if UNKNOWN_START in new and re.search(r"\$\((?!\()|`", text):
                self.computed[name], new = text, self._given.get(name, new)
            self.written.append(Word(word.source, word.start, (f"{name}={new}",)))
            try:
                key = subscript(name, index, state) if index else "0"
            except Undecidable:
                key, new = "0", marked(word.source)
            state.set(name, state.variables.get(name, {}).get(key, "") + new if plus else new, key)
        if self.exports_all:
            state.exported.add(name)
        return name

    def declare(self, words: list[Word], state: State) -> None:
        builtin = words[0].source
        flags = "".join(word.source for word in words if word.source.startswith("-"))
        for word in (word for word in words[1:] if not word.source.startswith("-")):
            if not ASSIGNMENT.fullmatch(word.source) and "=" in (
                text := expand_text(word.source, state)
            ):
                name, _, text = text.partition("=")  # as in `export "A=b"`
                state.set(name, text)
            else:
                name = re.split(r"[\[+=]", word.source)[0]
                if self._locals and builtin in {"local", "declare"}:
                    self._locals[-1].setdefault(name, state.variables.get(name))
                state.associative |= {name} if "A" in flags else set()
                if ASSIGNMENT.fullmatch(word.source):
                    self.assign(word, state)
            if builtin == "export" or "x" in flags:
                state.exported.add(name)
