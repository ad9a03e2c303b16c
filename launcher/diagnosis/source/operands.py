"""Lists the operands of a condition or a statement, with their values and their options."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .phrases import in_words, joined, quoted
from .points import Expression, Point
from .recorded import Recorded
from .syntax import code, member, variable_of
from .terms import UNKNOWN, Term
from .tracer import Tracer

_MOST_OPERANDS = 6
_MOST_OPTIONS = 5


class Operand(NamedTuple):
    node: ast.expr
    point: Point
    term: Term

    @property
    def clause(self) -> str | None:
        """Returns "`name` is 8", if its value is known."""
        words = in_words(self.term.maybe(), code(self.node))
        return words and f"{quoted(self.node)} is {words}"


def operands_of(tests: Iterable[Expression], tracer: Tracer) -> list[Operand]:
    found: dict[str, Operand] = {}
    for test in tests:
        for operand in _operands(test.node, test.point, tracer):
            found.setdefault(code(operand.node), operand)
    return list(found.values())[:_MOST_OPERANDS]


def variables_in(nodes: Iterable[ast.AST], point: Point, tracer: Tracer) -> list[Operand]:
    """Returns each variable among the nodes whose value is known, in the source's order."""
    named = [node for node in nodes if isinstance(node, ast.expr) and variable_of(node)]
    named = [node for node in named if isinstance(getattr(node, "ctx", ast.Load()), ast.Load)]
    named.sort(key=lambda node: (node.lineno, node.col_offset))
    found = {code(node): Operand(node, point, tracer.term(node, point)) for node in named}
    return [operand for operand in found.values() if operand.term.maybe() is not UNKNOWN]


def feeding_sentences(operands: Iterable[Operand], tracer: Tracer) -> list[str]:
    """Says for each operand which options it gets its value from."""
    sentences: list[str] = []
    for node, _, term in operands:
        names = [
            name
            for name in term.options
            if name in term.exact_options or tracer.names.is_telling(name)
        ]
        if not names:
            continue
        options = joined([_with_value(name, tracer) for name in names[:_MOST_OPTIONS]])
        if term.options != term.exact_options:
            sentences.append(f"{quoted(node)} depends on {options}.")
        elif term.is_contradicted:
            sentences.append(
                f"{quoted(node)} comes from {options}, but the program had another value."
            )
        elif not term.option:
            sentences.append(f"{quoted(node)} comes from {options}.")
        elif "." not in term.option or not code(node).endswith(term.option):  # or it says so itself
            sentences.append(f"{quoted(node)} is the option `{term.option}`.")
    return sentences


def _with_value(name: str, tracer: Tracer) -> str:
    words = in_words(tracer.option_value(name), name)
    return f"`{name}` ({words})" if words else f"`{name}`"


def _operands(node: ast.expr, point: Point, tracer: Tracer) -> Iterator[Operand]:
    """Goes down to the variables, and to the calls whose results are known, such as `len(x)`."""
    if isinstance(node, ast.Constant | ast.Lambda):
        return
    parts = _parts(node)
    if variable_of(node) or isinstance(node, ast.Call | ast.Subscript | ast.Attribute):
        term = tracer.term(node, point)
        value = term.maybe()
        is_test = isinstance(node, ast.Call) and not member(node) and isinstance(value, bool)
        inner = [item for part in parts for item in _operands(part, point, tracer)]
        has_outline = any(isinstance(item.term.maybe(), Recorded) for item in inner)
        if value is not UNKNOWN and not is_test:
            yield Operand(node, point, term)
        elif inner and (has_outline or not variable_of(node)):
            yield from inner
        elif term.options:
            yield Operand(node, point, term)
        return
    for part in parts:
        yield from _operands(part, point, tracer)


def _parts(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Call(func=ast.Name(id="isinstance" | "hasattr"), args=[subject, *_]):
            return [subject]
        case ast.Call(func=ast.Attribute(value=owner), args=arguments):
            return [owner, *arguments]
        case ast.Call(args=arguments):
            return arguments
        case ast.GeneratorExp(generators=loops) | ast.ListComp(generators=loops):
            return [node.elt, *(loop.iter for loop in loops)]
        case _:
            return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
