"""Reads the tests that led to a `raise` or an `assert`."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from .points import Expression, Point
from .syntax import blocks_of, negated, variable_of


class Guard(NamedTuple):
    """Holds what would have let the program go on. Any one of the tests is enough."""

    needed: list[Expression]  # the statement's own test, or each branch that was not taken
    outer: list[Expression]  # those with which it would not have been reached
    start: Point  # before the statement that the first test is in

    @property
    def condition(self) -> ast.expr:
        if handled := self.handled:
            return ast.Compare(handled[0].node, [ast.In()], [ast.Tuple(handled[1], ast.Load())])
        tests = [test.node for test in self.needed]
        return tests[0] if len(tests) == 1 else ast.BoolOp(ast.Or(), tests)

    @property
    def entered(self) -> list[Expression]:
        """Returns the tests of the `if` blocks around it, the innermost first."""
        return [
            Expression(point.owner.test, point.outer)
            for point in self.start.outwards()
            if isinstance(point.owner, ast.If) and point.outer and point.block is point.owner.body
        ]

    @property
    def handled(self) -> tuple[Expression, list[ast.expr]] | None:
        """Returns the subject and its accepted values, if branches compare one subject."""
        pairs = [pair for test in self.needed for pair in _comparisons(test.node)]
        subjects = {subject and ast.unparse(subject) for subject, _ in pairs}
        if len(subjects) != 1 or not (subject := pairs[0][0]):
            return None
        values = [value for _, accepted in pairs for value in accepted]
        return (Expression(subject, self.needed[0].point), values) if len(values) > 1 else None


def guard_at(point: Point) -> Guard | None:
    """Returns None for a `raise` that no test leads to."""
    statement = point.statement
    if isinstance(statement, ast.Assert) and not _is_false(statement.test):
        return Guard([Expression(statement.test, point)], list(_avoiding(point)), point)
    if not isinstance(statement, ast.Raise | ast.Assert):
        return None
    needed, start = _branches_before(point)
    if not needed:
        return None
    return Guard(needed, list(_avoiding(start)), start)


def guards_beside(point: Point) -> Iterator[Guard]:
    """Yields the guards of the other `raise` and `assert` statements of the same function."""
    waiting = [point.scope.at(index) for index in range(len(point.scope.block))]
    for other in waiting:
        statement = other.statement
        if isinstance(statement, ast.If | ast.With):
            for _, block in blocks_of(statement):
                waiting += [other.end_of(block).at(index) for index in range(len(block))]
        elif statement is not point.statement and (guard := guard_at(other)):
            yield guard


def _branches_before(point: Point) -> tuple[list[Expression], Point]:
    owner, outer = point.owner, point.outer
    if isinstance(owner, ast.match_case) and outer:
        return _cases(owner, outer), outer
    if returning := _returning_before(point):
        return returning, returning[0].point
    if not isinstance(owner, ast.If) or not outer:
        return [], point
    if point.block is owner.body:
        return [Expression(negated(owner.test), outer)], outer
    tests = [Expression(owner.test, outer)]
    while isinstance(outer.owner, ast.If) and outer.outer and _is_elif(outer):
        tests.insert(0, Expression(outer.owner.test, outer.outer))
        outer = outer.outer
    return tests, outer


def _is_elif(point: Point) -> bool:
    return point.block is getattr(point.owner, "orelse", None) and len(point.block) == 1


def _returning_before(point: Point) -> list[Expression]:
    """Returns the tests of the `if ...: return` statements that stand right above."""
    tests: list[Expression] = []
    for index in reversed(range(point.index)):
        current, chain = point.at(index), list[Expression]()
        while isinstance(branch := current.statement, ast.If):
            if not isinstance(branch.body[-1], ast.Return | ast.Continue):
                return tests
            chain.append(Expression(branch.test, current))
            if len(branch.orelse) != 1:
                break
            current = current.end_of(branch.orelse).at(0)
        if not chain:
            break
        tests = [*chain, *tests]
    return tests


def _cases(case: ast.match_case, point: Point) -> list[Expression]:
    statement = point.statement
    is_default = isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern
    if not isinstance(statement, ast.Match) or not is_default or case.guard:
        return []
    others = [other.pattern for other in statement.cases if other is not case]
    patterns: list[ast.pattern] = [
        item for pattern in others for item in getattr(pattern, "patterns", [pattern])
    ]
    values = [item.value for item in patterns if isinstance(item, ast.MatchValue)]
    if len(values) != len(patterns):
        return []
    return [Expression(ast.Compare(statement.subject, [ast.Eq()], [v]), point) for v in values]


def _avoiding(start: Point) -> Iterator[Expression]:
    for point in start.outwards():
        if isinstance(owner := point.owner, ast.If) and point.outer:
            test = negated(owner.test) if point.block is owner.body else owner.test
            yield Expression(test, point.outer)
        elif not isinstance(owner, ast.With):
            return


def _comparisons(test: ast.expr) -> list[tuple[ast.expr | None, list[ast.expr]]]:
    """Returns each subject with the values that the test accepts. Another test has no subject."""
    match test:
        case ast.BoolOp(op=ast.Or(), values=tests):
            return [pair for item in tests for pair in _comparisons(item)]
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[value]) if _is_fixed(
            value
        ):
            return [(left, [value])]
        case ast.Compare(
            left=left,
            ops=[ast.In()],
            comparators=[ast.Tuple(elts=values) | ast.List(elts=values) | ast.Set(elts=values)],
        ):
            return [(left, values)]
        case _:
            return [(None, [])]


def _is_fixed(node: ast.expr) -> bool:
    """Returns whether it is a literal, a constant or an enum's member."""
    return isinstance(node, ast.Constant) or any(key[:1].isupper() for key in variable_of(node))


def _is_false(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not node.value
