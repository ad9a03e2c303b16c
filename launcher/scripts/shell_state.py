"""Holds what a shell would know at one point of a script."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from ..settings import UNKNOWN_END, UNKNOWN_START
from .effort import COMPARED_PAIR, COPIED_CHARACTER, COPIED_ITEM, Effort, require_short
from .unknowns import Undecidable, Unknowns, marked

Value = dict[str, str]  # by index or key; a plain variable has only "0", and an unset one nothing

# Programs take these as lists, and scripts add to them whether they are set or not.
_SEARCH_PATH = re.compile(
    r"(?:PYTHON|C|MAN|CLASS|(?:LD_|DYLD_)?LIBRARY_|(?:C|CPLUS)_INCLUDE_|PKG_CONFIG_)PATH|LD_PRELOAD"
)
_MOST_REFERENCES = 8


def array(items: list[str]) -> Value:
    return {str(at): item for at, item in enumerate(items)}


def next_index(value: Value) -> int:
    return max((int(key) + 1 for key in value if key.isdecimal()), default=0)


@dataclass
class State:
    name: str  # $0
    folder: str
    variables: dict[str, Value]  # one that is missing was never set, nor unset by the script
    exported: set[str]
    arguments: list[str] = field(default_factory=list[str])
    # What turns a position in `arguments` into one of the user's. None if they do not end in those.
    argument_offset: int | None = 0
    attributes: dict[str, str] = field(default_factory=dict[str, str])  # `declare`'s letters
    pushed_folders: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()  # the folders of the activated Python environments
    time: float | None = None
    complaints: list[str] = field(default_factory=list[str])  # the names of ${X:?}
    unknowns: Unknowns = field(default_factory=Unknowns)

    @property
    def effort(self) -> Effort:
        return self.unknowns.effort

    def has(self, name: str, attribute: str) -> bool:
        return attribute in self.attributes.get(self.target(name), "")

    def target(self, name: str) -> str:
        """Returns the variable that a name stands for, which `declare -n` can make another."""
        for _ in range(_MOST_REFERENCES):
            if "n" not in self.attributes.get(name, ""):
                break
            name = self.variables.get(name, {}).get("0", name)
        return name

    def value(self, name: str) -> Value:
        return self.variables.get(self.target(name), {})

    def get(self, name: str) -> str | None:
        return self.value(name).get("0")

    def read(self, name: str, *, is_optional: bool = False) -> Value:
        """Returns a value for the script's own use, in which an unset variable may be marked."""
        target, unknowns = self.target(name), self.unknowns
        if not target.isidentifier():
            raise Undecidable(name)
        value = self.variables.get(target)
        if value is None and not is_optional and not _SEARCH_PATH.fullmatch(target):
            value = {"0": mark} if (mark := unknowns.value_of_unset(target)) else {}
        self.effort.handle((value or {}).values())
        return {key: unknowns.seen(name, text) for key, text in (value or {}).items()}

    def put(self, name: str, value: Value) -> None:
        if not self.has(name, "r"):
            self.variables[self.target(name)] = value

    def set(self, name: str, text: str, key: str = "0") -> None:
        require_short(len(text))
        if UNKNOWN_START not in text:
            text = text.lower() if self.has(name, "l") else text
            text = text.upper() if self.has(name, "u") else text
            if self.has(name, "i") and not re.fullmatch(r"-?\d+", text):
                text = marked(f"$(({text}))")
        value = {**self.value(name), key: text}
        self.effort.spend(len(value) + len(text) * COPIED_CHARACTER)
        if len(value) > 1 and not self.has(name, "A"):
            value = dict(sorted(value.items(), key=lambda item: (len(item[0]), item[0])))
        self.put(name, value)

    def environment(self) -> dict[str, str]:
        self.effort.spend(len(self.exported) * 4 * COPIED_ITEM)
        values = {name: self.variables.get(name, {}) for name in self.exported}
        values |= {name: self.value(name) for name in self.exported.intersection(self.attributes)}
        return {name: value["0"] for name, value in values.items() if "0" in value}

    def copy(self) -> State:
        self.effort.spend(10 + (len(self.variables) + len(self.arguments)) * COPIED_ITEM)
        return replace(
            self,
            variables=dict(self.variables),
            exported=set(self.exported),
            arguments=list(self.arguments),
            attributes=dict(self.attributes),
        )

    def is_same(self, other: State) -> bool:
        """Returns whether a script would go on in the same way from both."""
        ours = (self.variables, self.exported, self.attributes, self.arguments, self.folder)
        return ours == (
            other.variables,
            other.exported,
            other.attributes,
            other.arguments,
            other.folder,
        )

    def join(self, other: State, why: str, causes: Collection[str]) -> None:
        """Merges the two ways of an undecidable choice. What they disagree on becomes unknown."""

        def merged(ours: Value, theirs: Value, *, is_keyed: bool) -> Value:
            old = [*ours.values(), *theirs.values()]
            self.effort.spend(len(old) ** 2 * COMPARED_PAIR + sum(map(len, old)) / 10)
            if is_keyed or {*ours, *theirs} == {"0"}:
                keys = ours | theirs
                new = {key: _either(ours.get(key, ""), theirs.get(key, ""), why) for key in keys}
            else:
                new = array(list(_either_list([*ours.values()], [*theirs.values()], why)))
            changed = [text for text in new.values() if text not in old]
            self.unknowns.blame(changed, {*causes, *self.unknowns.causes_of(old)})
            if len(ours) != len(theirs):
                self.unknowns.spread(" ".join(changed))
            return new

        self.effort.spend(len(self.variables) / 3)
        for name in self.variables.keys() | other.variables.keys():
            ours, theirs = self.variables.get(name, {}), other.variables.get(name, {})
            if ours is not theirs and ours != theirs:
                self.variables[name] = merged(ours, theirs, is_keyed=self.has(name, "A"))
        if self.arguments != other.arguments:
            both = merged(array(self.arguments), array(other.arguments), is_keyed=False)
            self.arguments = list(both.values())
        if self.folder != other.folder:
            self.folder = merged({"0": self.folder}, {"0": other.folder}, is_keyed=False)["0"]
        self.exported |= other.exported
        self.attributes = other.attributes | self.attributes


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
