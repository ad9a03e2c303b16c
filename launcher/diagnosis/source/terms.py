"""Defines formulas over options, which can be evaluated again with other values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...options.config import Unknown
from .recorded import Recorded

Changes = Mapping[str, Any]  # by option

UNKNOWN: Any = object()


class Term:
    """Stands for a value that is not known, though the options of `inputs` have a part in it."""

    option: str | None = None  # whose value it is, unchanged
    is_observed = False
    is_contradicted = False  # the crash shows another value than the settings give

    def __init__(self, inputs: Sequence[Term] = ()) -> None:
        # Only one such step counts, or else every option would feed every value.
        self.options = _each_once(term.exact_options for term in inputs)
        self.exact_options: tuple[str, ...] = ()  # those that reach it by known operations alone
        self.reads = frozenset[str]().union(*(term.reads for term in inputs))

    def _inherit(self, inputs: Sequence[Term]) -> None:
        self.options = _each_once(term.options for term in inputs)
        self.exact_options = _each_once(term.exact_options for term in inputs)
        self.is_contradicted = any(term.is_contradicted for term in inputs)

    def value(self, changes: Changes) -> Any:
        """Raises Unknown where there is none."""
        raise Unknown

    def maybe(self, changes: Changes | None = None) -> Any:
        try:
            return self.value(changes or {})
        except Unknown:
            return UNKNOWN

    def truth(self, changes: Changes) -> bool | None:
        try:
            return bool(self.value(changes))
        except Unknown:
            return None


class Literal(Term):
    def __init__(self, value: Any) -> None:
        super().__init__()
        self._value = value

    def value(self, changes: Changes) -> Any:
        return self._value


class OptionValue(Term):
    def __init__(self, name: str, value: Any) -> None:
        super().__init__()
        self.option = self._name = name
        self._value = value
        self.options = self.exact_options = (name,)
        self.reads = frozenset(self.options)

    def value(self, changes: Changes) -> Any:
        if (value := changes.get(self._name, self._value)) is UNKNOWN:
            raise Unknown
        return value


class Operation(Term):
    def __init__(self, function: Callable[..., Any], operands: Sequence[Term]) -> None:
        super().__init__(operands)
        self._inherit(operands)
        self._function, self._operands = function, operands
        self.is_observed = all(item.is_observed or isinstance(item, Literal) for item in operands)

    def value(self, changes: Changes) -> Any:
        try:
            return self._function(*(operand.value(changes) for operand in self._operands))
        except (TypeError, ValueError, ArithmeticError, LookupError, AttributeError):
            raise Unknown from None


class Not(Term):
    def __init__(self, operand: Term) -> None:
        super().__init__([operand])
        self._inherit([operand])
        self._operand = operand

    def value(self, changes: Changes) -> Any:
        if (truth := self._operand.truth(changes)) is None:
            raise Unknown
        return not truth


class Logic(Term):
    """Stands for `and` or `or`, whose truth one known operand can decide."""

    def __init__(self, operands: Sequence[Term], *, is_or: bool) -> None:
        super().__init__(operands)
        self._inherit(operands)
        self._operands, self._deciding = operands, is_or

    def value(self, changes: Changes) -> Any:
        for operand in self._operands[:-1]:
            if bool(value := operand.value(changes)) == self._deciding:
                return value
        return self._operands[-1].value(changes)

    def truth(self, changes: Changes) -> bool | None:
        truths = [operand.truth(changes) for operand in self._operands]
        if self._deciding in truths:
            return self._deciding
        return None if None in truths else not self._deciding


class Choice(Term):
    def __init__(self, test: Term, then: Term, otherwise: Term) -> None:
        super().__init__([test, then, otherwise])
        self._test, self._branches = test, {True: then, False: otherwise}
        truth = test.truth({})
        self._inherit([then, otherwise] if truth is None else [self._branches[truth]])
        self.option = None if truth is None else self._branches[truth].option

    def value(self, changes: Changes) -> Any:
        if (truth := self._test.truth(changes)) is None:
            raise Unknown
        return self._branches[truth].value(changes)


class Observed(Term):
    """Holds a value that the crash recorded or printed, with the formula that should give it."""

    def __init__(self, seen: Any, formula: Term) -> None:
        super().__init__([formula])
        self._inherit([formula])
        self._seen, self._formula = seen, formula
        self.option, self.is_observed = formula.option, True
        expected = formula.maybe()
        agrees = expected is not UNKNOWN and is_same(expected, seen)
        self._is_formula_wrong = expected is not UNKNOWN and not agrees
        self.is_contradicted |= self._is_formula_wrong
        # A message prints the text "5" as it prints the number, and a record has only its length.
        if agrees and (_is_plain(seen) or isinstance(expected, str)):
            self._seen = expected

    def value(self, changes: Changes) -> Any:
        if self.reads.isdisjoint(changes):
            return self._seen
        if self._is_formula_wrong:
            raise Unknown
        return self._formula.value(changes)


def is_same(expected: Any, seen: Any) -> bool:
    """Returns False only where the two are known to differ."""
    if isinstance(seen, Recorded):
        return seen.could_be(expected)
    if not _is_plain(seen) or not _is_plain(expected):
        return (expected is None) == (seen is None)
    return expected == seen or str(expected) == str(seen)


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float)


def _each_once(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
