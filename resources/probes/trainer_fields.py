"""Works out from source which flags HfArgumentParser makes of a dataclass."""

import ast
from contextlib import suppress
from typing import Any

from source_names import Definition, Module, Sources, class_constants

Options = dict[str, dict[str, Any]]

UNKNOWN: Any = object()
_DEEPEST = 20
_KINDS = {"int": "int", "float": "float", "bool": "bool", "list": "list", "List": "list"}
_EMPTY: dict[str, Any] = {"list": [], "dict": {}}
_BASES_WITHOUT_FIELDS = {"object", "ABC", "Generic", "Protocol"}
_LONGEST_HELP = 400


def last_name(node: ast.expr) -> str:
    """Returns `List` for `typing.List[str]`, and `field` for `dataclasses.field(...)`."""
    if isinstance(node, ast.Subscript):
        return last_name(node.value)
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


class FieldReader:
    """Reads dataclasses, and keeps the names of the classes that it could not find."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.unread: list[str] = []
        self.checked: set[str] = set()  # the options that a `__post_init__` may raise for

    def options_of(self, module: Module, name: ast.expr, depth: int = 0) -> Options:
        """Returns the options of the class with this name, by their names."""
        found = self._sources.follow(module, name, name.lineno if depth else 1 << 30)
        if not found or not isinstance(found.node, ast.ClassDef) or depth > _DEEPEST:
            if last_name(name) not in _BASES_WITHOUT_FIELDS:
                self.unread.append(ast.unparse(name))
            return {}
        options: Options = {}
        for base in reversed(found.node.bases):
            options |= self.options_of(found.module, base, depth + 1)
        self.checked |= _checked_options(found.node)
        is_dataclass = "dataclass" in map(last_name, found.node.decorator_list)
        for node in found.node.body if is_dataclass else ():
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                inherited = options.pop(node.target.id, None)
                if option := self._option(found.module, node):
                    if node.value is None and inherited and "default" in inherited:
                        option |= {"default": inherited["default"], "is_required": False}
                    options[node.target.id] = option
        return options

    def literal(self, module: Module, node: ast.expr | None) -> Any:
        """Returns a constant's value, or UNKNOWN if only running the code could give it."""
        found = node and self._sources.follow(module, node)
        if found and isinstance(found.node, ast.expr):
            with suppress(ValueError, TypeError, RecursionError):
                return ast.literal_eval(found.node)
        return UNKNOWN

    def _option(self, module: Module, node: ast.AnnAssign) -> dict[str, Any] | None:
        given = _field_arguments(node.value)
        is_hidden = last_name(node.annotation) in {"ClassVar", "InitVar", "KW_ONLY"}
        if is_hidden or self.literal(module, given.get("init")) is False:
            return None
        members = self._union_members(Definition(module, node.annotation))
        names = [_member_name(item) for item in members]
        parsed = members[_parsed_member(names)]
        kind = _KINDS.get(_member_name(parsed), "text")
        option = self.described(module, given) | {"kind": kind}
        option["is_union"] = len(set(names) - {"None"}) > 1
        option["is_optional"] = "None" in names
        default = self._default(module, given)
        has_default = "default" in given or "default_factory" in given
        if not has_default and names == ["bool"]:
            default = False
        if default is not UNKNOWN:
            option["default"] = default
        option["is_required"] = not has_default and kind != "bool"
        if kind == "bool" and (names == ["bool"] or (has_default and default is not None)):
            option["takes_no_value"] = True
        # HfArgumentParser takes the choices from the member that it parses, but the class itself
        # converts `Enum | str` to the enum.
        for member in members:
            if choices := self._choices(member):
                if member is parsed or len(members) == 2:
                    option |= {"choices": choices, "is_enum": isinstance(member.node, ast.ClassDef)}
                break
        return option

    def described(self, module: Module, given: dict[str, ast.expr]) -> dict[str, Any]:
        """Returns what the keywords that go on to `add_argument` say."""
        help, choices, aliases, count = (
            self.literal(module, given.get(key)) for key in ("help", "choices", "aliases", "nargs")
        )
        option: dict[str, Any] = {"takes_no_value": count in ("?", "*")}
        if isinstance(help, str):
            option["help"] = " ".join(help.replace("%%", "%").split())[:_LONGEST_HELP]
        if isinstance(choices, list | tuple):
            option["choices"] = _texts(choices)
        if isinstance(aliases, str | list):
            option["aliases"] = [aliases] if isinstance(aliases, str) else _texts(aliases)
        if count in ("+", "*") or (type(count) is int and count > 1):
            option["takes_several"] = True
        return option

    def _default(self, module: Module, given: dict[str, ast.expr]) -> Any:
        factory = given.get("default_factory")
        if isinstance(factory, ast.Lambda):
            return self.literal(module, factory.body)
        if factory:
            return _EMPTY.get(last_name(factory), UNKNOWN)
        return self.literal(module, given.get("default"))

    def _union_members(self, annotation: Definition, depth: int = 0) -> list[Definition]:
        """Returns the types that an annotation allows, in their written order."""
        module, node = annotation
        if not isinstance(node, ast.expr) or depth > _DEEPEST:
            return [annotation]
        parts: list[ast.expr] = []
        if isinstance(node, ast.BinOp):
            parts = [node.left, node.right]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            with suppress(SyntaxError, ValueError):
                parts = [ast.parse(node.value, mode="eval").body]
        elif isinstance(node, ast.Subscript) and last_name(node) in {"Optional", "Union"}:
            parts = _subscripts(node)
            if last_name(node) == "Optional":
                parts.append(ast.Constant(None))
        elif isinstance(node, ast.Name | ast.Attribute) and last_name(node) not in {*_KINDS, "str"}:
            found = self._sources.follow(module, node)
            return self._union_members(found, depth + 1) if found else [annotation]
        inner = (self._union_members(Definition(module, part), depth + 1) for part in parts)
        return [member for members in inner for member in members] or [annotation]

    def _choices(self, member: Definition) -> list[str]:
        module, node = member
        values: list[ast.expr] = []
        if isinstance(node, ast.Subscript) and last_name(node) == "Literal":
            values = _subscripts(node)
        elif isinstance(node, ast.ClassDef) and any(
            last_name(base).endswith("Enum") for base in node.bases
        ):
            values = list(class_constants(node).values())
        literals = [self.literal(module, value) for value in values]
        return [] if UNKNOWN in literals else _texts(literals)


def keywords_of(call: ast.Call) -> dict[str, ast.expr]:
    return {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def _field_arguments(value: ast.expr | None) -> dict[str, ast.expr]:
    """Returns the arguments of `field(...)` or `HfArg(...)`, with the metadata among them."""
    if not isinstance(value, ast.Call) or last_name(value) not in {"field", "HfArg"}:
        return {"default": value} if value else {}
    given = keywords_of(value)
    metadata = given.get("metadata")
    if isinstance(metadata, ast.Dict):
        pairs = zip(metadata.keys, metadata.values, strict=True)
        return {
            str(key.value): item for key, item in pairs if isinstance(key, ast.Constant)
        } | given
    return keywords_of(metadata) | given if isinstance(metadata, ast.Call) else given


def _checked_options(definition: ast.ClassDef) -> set[str]:
    methods = (node for node in definition.body if getattr(node, "name", "") == "__post_init__")
    conditions = (
        node.test
        for method in methods
        for node in ast.walk(method)
        if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
    )
    read = (node for condition in conditions for node in ast.walk(condition))
    return {node.attr for node in read if isinstance(node, ast.Attribute)}


def _parsed_member(names: list[str]) -> int:
    """Returns which member of a union HfArgumentParser converts a flag's text to."""
    if len(names) == 1:
        return 0
    passed_over = "None" if "None" in names else "str"
    return 0 if names[1] == passed_over else 1


def _member_name(member: Definition) -> str:
    node = member.node
    if isinstance(node, ast.Constant):
        return str(node.value)
    return last_name(node) if isinstance(node, ast.expr) else getattr(node, "name", "")


def _subscripts(node: ast.Subscript) -> list[ast.expr]:
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]


def _texts(values: Any) -> list[str]:
    return [str(value) for value in values]
