"""Takes expressions and statements apart."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_LONGEST_QUOTE = 160
_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


def member(node: ast.AST) -> tuple[ast.expr, str] | None:
    """Returns `a` and `b` for `a.b`, `a["b"]`, `a.get("b")` and `getattr(a, "b")`."""
    match node:
        case (
            ast.Attribute(value=owner, attr=key)
            | ast.Subscript(value=owner, slice=ast.Constant(value=str(key)))
            | ast.Call(
                func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(value=str(key)), *_]
            )
            | ast.Call(func=ast.Name(id="getattr"), args=[owner, ast.Constant(value=str(key)), *_])
        ):
            return owner, key
        case _:
            return None


def keys_of(node: ast.AST) -> tuple[str, ...]:
    """Returns the names in an expression such as `cfg.optim["lr"]`, the outermost first."""
    if found := member(node):
        return (*keys_of(found[0]), found[1])
    return (node.id,) if isinstance(node, ast.Name) else ()


def variable_of(node: ast.AST) -> tuple[str, ...]:
    """Returns `keys_of` for what starts with a plain name, and else nothing."""
    root = node
    while found := member(root):
        root = found[0]
    return keys_of(node) if isinstance(root, ast.Name) else ()


def header_of(statement: ast.stmt) -> list[ast.AST]:
    """Returns a statement's own expressions, without the statements inside it."""
    nested = (ast.stmt, ast.ExceptHandler, ast.match_case)
    return [part for part in ast.iter_child_nodes(statement) if not isinstance(part, nested)]


def blocks_of(statement: ast.stmt) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Yields each block of a compound statement, with the statement or clause that owns it."""
    for name in ("body", "orelse", "finalbody"):
        yield statement, getattr(statement, name, [])
    for clause in ast.iter_child_nodes(statement):
        if isinstance(clause, ast.ExceptHandler | ast.match_case):
            yield clause, clause.body


def spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def leaves(block: list[ast.stmt]) -> bool:
    """Returns whether the program never goes on below this block."""
    return bool(block) and isinstance(block[-1], ast.Return | ast.Raise | ast.Continue | ast.Break)


def negated(test: ast.expr) -> ast.expr:
    """Returns the opposite of a test, as a programmer would write it."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Compare(left=left, ops=[kind], comparators=others):
            return ast.Compare(left, [_OPPOSITES[type(kind)]()], others)
        case ast.BoolOp(op=kind, values=values):
            other = ast.Or() if isinstance(kind, ast.And) else ast.And()
            return ast.BoolOp(other, [negated(value) for value in values])
        case _:
            return ast.UnaryOp(ast.Not(), test)


def code(node: ast.AST) -> str:
    """Returns an expression as one line that fits into a sentence."""
    text = " ".join(ast.unparse(node).replace("`", "'").split())
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 1]}…"
