"""Tells which option an expression such as `self.config.actor.lr` stands for."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...options.config import Config
from ...options.program_source import last_name
from ...settings.syntax import Flags
from .calls import callee, parameters_of
from .origins import Origins
from .points import Expression, Point
from .syntax import member
from .terms import UNKNOWN, is_same

_SETTINGS = re.compile(
    r"(?:^|_)(?:config|cfg|conf|args|arguments|opts?|options|h?params|flags|settings)$", re.I
)
_SETTINGS_CLASS = re.compile(r"(?:Config|Arguments|Args|Options|Settings|Namespace)\b")
# A Hugging Face model's config comes from its own files, whatever the options are called.
_OF_A_MODEL = re.compile(r"\b(?:model\.config|hf_config|text_config|Pre[Tt]rainedConfig)\b")
_READS_SETTINGS = re.compile(r"parse\w*args\w*|(?:safe_|full_)?load|compose")
_CONVERTS = re.compile(r"\w*(?:dataclass|copy)|to_(?:container|object)|instantiate|vars|dict")
_REFERENCE = re.compile(r"\$\{(?:oc\.select:)?([\w.]+)(?:,[^${}]*)?\}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MISSING = "???"  # to OmegaConf
_DEEPEST = 16
_MOST_REFERENCES = 5


@dataclass(frozen=True)
class _Path:
    """Holds the names that lead to a value, and the clues to its section that lay on the way."""

    keys: tuple[str, ...]
    starts: frozenset[int] = frozenset()  # the keys whose owner is known to hold settings
    classes: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()

    def holding_settings(self) -> _Path:
        return replace(self, starts=self.starts | {len(self.keys)})


class OptionNames:
    """Without `has_values`, the Config only says which options exist."""

    def __init__(self, config: Config | None, origins: Origins, *, has_values: bool) -> None:
        self._config, self._origins, self._has_values = config, origins, has_values
        self._by_last_key = defaultdict[str, list[str]](list)
        options = [*config.all_names(), *config.schema.fields] if config else []
        # A section competes too, or `config.optim` would be taken for some `other.optim: null`.
        self._sections = {section for name in options for section in _sections(name)} - {*options}
        for name in dict.fromkeys([*options, *sorted(self._sections)]):
            self._by_last_key[_keys(name)[-1]].append(name)

    def value(self, name: str) -> Any:
        if not self._config or not self._has_values:
            return UNKNOWN
        value = self._config.maybe(name, UNKNOWN)
        if value == _MISSING:
            return UNKNOWN
        return True if value == Flags.BARE else value

    def is_telling(self, name: str) -> bool:
        """Returns whether an option is worth naming where its part in a value is not known."""
        is_set = self._config is not None and self._config.is_set(name)
        return is_set or type(self.value(name)) in {int, float}

    def option(self, node: ast.expr, point: Point, seen: Any) -> str | None:
        """`seen` is its value at the crash, which tells options of one name apart."""
        found = member(node)
        key = found[1] if found else last_name(node)
        if not (alike := self._by_last_key.get(key.replace("-", "_"))):
            return None
        path = self._path(found[0], point, 0) if found else _Path(())
        if _OF_A_MODEL.search(" ".join([".".join(path.keys), *path.aliases, *path.classes])):
            return None
        keys = (*path.keys, key.replace("-", "_"))
        for start in range(len(keys)):
            if start in path.starts or start < len(keys) - 1:
                ending = keys[start:]
                if names := [name for name in alike if _keys(name)[-len(ending) :] == ending]:
                    return self._likeliest(names, ending, path, point, seen)
        # Where the source does not lead to the settings, the name and the value must both agree.
        if keys[:-1] not in {(), ("self",)} or not isinstance(seen, int | float | str):
            return None
        same = [name for name in alike if self.value(name) == seen]
        return self._likeliest(same, keys[-1:], path, point, seen)

    def _path(self, node: ast.expr, point: Point, depth: int) -> _Path:
        if depth > _DEEPEST:
            return _Path(())
        found = member(node)
        name = found[1] if found else last_name(node)
        origin = self._origins.of(node, point)
        path = self._path(*origin, depth + 1) if isinstance(origin, Expression) else _Path(())
        if not found and isinstance(node, ast.Call):
            return self._of_call(node, point, depth)
        if not path.keys and name:
            owner = self._path(found[0], point, depth + 1) if found else _Path(())
            is_settings = bool(path.starts)
            path = replace(owner, keys=(*owner.keys, name), classes=(*path.classes, *owner.classes))
            path = path.holding_settings() if is_settings else path
        classes = self._classes(node, point)
        path = replace(path, classes=(*path.classes, *classes), aliases=(*path.aliases, name))
        is_settings = _SETTINGS.search(name) or any(map(_SETTINGS_CLASS.search, classes))
        return path.holding_settings() if is_settings else path

    def _of_call(self, call: ast.Call, point: Point, depth: int) -> _Path:
        name = last_name(callee(call))
        tables = [keyword.value for keyword in call.keywords if keyword.arg is None]
        if _CONVERTS.fullmatch(name) and call.args:
            return self._path(call.args[0], point, depth + 1)
        if _SETTINGS_CLASS.search(name) and len(tables) == 1:
            return self._path(tables[0], point, depth + 1)
        return _Path(()).holding_settings() if _READS_SETTINGS.fullmatch(name) else _Path(())

    def _classes(self, node: ast.expr, point: Point) -> list[str]:
        """Returns the class that `self` is in, or those in a parameter's annotation."""
        if not isinstance(node, ast.Name) or not point.function:
            return []
        if node.id == "self":
            return [point.class_name] if point.class_name else []
        parameter = parameters_of(point.function).get(node.id)
        annotation = ast.unparse(parameter.annotation) if parameter and parameter.annotation else ""
        return re.findall(r"\b[A-Z]\w+", annotation)

    def _likeliest(
        self, names: list[str], ending: tuple[str, ...], path: _Path, point: Point, seen: Any
    ) -> str | None:
        """Returns None where the clues leave several options."""
        if not (config := self._config):
            return None
        near = [*path.keys, *path.aliases, *path.classes]
        file = point.module.path
        around = [
            point.class_name,
            getattr(point.function, "name", ""),
            file.stem,
            file.parent.name,
        ]
        clues: list[Callable[[str], int]] = [
            lambda name: _is_built_as(config, name, path.classes),
            lambda name: _keys(name) == ending,
            lambda name: seen is not UNKNOWN and is_same(self.value(name), seen),
            lambda name: _shared_words(name, near),
            lambda name: _shared_words(name, around),
            config.is_set,
            lambda name: _is_section_in_use(config, name),
        ]
        for clue in clues:
            best = max(map(clue, names), default=0)
            names = [name for name in names if clue(name) == best]
        sources = {_source_of(config, name) for name in names}
        return sources.pop() if len(sources) == 1 and sources.isdisjoint(self._sections) else None


def _keys(name: str) -> tuple[str, ...]:
    return tuple(name.lstrip("-+").replace("-", "_").split("."))


def _sections(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts))]


def _is_built_as(config: Config, name: str, classes: tuple[str, ...]) -> bool:
    """Returns whether Hydra makes one of these classes of a section that the option is in."""
    targets = (str(config.maybe(f"{section}._target_", "")) for section in _sections(name))
    return any(target.endswith(classes) for target in targets)


def _shared_words(name: str, texts: list[str]) -> int:
    words = {word.lower() for text in texts for word in (text, *_WORD.findall(text))}
    return len(words.intersection(_keys(name)[:-1]))


def _is_section_in_use(config: Config, name: str) -> bool:
    section = name.rpartition(".")[0]
    return any(other.startswith(f"{section}.") for other in config.set_names())


def _source_of(config: Config, name: str) -> str:
    """Follows `${other}`, since that is the option which a user sets."""
    for _ in range(_MOST_REFERENCES):
        raw = config.raw(name) if config.has(name) else None
        found = _REFERENCE.fullmatch(raw) if isinstance(raw, str) else None
        if not found or not config.has(found[1]):
            break
        name = found[1]
    return name
