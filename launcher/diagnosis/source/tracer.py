"""Turns an expression into a formula over the options, with the values that the crash shows."""

import ast
from typing import Any

from ....triage.core.crash_values import Variable
from ...options.config import Config
from .assignments import Branch, Changed, last_change
from .messages import pieces_of, printed_values
from .operations import operation_of
from .option_names import OptionNames
from .origins import Origins
from .points import Expression, Point
from .recorded import value_of
from .stack import Place, Stack
from .syntax import member, variable_of
from .terms import UNKNOWN, Choice, Literal, Logic, Not, Observed, Operation, OptionValue, Term

_DEEPEST = 40
_MOST_STEPS = 400  # for one formula, which also bounds the time to evaluate it


class Tracer:
    def __init__(self, stack: Stack, config: Config | None, *, has_values: bool = True) -> None:
        self.stack, self.origins = stack, Origins(stack)
        self.names = OptionNames(config, self.origins, has_values=has_values)
        self._steps = 0
        self._printed: dict[str, Any] = {}
        self._printed_options: dict[str, Any] = {}
        if (place := stack.place(stack.innermost)) and stack.is_raised_at(place):
            printed = printed_values(pieces_of(place.statement), stack.message)
            self._printed = {ast.unparse(node): value for node, value in printed}
            for node, _ in printed:
                self.term(node, place.point)  # so that each option's printed value is known

    def term(self, node: ast.expr, point: Point) -> Term:
        self._steps = 0
        return self._term(node, point, 0)

    def value(self, node: ast.expr, point: Point) -> Any:
        return self.term(node, point).maybe()

    def truth(self, test: Expression) -> bool | None:
        return self.term(*test).truth({})

    def option_value(self, name: str) -> Any:
        """Returns its value in the settings, or else the one that the message printed."""
        value = self.names.value(name)
        return self._printed_options.get(name, UNKNOWN) if value is UNKNOWN else value

    def variable(self, node: ast.expr, point: Point) -> Variable | None:
        """Returns what the crash recorded of it, unless it changed after this point."""
        place = self._unchanged_at(node, point)
        if not place or not (keys := variable_of(node)):
            return None
        if exact := place.variables.get(ast.unparse(node)):
            return exact
        # `batch.get("x")`, `batch["x"]` and `batch.x` are one value, however it was recorded.
        owner = ast.unparse(found[0]) if (found := member(node)) else None
        spellings = (f"{owner}[{keys[-1]!r}]", f"{owner}.{keys[-1]}") if owner else ()
        is_getter = isinstance(node, ast.Call)
        return next(filter(None, map(place.variables.get, spellings)), None) if is_getter else None

    def seen(self, node: ast.expr, point: Point) -> Any:
        """Returns the value that the crash recorded or printed."""
        variable = self.variable(node, point)
        if variable and (variable.type != "str" or point.depth != self.stack.innermost):
            return value_of(variable)
        text = ast.unparse(node) if self._printed and point.depth == self.stack.innermost else ""
        if text in self._printed and self._unchanged_at(node, point):
            return str(self._printed[text]) if variable else self._printed[text]
        return value_of(variable) if variable else UNKNOWN

    def _unchanged_at(self, node: ast.expr, point: Point) -> Place | None:
        """Returns the point's frame, if the expression has the same value at both."""
        place = self.stack.place(point.depth)
        if not place or place.point.scope.owner is not point.scope.owner:
            return None
        for keys in filter(None, map(variable_of, ast.walk(node))):
            changes = (last_change(keys, item) for item in (point, place.point))
            if len({change and change.statement for change in changes}) > 1:
                return None
        return place

    def _term(self, node: ast.expr, point: Point, depth: int, known: Any = UNKNOWN) -> Term:
        """`known` is the value of the variable that this expression was assigned to."""
        self._steps += 1
        if isinstance(node, ast.Constant):
            return Literal(node.value)
        if depth > _DEEPEST or self._steps > _MOST_STEPS:
            return Term()
        seen = self.seen(node, point)
        formula = self._formula(node, point, depth + 1, known if seen is UNKNOWN else seen)
        return formula if seen is UNKNOWN else Observed(seen, formula)

    def _formula(self, node: ast.expr, point: Point, depth: int, known: Any) -> Term:
        def terms(*nodes: ast.expr) -> list[Term]:
            return [self._term(item, point, depth) for item in nodes]

        if traced := self._of_variable(node, point, depth, known):
            return traced
        match node:
            case ast.BoolOp(op=kind, values=values):
                return Logic(terms(*values), is_or=isinstance(kind, ast.Or))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Not(*terms(operand))
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return Choice(*terms(test, then, otherwise))
            case _:
                if not (applied := operation_of(node)):
                    return Term(terms(*_inputs(node)))
                operands = terms(*applied[1])
                # An option that names a column does not give the column's value.
                is_look_up = isinstance(node, ast.Subscript) and operands[0].maybe() is UNKNOWN
                return Term(operands) if is_look_up else Operation(applied[0], operands)

    def _of_variable(self, node: ast.expr, point: Point, depth: int, known: Any) -> Term | None:
        match self.origins.of(node, point):
            case Expression() as origin:
                traced = self._term(*origin, depth, known)
                if traced.options or traced.maybe() is not UNKNOWN:
                    return traced
                # A parameter may have an option's name where its caller only passes it on.
                is_passed_on = origin.point.depth != point.depth
                return (is_passed_on and self._option(node, point, known)) or traced
            case Branch(test=test, then=then, otherwise=otherwise):
                branches = (self._term(*branch, depth) for branch in (then, otherwise))
                return Choice(self._term(*test, depth), *branches)
            case Changed(inputs=inputs):
                return Term([self._term(*item, depth) for item in inputs])
            case None:
                return self._option(node, point, known)

    def _option(self, node: ast.expr, point: Point, known: Any) -> Term | None:
        if not (name := self.names.option(node, point, known)):
            return None
        if known is None or isinstance(known, str | int | float):
            self._printed_options.setdefault(name, known)
        return OptionValue(name, self.option_value(name))


def _inputs(node: ast.expr) -> list[ast.expr]:
    """Returns what an unknown operation works on. Reading an attribute is not one."""
    match node:
        case ast.Call(func=function, args=arguments, keywords=keywords):
            is_method = isinstance(function, ast.Attribute) and not member(node)
            owner = [function.value] if isinstance(function, ast.Attribute) and is_method else []
            return [*owner, *arguments, *(keyword.value for keyword in keywords)]
        case ast.Attribute():
            return []
        case _:
            return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
