"""Holds what a shell would know at one point of a script."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from ..settings import UNKNOWN_END, UNKNOWN_START

Value = dict[str, str]  # by index or key; a plain variable has only "0"


class Undecidable(Exception):
    """Only running something could tell."""


def marked(source: str) -> str:
    text = " ".join(source.replace(UNKNOWN_START, "").replace(UNKNOWN_END, "").split())
    return f"{UNKNOWN_START}{text[:200]}{UNKNOWN_END}"


def known(text: str) -> str:
    if UNKNOWN_START in text:
        raise Undecidable(text)
    return text


def array(items: list[str]) -> Value:
    return {str(at): item for at, item in enumerate(items)}


@dataclass
class State:
    name: str  # $0
    folder: str
    variables: dict[str, Value]
    exported: set[str]
    arguments: list[str] = field(default_factory=list[str])
    associative: set[str] = field(default_factory=set[str])
    complaints: list[str] = field(default_factory=list[str])  # of ${X:?}

    def get(self, name: str) -> str | None:
        return self.variables.get(name, {}).get("0")

    def set(self, name: str, text: str, key: str = "0") -> None:
        self.variables[name] = {**self.variables.get(name, {}), key: text}

    def copy(self) -> State:
        return replace(
            self,
            variables=dict(self.variables),
            exported=set(self.exported),
            arguments=list(self.arguments),
        )

    def join(self, other: State, why: str) -> None:
        """Merges the two ways of an undecidable choice. What they disagree on becomes unknown."""
        for name in self.variables.keys() | other.variables.keys():
            ours, theirs = self.variables.get(name, {}), other.variables.get(name, {})
            if ours != theirs and (name in self.associative or {*ours, *theirs} == {"0"}):
                keys = ours | theirs
                self.variables[name] = {
                    key: _either(ours.get(key, ""), theirs.get(key, ""), why) for key in keys
                }
            elif ours != theirs:
                self.variables[name] = array(
                    list(_either_list([*ours.values()], [*theirs.values()], why))
                )
        self.exported |= other.exported
        if self.folder != other.folder:
            self.folder = _either(self.folder, other.folder, why)


def _either(one: str, other: str, why: str) -> str:
    """An option keeps its name, so that its field is the one that is marked."""
    if one == other:
        return one
    name = _option(one or other)
    prefix = name if all(text.startswith(name) for text in filter(None, (one, other))) else ""
    texts = (text.removeprefix(prefix) or "nothing" for text in (one, other))
    inner = (re.sub(f"^{UNKNOWN_START}(.*), by .*{UNKNOWN_END}$", r"\1", text) for text in texts)
    shown = " or ".join(dict.fromkeys(way for text in inner for way in text.split(" or ")))
    return prefix + marked(f"{shown}, by {why}")


def _option(text: str) -> str:
    found = re.match(r"[+\w.-]+=", text)
    return found[0] if found else ""


def _either_list(one: list[str], other: list[str], why: str) -> Iterator[str]:
    for tag, start, end, other_start, other_end in SequenceMatcher(None, one, other).get_opcodes():
        if tag == "equal":
            yield from one[start:end]
            continue
        sides: list[dict[str, str]] = [{}, {}]
        for side, items in zip(sides, (one[start:end], other[other_start:other_end]), strict=True):
            for item in items:  # whatever is not an option is marked as one
                side[_option(item)] = (
                    item if _option(item) else f"{side.get('', '')} {item}".strip()
                )
        for name in sides[0] | sides[1]:
            yield _either(sides[0].get(name, ""), sides[1].get(name, ""), why)
