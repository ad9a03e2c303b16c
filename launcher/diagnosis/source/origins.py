"""Says where a variable got its value: in its function, its class, its module or a caller."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...options.program_source import last_name
from .assignments import (
    Branch,
    Changed,
    Origin,
    bound_inline,
    changed_by,
    last_change,
    origin_at,
    shared_names,
)
from .calls import (
    INITIALISERS,
    argument,
    call_of,
    callee,
    keyword_argument,
    parameters_of,
    running_place,
)
from .classes import class_named, lineage, methods_of
from .points import Expression, Point
from .stack import Stack
from .syntax import Function, variable_of

_MOST_STEPS = 12
_SELF = ast.Name("self", ast.Load())


class Origins:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._lineages: dict[tuple[ast.stmt, int], list[Point]] = {}

    def of(self, node: ast.expr, point: Point) -> Origin | None:
        """Goes back one step, and returns None where the source does not say."""
        if not (keys := variable_of(node)):
            return None
        root, is_plain = keys[0], len(keys) == 1
        is_inline = point.index < len(point.block) and root in bound_inline(point.statement)
        if is_inline or (is_plain and root in shared_names(point.module)):
            return Changed(point)
        if change := last_change(keys, point):
            return origin_at(node, change)
        if root == "self" and not is_plain:
            return self._of_attribute(node, point)
        if point.function and root in parameters_of(point.function):
            return self._argument(root, point) if is_plain else None
        if last_change((root,), point) or not (outside := self._around(point)):
            return None
        return self.of(node, outside)

    def taken(
        self, node: ast.expr, point: Point, truth: Callable[[Expression], bool | None]
    ) -> Expression | Changed | None:
        """Goes back one step, into the branch that ran where that is known."""
        origin = self.of(node, point)
        if not isinstance(origin, Branch):
            return origin
        if (was_taken := truth(origin.test)) is None:
            return None
        return origin.then if was_taken else origin.otherwise

    def chain(self, start: Expression) -> Iterator[Expression]:
        """Yields the expression, and then each one that it plainly got its value from."""
        current: Origin | None = start
        for _ in range(_MOST_STEPS):
            if not isinstance(current, Expression):
                return
            yield current
            current = self.of(*current)

    def construction(self, point: Point) -> Expression | None:
        """Returns the call that made the object which is `self` at this point."""
        if not (place := self._stack.place(point.depth)) or not place.point.class_point:
            return None
        current = Expression(_SELF, place.point)
        for _ in range(_MOST_STEPS):
            *_, current = self.chain(current)
            if not isinstance(current.node, ast.Call):
                return None
            name = last_name(callee(current.node))
            if name != "super":
                return current if name[:1].isupper() else None
            current = Expression(_SELF, current.point)
        return None

    def classes(self, point: Point) -> list[Point]:
        """Returns the class of `self` and its bases, as far as they are known."""
        if not (own := point.class_point):
            return []
        key = (own.statement, point.depth)
        if key not in self._lineages:
            files = self._stack.files
            found = self._lineages[key] = lineage(own, files)
            made = self.construction(point)
            if made and isinstance(made.node, ast.Call):
                actual = class_named(last_name(callee(made.node)), made.point, files)
                whole = lineage(actual, files) if actual else []
                if any(item.statement is own.statement for item in whole):
                    found = [replace(item, depth=point.depth) for item in whole]
            self._lineages[key] = found
        return self._lineages[key]

    def _around(self, point: Point) -> Point | None:
        """Returns where the function or module around this one stood when it ran."""
        outer = point.scope.outer
        while outer and isinstance(outer.scope.owner, ast.ClassDef):
            outer = outer.scope.outer
        if not outer:
            return None
        if place := running_place(outer.function, outer, self._stack):
            return place.point
        return outer.scope.at(len(outer.scope.block))

    def _argument(self, name: str, point: Point) -> Expression | None:
        function = point.function
        if place := running_place(function, point, self._stack):
            call = call_of(place, self._stack)
        elif name != "self" and function and function is self._constructor(point):
            call = self.construction(point)
        else:
            return None
        return call and argument(name, point, call)

    def _constructor(self, point: Point) -> Function | None:
        methods = (method for item in self.classes(point) for method, _ in methods_of(item))
        return next((method for method in methods if method.name == "__init__"), None)

    def _of_attribute(self, node: ast.expr, point: Point) -> Origin | None:
        keys, classes = variable_of(node), self.classes(point)
        methods = [pair for item in classes for pair in methods_of(item)]
        setters = [
            (method, end)
            for method, end in self._earlier(methods, point)
            if any(keys in changed_by(statement) for statement in method.body)
        ]
        if setters:
            return _of_setters(node, setters)
        _, name, *deeper = keys
        if deeper:
            return None
        if found := _of_class_body(name, classes, methods):
            return found
        # A dataclass gets each field under its own name.
        made = None if self._constructor(point) else self.construction(point)
        return made and keyword_argument(name, made)

    def _earlier(
        self, methods: list[tuple[Function, Point]], point: Point
    ) -> list[tuple[Function, Point]]:
        """Returns the methods that may have run before. Before a constructor, only its bases'."""
        functions = [method for method, _ in methods]
        if point.function not in functions:
            return methods
        at = functions.index(point.function)
        if functions[at].name not in INITIALISERS:
            return methods[:at] + methods[at + 1 :]
        return [(method, end) for method, end in methods[at + 1 :] if method.name in INITIALISERS]


def _of_setters(node: ast.expr, setters: list[tuple[Function, Point]]) -> Origin:
    """A constructor's `None` only holds the place for what another method sets."""
    real = [(method, end) for method, end in setters if not _sets_none(node, end)] or setters
    ends = [Expression(node, end) for _, end in real]
    if len(real) == 1 or all(method.name in INITIALISERS for method, _ in real):
        return ends[0]
    return Changed(ends[0].point, tuple(ends))


def _sets_none(node: ast.expr, end: Point) -> bool:
    change = last_change(variable_of(node), end)
    match change and origin_at(node, change):
        case Expression(node=ast.Constant(value=None)):
            return True
        case _:
            return False


def _of_class_body(
    name: str, classes: list[Point], methods: list[tuple[Function, Point]]
) -> Expression | None:
    """Returns a property's result or a class's constant. A field's default is neither."""
    for method, end in methods:
        if method.name == name:
            is_property = any("property" in last_name(item) for item in method.decorator_list)
            results = [node for node in ast.walk(method) if isinstance(node, ast.Return)]
            if is_property and results == method.body[-1:] and results[0].value:
                return Expression(results[0].value, end.at(end.index - 1))
            return None
    for point in classes:
        body: list[ast.stmt] = getattr(point.statement, "body", [])
        for index, statement in enumerate(body):
            if isinstance(statement, ast.Assign) and (name,) in changed_by(statement):
                return Expression(statement.value, point.end_of(body).at(index))
    return None
