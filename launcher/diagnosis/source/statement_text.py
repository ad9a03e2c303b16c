"""Says which of a failed statement's values explain its error."""

import ast
import re
from collections.abc import Callable
from typing import Any

from ....triage.core.near_misses import closest
from ...options.program_source import last_name
from .emptiness import is_empty, kept_items, selection, why_empty
from .failure import Failure
from .operands import Operand, feeding_sentences, operands_of, variables_in
from .phrases import joined, keys_in, quoted
from .points import Expression
from .recorded import Recorded
from .stack import Place
from .syntax import variable_of
from .terms import UNKNOWN

_SAYS_EMPTY = re.compile(
    r"(?i)empty|numel\(\) == 0|zero-size|non-zero size|\b0 elements|of size 0|at least one"
)
_REDUCTIONS = {
    *("max", "min", "amax", "amin", "argmax", "argmin", "median", "quantile", "mean"),
    *("stack", "cat", "concatenate", "choice"),
}
_ABOUT_TENSORS = re.compile(
    r"(?i)shape|\bsizes?\b|dimension|broadcast|dtype|scalar type|\bdevices?\b|\belements\b"
)
_SIMILARITY = 0.7
_MOST_VALUES = 4


def statement_sentences(failure: Failure, place: Place) -> list[str]:
    """Returns nothing where no value is known to have a part in the error."""
    statement = _Statement(failure, place)
    if failure.is_deliberate:
        return statement.empty_operand()
    rules: tuple[Callable[[], list[str]], ...] = (
        statement.none,
        statement.missing_key,
        statement.zero_divisor,
        statement.empty,
        statement.index,
        statement.unpacking,
        statement.tensors,
        statement.types,
    )
    return next(filter(None, (rule() for rule in rules)), list[str]())


class _Statement:
    """Each public method is one kind of error, and returns nothing for another kind."""

    def __init__(self, failure: Failure, place: Place) -> None:
        self._failure, self._tracer = failure, failure.tracer
        self._exception, self._message = failure.stack.exception, failure.stack.message
        self._statement, self._point = place.statement, place.point
        self._nodes = place.running

    def none(self) -> list[str]:
        if "NoneType" not in self._message:
            return []
        used = self._used_as_in_message()
        suspects = [item for item in self._variables(used or self._nodes) if _is_none(item)]
        # The message proves it where only one expression is used in that way.
        if not suspects and len(used) == 1 and self._operand(used[0]).term.maybe() is UNKNOWN:
            suspects = [self._operand(used[0])]
        if not suspects:
            return []
        names = joined([quoted(item.node) for item in suspects[:_MOST_VALUES]])
        origin = feeding_sentences(suspects[:1], self._tracer) or self._origin(suspects[0])
        return [f"{names} {'is' if len(suspects) == 1 else 'are'} None.", *origin]

    def missing_key(self) -> list[str]:
        if not self._exception.endswith("KeyError"):
            return []
        for owner, index in self._lookups():
            key, table = self._value(index), self._value(owner)
            if key is not UNKNOWN and not isinstance(key, Recorded):
                if not re.search(rf"(?<!\w){re.escape(str(key))}(?!\w)", self._message):
                    continue
            else:
                key = self._message.strip("'\"")
            keys = [str(item) for item in keys_in(table)]
            if is_empty(table):
                return [why_empty(Expression(owner, self._point), self._tracer)]
            if keys and str(key) not in keys:
                return self._lacks(owner, index, str(key), keys, table)
        return []

    def zero_divisor(self) -> list[str]:
        if self._exception != "ZeroDivisionError":
            return []
        nodes = [*self._nodes, self._statement]
        divisors = [divisor for node in nodes if (divisor := _divisor(node))]
        zeros = [item for item in divisors if _is_zero(self._value(item))]
        if not zeros and (len(divisors) != 1 or self._value(divisors[0]) is not UNKNOWN):
            return []
        divisor = Expression((zeros or divisors)[0], self._point)
        *_, made = self._tracer.origins.chain(divisor)
        match made.node:
            case ast.Call(func=ast.Name(id="len"), args=[items]):
                return [why_empty(Expression(items, made.point), self._tracer)]
            case _:
                operands = operands_of([divisor], self._tracer)
                origin = feeding_sentences(operands, self._tracer)
                origin = origin or self._origin(self._operand(divisor.node))
                return [f"The divisor {quoted(divisor.node)} is 0.", *origin]

    def empty(self) -> list[str]:
        if not _SAYS_EMPTY.search(self._message) and self._exception != "StopIteration":
            return []
        reduced = [subject for node in self._nodes if (subject := _reduced(node))]
        candidates = [*self._variables(reduced), *self._variables(self._nodes)]
        subjects = [item.node for item in candidates if is_empty(item.term.maybe())]
        if len(reduced) == 1 and self._value(reduced[0]) is UNKNOWN:
            subjects = reduced  # the message says that it is empty
        subjects = subjects or [item for item in reduced if self._selects_nothing(item)]
        return [why_empty(Expression(item, self._point), self._tracer) for item in subjects[:1]]

    def empty_operand(self) -> list[str]:
        """Explains a guard such as `assert len(rows) > 0`."""
        for test in self._failure.guard.needed if self._failure.guard else ():
            for item in variables_in(ast.walk(test.node), test.point, self._tracer):
                if isinstance(value := item.term.maybe(), Recorded) and is_empty(value):
                    return [why_empty(Expression(item.node, item.point), self._tracer)]
        return []

    def index(self) -> list[str]:
        if self._exception != "IndexError":
            return []
        for owner, index in self._lookups():
            items, position = self._value(owner), self._value(index)
            if is_empty(items):
                return [why_empty(Expression(owner, self._point), self._tracer)]
            if _may_lack(items, position) and not _ABOUT_TENSORS.search(self._message):
                operands = [self._operand(owner), *self._operands(index)]
                return self._listed(operands)
        return []

    def unpacking(self) -> list[str]:
        if "values to unpack" not in self._message or not isinstance(self._statement, ast.Assign):
            return []
        return self._listed(self._operands(self._statement.value))

    def tensors(self) -> list[str]:
        if not _ABOUT_TENSORS.search(self._message):
            return []
        variables = self._variables(self._nodes)
        tensors = [item for item in variables if _is_tensor(item.term.maybe())]
        numbers = [item for item in variables if self._is_printed_number(item)]
        return self._listed([*tensors, *numbers]) if tensors else []

    def types(self) -> list[str]:
        if self._exception not in {"TypeError", "AttributeError"}:
            return []
        used = self._used_as_in_message() or self._nodes
        named = [
            item
            for item in self._variables(used)
            if re.search(rf"['\"]{re.escape(_type_name(item.term.maybe()))}['\"]", self._message)
        ]
        return self._listed(named)

    def _lacks(
        self, owner: ast.expr, index: ast.expr, key: str, keys: list[str], table: Any
    ) -> list[str]:
        is_recorded = isinstance(table, Recorded)
        total = len(keys) + table.variable.unlisted_keys if is_recorded else len(table)
        start = "Its keys are" if total == len(keys) else f"Among its {total} keys are"
        sentences = [
            f"{quoted(owner)} has no key `{key[:80]}`.",
            f"{start} {', '.join(f'`{item}`' for item in keys)}.",
        ]
        if meant := closest(key, keys, _SIMILARITY):
            sentences.append(f"The nearest is `{meant}`.")
        return [*sentences, *feeding_sentences(self._operands(index), self._tracer)]

    def _listed(self, operands: list[Operand]) -> list[str]:
        known = [item for item in operands if item.clause][:_MOST_VALUES]
        if not known:
            return []
        clauses = joined([item.clause or "" for item in known])
        return [f"{clauses}.", *feeding_sentences(known, self._tracer)]

    def _origin(self, operand: Operand) -> list[str]:
        """Says which expression last gave a variable its value."""
        *_, (node, point) = self._tracer.origins.chain(Expression(operand.node, operand.point))
        if node is operand.node or point.index == len(point.block):
            return []
        line = f"line {getattr(node, 'lineno', point.statement.lineno)}"
        if point.module is not self._point.module:
            line += f" of `{point.module.path.name}`"
        if isinstance(point.statement, ast.FunctionDef | ast.AsyncFunctionDef):
            return [f"That is the default on {line}, and the caller passes no other value."]
        return [f"It got that from {quoted(node)}, on {line}."]

    def _used_as_in_message(self) -> list[ast.expr]:
        """Returns the expressions on which the statement does what the message says is lacking."""
        lacks = re.search(r"object (?:has no attribute '(\w+)'|is not (\w+))", self._message)
        attribute, ability = lacks.groups() if lacks else (None, None)
        found: list[ast.expr] = []
        for node in [*self._nodes, self._statement]:
            match node:
                case ast.Attribute(value=owner, attr=name) if name == attribute:
                    found.append(owner)
                case ast.Subscript(value=owner) if ability == "subscriptable":
                    found.append(owner)
                case ast.Call(func=owner) if ability == "callable":
                    found.append(owner)
                case _:
                    pass
        return found

    def _lookups(self) -> list[tuple[ast.expr, ast.expr]]:
        found: list[tuple[ast.expr, ast.expr]] = []
        for node in self._nodes:
            match node:
                case (
                    ast.Subscript(value=owner, slice=index, ctx=ast.Load() | ast.Del())
                    | ast.Call(func=ast.Attribute(value=owner, attr="pop"), args=[index])
                ):
                    found.append((owner, index))
                case ast.Subscript(value=owner, slice=index) if self._is_read_too(node):
                    found.append((owner, index))
                case _:
                    pass
        return found

    def _is_read_too(self, target: ast.AST) -> bool:
        """Storing under a new key works, but storing past the end of a list fails."""
        return self._exception == "IndexError" or target is getattr(self._statement, "target", None)

    def _selects_nothing(self, node: ast.expr) -> bool:
        selected = selection(node)
        mask = selected and self._tracer.variable(selected[1], self._point)
        return bool(mask and mask.true_count == 0)

    def _is_printed_number(self, operand: Operand) -> bool:
        value = operand.term.maybe()
        return type(value) is int and re.search(rf"\b{value}\b", self._message) is not None

    def _variables(self, nodes: list[ast.AST] | list[ast.expr]) -> list[Operand]:
        return variables_in(nodes, self._point, self._tracer)

    def _operands(self, node: ast.expr) -> list[Operand]:
        return operands_of([Expression(node, self._point)], self._tracer)

    def _operand(self, node: ast.expr) -> Operand:
        return Operand(node, self._point, self._tracer.term(node, self._point))

    def _value(self, node: ast.expr) -> Any:
        return self._tracer.value(node, self._point)


def _reduced(node: ast.AST) -> ast.expr | None:
    """Returns what a call such as `torch.max(x)` or `x.max()` reduces."""
    if not isinstance(node, ast.Call) or last_name(node.func) not in _REDUCTIONS:
        return None
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    is_function = not owner or variable_of(owner)[:1] in {("torch",), ("np",), ("numpy",)}
    if is_function or last_name(owner) in {"random", "statistics"}:
        is_of_one = len(node.args) == 1 or (owner is not None and len(node.args) > 1)
        subject = node.args[0] if is_of_one else None
    else:
        subject = owner
    while subject and (inner := kept_items(subject)):
        subject = inner
    return subject


def _divisor(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.BinOp(left=ast.Constant(value=str())):
            return None
        case (
            ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod(), right=divisor)
            | ast.AugAssign(op=ast.Div() | ast.FloorDiv() | ast.Mod(), value=divisor)
        ):
            return divisor
        case _:
            return None


def _may_lack(items: Any, position: Any) -> bool:
    if isinstance(items, Recorded):
        length = items.variable.length
    else:
        length = len(items) if type(items) in {list, tuple} else None
    return length is not None and not (type(position) is int and -length <= position < length)


def _is_zero(value: Any) -> bool:
    return isinstance(value, int | float) and value == 0


def _is_none(operand: Operand) -> bool:
    return operand.term.maybe() is None


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Recorded) and value.variable.shape is not None


def _type_name(value: Any) -> str:
    return value.variable.type if isinstance(value, Recorded) else type(value).__name__
