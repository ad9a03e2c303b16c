"""Holds the limits on a config's size, for Trainmedic and for the probes that compose configs.

Aliases let a small YAML file stand for a huge one, so a size is what the content expands to.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast

LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000
_MOST_CHARACTERS = 10_000_000
_DEEPEST = 64
# Python takes quadratic time for an integer in base 60, and cannot print a very long one.
_LONG_INTEGER = re.compile(r"[-+]?(?:0[xob][\da-fA-F_]{1000,}|\d[\d_:]{1000,}(?:\.\d*)?)")


class OverLimit(ValueError):
    """Says which limit a config is over, in a sentence."""


@dataclass
class Size:
    values: int = 1
    characters: int = 0  # of the texts, and of each value's dotted name
    depth: int = 0

    def add(self, inner: "Size", key_length: int = 0) -> None:
        """Counts one more item of a list or a mapping, or raises OverLimit."""
        self.values += inner.values
        self.characters += inner.characters + key_length * inner.values
        self.depth = max(self.depth, inner.depth + 1)
        if self.values > _MOST_VALUES:
            raise OverLimit(f"It holds over {_MOST_VALUES:,} values, with every alias written out.")
        if self.characters > _MOST_CHARACTERS:
            raise OverLimit(f"Its names and values have over {_MOST_CHARACTERS:,} characters.")
        _require_shallow(self.depth)


def _require_shallow(depth: int) -> None:
    if depth > _DEEPEST:
        raise OverLimit(f"It is nested more than {_DEEPEST} levels deep.")


def content_size(content: Any, depth: int = 0) -> Size:
    """Measures what a parser of JSON or TOML gave, or raises OverLimit."""
    _require_shallow(depth)
    size = Size(characters=len(content) if isinstance(content, str) else 0)
    if isinstance(content, dict):
        for key, inner in cast(dict[Any, Any], content).items():
            size.add(content_size(inner, depth + 1), len(str(key)))
    elif isinstance(content, list):
        for inner in cast(list[Any], content):
            size.add(content_size(inner, depth + 1))
    return size


def yaml_size(text: str) -> Size:
    """Measures YAML without building its content. It raises OverLimit or a YAMLError."""
    import yaml  # slow to load

    parse = cast(Any, yaml).parse
    try:
        return _measured(parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except (yaml.YAMLError, UnicodeError):
        # The frameworks use the parser written in Python. It is far slower, and has the last word.
        return _measured(parse(text, yaml.SafeLoader))


@dataclass
class _Collection:
    """Holds a list or a mapping whose end has not come yet."""

    size: Size
    anchor: str | None = None
    is_mapping: bool = False
    key: Size | None = None  # whose value comes next

    def add(self, inner: Size) -> None:
        if self.is_mapping and not self.key:
            self.key = inner
            if inner.depth:  # PyYAML builds such a key before it refuses it
                self.size.add(inner)
        else:
            self.size.add(inner, self.key.characters if self.key else 0)
            self.key = None


def _measured(events: Iterable[Any]) -> Size:
    import yaml

    anchored: dict[str | None, Size] = {}
    opened: list[_Collection] = []
    documents: list[Size] = []

    def add(size: Size, anchor: str | None = None) -> None:
        if anchor:
            anchored[anchor] = size
        if opened:
            opened[-1].add(size)
        else:
            documents.append(size)

    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            _require_shallow(len(opened))
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            opened.append(_Collection(Size(), event.anchor, is_mapping))
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = opened.pop()
            add(ended.size, ended.anchor)
        elif isinstance(event, yaml.ScalarEvent):
            if (event.tag or not event.style) and _LONG_INTEGER.fullmatch(event.value):
                raise OverLimit("It holds a number of over 1,000 digits.")
            add(Size(characters=len(event.value)), event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if any(item.anchor == event.anchor for item in opened):
                raise OverLimit(f"The value of &{event.anchor} contains itself.")
            add(anchored.get(event.anchor) or Size())
        if documents:  # PyYAML builds only the first
            break
    return documents[0] if documents else Size()
