"""Says what a guard needed, what it got, and where those values came from."""

import ast

from .failure import Failure
from .guards import Guard
from .operands import Operand, feeding_sentences, operands_of
from .phrases import in_words, joined, quoted
from .syntax import code


def condition_sentences(failure: Failure, guard: Guard) -> list[str]:
    tracer = failure.tracer
    operands = operands_of(guard.needed, tracer)
    if failure.escape(guard).truth({}):
        # The crash proves that the program had other values than the settings give.
        seen = [item for item in operands if item.term.is_observed]
        warning = "These settings would get past that, so the program had other values."
        return [_needs(failure, guard, seen), *feeding_sentences(operands, tracer), warning]
    sentences = [_needs(failure, guard, operands), *feeding_sentences(operands, tracer)]
    return [*sentences, *_why_it_is_tested(failure, guard, operands)]


def has_facts(failure: Failure, guard: Guard) -> bool:
    """Returns whether any operand has a known value or option."""
    return bool(operands_of([*guard.needed, *guard.entered], failure.tracer))


def _why_it_is_tested(failure: Failure, guard: Guard, said: list[Operand]) -> list[str]:
    """Names the nearest `if` around the guard that depends on something further."""
    known = {code(operand.node) for operand in said}
    for test in guard.entered:
        operands = [o for o in operands_of([test], failure.tracer) if code(o.node) not in known]
        if operands and failure.tracer.truth(test) is not False:
            values = joined([clause for operand in operands if (clause := operand.clause)])
            sentence = f"It tests that only if {quoted(test.node)}"
            sentence += f", and {values}." if values else "."
            return [sentence, *feeding_sentences(operands, failure.tracer)]
    return []


def condition_title(failure: Failure, guard: Guard) -> str:
    """Returns what stands in a title for the message that the exception lacks."""
    if not (handled := guard.handled):
        return f"the code needs {code(guard.condition)}"
    subject, values = handled
    words = in_words(failure.tracer.value(*subject), code(subject.node))
    accepted = joined([code(value) for value in values], "or")
    if words and not failure.escape(guard).truth({}):
        return f"{code(subject.node)} is {words}, and must be {accepted}"
    return f"{code(subject.node)} must be {accepted}"


def _needs(failure: Failure, guard: Guard, operands: list[Operand]) -> str:
    values = joined([clause for item in operands if (clause := item.clause)])
    if handled := guard.handled:
        accepted = joined([quoted(value) for value in handled[1]], "and")
        if len(guard.needed) > 1:
            need = f"No branch matched: for {quoted(handled[0].node)} the code handles {accepted}"
        else:
            need = f"For {quoted(handled[0].node)} the code accepts only {accepted}"
    elif len(guard.needed) > 1:
        tests = joined([quoted(test.node) for test in guard.needed], "or")
        need = f"No branch matched: the code needs {tests}"
    else:
        need = f"The code needs {quoted(guard.condition)}"
    if not values:
        return f"{need}."
    if any(failure.tracer.truth(test) is not False for test in guard.needed):
        return f"{need}. There, {values}."
    return f"{need}, but {values}{_results(failure, guard)}."


def _results(failure: Failure, guard: Guard) -> str:
    """Returns what the sides of a comparison come to, where they are arithmetic."""
    test = guard.needed[0]
    if len(guard.needed) > 1 or not isinstance(test.node, ast.Compare):
        return ""
    sides = [side for side in (test.node.left, *test.node.comparators) if _is_arithmetic(side)]
    operands = (Operand(side, test.point, failure.tracer.term(side, test.point)) for side in sides)
    clauses = [clause for operand in operands if (clause := operand.clause)]
    return f", so {joined(clauses)}" if clauses else ""


def _is_arithmetic(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and any(isinstance(n, ast.Name) for n in ast.walk(node))
