"""Reads the parameters of a class from its source, as options."""

import ast
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from .discovered import discovered_field
from .fields import Field
from .program_source import Module, last_name, literal, with_local_imports
from .values import type_named

_DEEPEST = 4
# A docstring's entry for one parameter, with the lines that are indented further.
_DESCRIPTION = re.compile(r"^( *)(?::param )?(\w+)(?: \(.*\))?: (.*(?:\n\1 +\S.*)*)", re.MULTILINE)


class Parameters(NamedTuple):
    fields: dict[str, Field]
    defaults: dict[str, Any]
    required: tuple[str, ...] = ()
    is_complete: bool = False  # the class takes no others

    @property
    def names(self) -> list[str]:
        return [name.rpartition(".")[2] for name in self.fields]


def class_parameters(
    name: str, module: Module, folder: str, section: str, depth: int = 0
) -> Parameters:
    """Returns the options `section.PARAMETER` of a class that the module defines or imports."""
    if depth > _DEEPEST or not (found := _definition(name, module, folder)):
        return Parameters({}, {})
    home, definition = found
    own = _own_parameters(definition, section)
    if own and own.is_complete:
        return own
    # Without a constructor, or with `**kwargs`, its base's parameters count too.
    base = last_name(definition.bases[0]) if definition.bases else ""
    inherited = class_parameters(base, home, folder, section, depth + 1)
    if not own:
        return inherited
    return own._replace(
        fields=inherited.fields | own.fields, defaults=inherited.defaults | own.defaults
    )


def _definition(name: str, module: Module, folder: str) -> tuple[Module, ast.ClassDef] | None:
    def candidates() -> Iterable[Module]:
        yield module
        imported = with_local_imports(module, folder)[1:]
        yield from imported
        for package in imported:  # its `__init__.py` often only passes the class on
            if package.path.name == "__init__.py":
                yield from with_local_imports(package, folder)

    for candidate in candidates():
        for node in candidate.tree.body if f"class {name}" in candidate.text else ():
            if isinstance(node, ast.ClassDef) and node.name == name:
                return candidate, node
    return None


@lru_cache(maxsize=64)
def _own_parameters(definition: ast.ClassDef, section: str) -> Parameters | None:
    methods = (node for node in definition.body if isinstance(node, ast.FunctionDef))
    if not (constructor := next((node for node in methods if node.name == "__init__"), None)):
        return None
    arguments = constructor.args
    padding = [None] * (len(arguments.args) - len(arguments.defaults))
    values = [*padding, *arguments.defaults, *arguments.kw_defaults]
    pairs = list(zip([*arguments.args, *arguments.kwonlyargs], values, strict=True))[1:]
    docs = f"{ast.get_docstring(definition) or ''}\n\n{ast.get_docstring(constructor) or ''}"
    about = {name: " ".join(text.split()) for _, name, text in _DESCRIPTION.findall(docs)}
    fields: dict[str, Field] = {}
    defaults: dict[str, Any] = {}
    required: list[str] = []
    for argument, value in pairs:
        name, default = f"{section}.{argument.arg}".lstrip("."), literal(value)
        annotation = ast.unparse(argument.annotation) if argument.annotation else ""
        kind = type_named(annotation) or "text"
        fields[name] = discovered_field(name, default, about.get(argument.arg, ""), kind)
        defaults[name] = default
        if value is None and not re.search(r"Optional|None", annotation):
            required.append(name)
    return Parameters(fields, defaults, tuple(required), is_complete=not arguments.kwarg)
