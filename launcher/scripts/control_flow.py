"""Follows a script's branches, loops and subshells as bash would."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from .arithmetic import stored_names
from .assignments import Assigner
from .conditionals import decided
from .effort import COPIED_ITEM, SCANNED_CHARACTER, STATEMENT
from .expansion import calculate, expand_pattern, expand_text, expand_word
from .globs import matcher
from .grammar import text_between, text_of, words_of
from .shell_state import State
from .trace import Doubt, Trace
from .unknowns import Undecidable, known

Outcome = bool | None  # whether a statement succeeds; None where that cannot be known

MOST_ROUNDS = 200

_CLAUSES = {"elif_clause", "else_clause"}


class Leave(Exception):
    """Carries out `exit`, `return`, `break` or `continue`."""

    def __init__(self, kind: str, levels: int = 1, outcome: Outcome = None) -> None:
        super().__init__(kind)
        self.kind, self.levels, self.outcome = kind, levels, outcome


class _Departure(NamedTuple):
    """Holds the state of a way that may have left its loop or its function."""

    kind: str
    state: State
    doubt: Doubt


class ControlFlow(ABC):
    def __init__(self, state: State, given: Mapping[str, str], trace: Trace) -> None:
        self.state, self.trace, self.assigner = state, trace, Assigner(given, trace.written)
        self._branch_causes = frozenset[str]()  # the unset variables that led into this branch
        self._departures: list[_Departure] = []

    @abstractmethod
    def _simple(self, node: Node, end: int, outer: Node | None = None) -> Outcome:
        """Follows one command, whose text goes on in `outer` up to `end`."""

    @abstractmethod
    def _define(self, name: str, body: Node) -> None: ...

    def script(self, root: Node) -> None:
        """It goes on after an `exit`, since the form is worth having even then."""
        for node in root.named_children:
            with suppress(Leave):
                self._all([node])

    def _all(self, nodes: Sequence[Node]) -> Outcome:
        outcome: Outcome = True
        self.state.effort.spend(len(nodes))
        for node in nodes:
            if node.is_named and node.type != "comment":
                is_in_background = (after := node.next_sibling) and after.type == "&"
                outcome = self._in_background(node) if is_in_background else self._run(node)
        return outcome

    def _in_background(self, node: Node) -> None:
        outer, self.trace.is_in_background = self.trace.is_in_background, True
        self._subshell([node])
        self.trace.is_in_background = outer

    def _subshell(self, nodes: Sequence[Node]) -> None:
        outer, self.state = self.state, self.state.copy()
        count = len(self._departures)
        with suppress(Leave):
            if len(nodes) == 1:
                self._run(nodes[0])
            else:
                self._all(nodes)
        self.state = outer
        del self._departures[count:]

    def _run(self, node: Node) -> Outcome:
        self.trace.steps += 1
        self.state.effort.spend(STATEMENT + node.child_count)
        parts = node.named_children
        match node.type:
            case "comment":
                return True
            case (
                "command"
                | "declaration_command"
                | "unset_command"
                | "variable_assignment"
                | "variable_assignments"
            ):
                return self._simple(node, node.end_byte)
            case "redirected_statement":
                return self._redirected(node)
            case "test_command" | "compound_statement" if text_of(node).startswith(("[", "((")):
                return decided(text_of(node), self.state)
            case "negated_command":
                return None if (outcome := self._all(parts)) is None else not outcome
            case "list":
                return self._list(node, lambda: self._run(parts[-1]))
            case "if_statement" | "elif_clause":
                return self._if(node.children, [])
            case "case_statement":
                return self._case(node)
            case "for_statement" | "while_statement" | "c_style_for_statement":
                return self._loop(node)
            case "function_definition":
                self._define(text_of(parts[0]), parts[1])
                return True
            case "subshell" | "pipeline":
                for group in [parts] if node.type == "subshell" else ([part] for part in parts):
                    self._subshell(group)
                return None
            case _:
                return self._all(parts)

    def _redirected(self, node: Node) -> Outcome:
        """The grammar counts the words after a redirection as part of it; bash does not."""
        body, *redirections = node.named_children
        files = [item for item in redirections if item.type != "heredoc_redirect"]

        def with_the_rest(last: Node) -> Outcome:
            if last.type == "list":
                return self._list(last, lambda: with_the_rest(last.named_children[-1]))
            return (
                self._simple(last, files[-1].end_byte, node)
                if files and last.type == "command"
                else self._run(last)
            )

        return with_the_rest(body)

    def _causes(self, since: int) -> frozenset[str]:
        reads = self.state.unknowns.reads[since:]
        self.state.effort.spend(len(reads) * COPIED_ITEM)
        return frozenset(reads)

    def _branch(self, causes: frozenset[str], way: Callable[[], Outcome]) -> Outcome:
        outer, self._branch_causes = self._branch_causes, causes
        try:
            return way()
        finally:
            self._branch_causes = outer

    def _list(self, node: Node, second: Callable[[], Outcome]) -> Outcome:
        first, is_and = node.named_children[0], any(child.type == "&&" for child in node.children)
        since = len(self.state.unknowns.reads)
        outcome = self._run(first)
        doubt = Doubt(text_of(first), self._causes(since))
        if outcome is None and not is_and:  # `step || give up`: the step is taken to work
            return self._either(doubt, lambda: True, second)
        if outcome is None:
            is_test = first.type in {"test_command", "negated_command"} or re.match(
                r"command|which|type|grep|test|\[|\(\(", doubt.text
            )
            return self._either(doubt, second, lambda: False) if is_test else second() and None
        return self._branch(doubt.causes, second) if outcome == is_and else outcome

    def _either(
        self, doubt: Doubt, one: Callable[[], Outcome], other: Callable[[], Outcome]
    ) -> None:
        """Takes both ways. One that exits is not the way to the training."""
        doubt = doubt._replace(text=" ".join(doubt.text.split())[:80])
        before, ends, leaves = self.state, list[State](), list[Leave]()
        self.trace.doubts.append(doubt)
        for way in (one, other):
            self.state = before.copy()
            try:
                way()
                ends.append(self.state)
            except Leave as leave:
                if leave.kind != "exit":
                    leaves.append(leave)
                    self._departures.append(_Departure(leave.kind, self.state, doubt))
        self.trace.doubts.pop()
        if not ends and leaves:
            self.state = self._departures.pop().state
            raise Leave(leaves[-1].kind, leaves[-1].levels)
        self.state = ends[0] if ends else before
        if len(ends) == 2:
            self.state.join(ends[1], *doubt)

    @contextmanager
    def _rejoining(self, kind: str) -> Generator[None]:
        """Afterwards, merges the ways that may have left this block by such a statement."""
        count = len(self._departures)
        try:
            yield
        finally:
            inner, self._departures[count:] = self._departures[count:], []
            for departure in inner:
                if departure.kind == kind:
                    self.state.join(departure.state, *departure.doubt)
                else:
                    self._departures.append(departure)

    def _if(self, children: Sequence[Node], later: Sequence[Node]) -> Outcome:
        then = next(
            (at for at, child in enumerate(children) if child.type == "then"), len(children)
        )
        clauses = [child for child in children if child.type in _CLAUSES] or later
        body = [child for child in children[then:] if child.type not in _CLAUSES]

        def otherwise() -> Outcome:
            if clauses and clauses[0].type == "elif_clause":
                return self._if(clauses[0].children, clauses[1:])
            return self._all(clauses)

        since = len(self.state.unknowns.reads)
        outcome = self._all(children[:then])
        if outcome is None:
            why = " ".join(text_of(child) for child in children[:then] if child.is_named)
            return self._either(Doubt(why, self._causes(since)), lambda: self._all(body), otherwise)
        return self._branch(self._causes(since), partial(self._all, body) if outcome else otherwise)

    def _case(self, node: Node) -> Outcome:
        subject, since = text_of(node.named_children[0]), len(self.state.unknowns.reads)
        with self.state.unknowns.in_condition():
            text = expand_text(subject, self.state)
        doubt = Doubt(subject, self._causes(since))

        def fits(pattern: str) -> bool:
            subject = known(text)
            return matcher(expand_pattern(pattern, self.state), self.state.effort)(subject)

        def from_item(items: list[Node]) -> Outcome:
            for at, item in enumerate(items):
                self.state.effort.spend(STATEMENT + item.child_count)
                patterns = _case_parts(item)[0]
                try:
                    if "*" in patterns or any(map(fits, patterns)):
                        return self._branch(doubt.causes, partial(take, items[at:]))
                except Undecidable:
                    later = partial(from_item, items[at + 1 :])
                    return self._either(doubt, partial(take, items[at:]), later)
            return True

        def take(items: list[Node]) -> Outcome:
            outcome, ending = self._all(_case_parts(items[0])[1]), items[0].children[-1].type
            if ending == ";&" and items[1:]:
                return take(items[1:])
            return from_item(items[1:]) if ending == ";;&" else outcome

        return from_item([child for child in node.named_children if child.type == "case_item"])

    def _loop(self, node: Node) -> Outcome:
        *head, body = node.named_children
        header = text_between(node, node.start_byte, body.start_byte).strip().removesuffix(";")
        self.state.effort.spend(len(header) * SCANNED_CHARACTER)
        since = len(self.state.unknowns.reads)
        if node.type == "for_statement":
            goes_on = self._over_values(text_of(head[0]), header)
        elif node.type == "c_style_for_statement":
            goes_on = self._counting(header)
        else:
            goes_on = partial(self._while, head, header.startswith("until"))
        before: State | None = None
        with self._rejoining("break"):
            for done in range(MOST_ROUNDS + 1):
                # A loop that waits for something does the same in each round.
                is_waiting = before is not None and self.state.is_same(before)
                before = self.state.copy() if node.type == "while_statement" else None
                outcome = goes_on(done)
                if outcome is None or (outcome and (is_waiting or done == MOST_ROUNDS)):
                    doubt = Doubt(header, self._causes(since))
                    self._either(doubt, partial(self._round, body), lambda: True)
                    self._mark_stored(header, since)
                    return None
                if not outcome or not self._round(body):
                    break
        return True

    def _round(self, body: Node) -> bool:
        """Returns whether the loop goes on."""
        try:
            with self._rejoining("continue"):
                self._run(body)
        except Leave as leave:
            if leave.kind not in {"break", "continue"}:
                raise
            if leave.levels > 1:
                raise Leave(leave.kind, leave.levels - 1) from None
            return leave.kind == "continue"
        return True

    def _mark_stored(self, header: str, since: int) -> None:
        """Marks the variables of a loop's header, where it is not known how the loop ends."""
        found = re.match(r"for\s+(\w+)", header)
        counters = stored_names(header) if header.startswith("for") else []
        for name in [found[1]] if found else counters:
            self.state.set(name, self.state.unknowns.mark(f"{name} from {header}", since))

    def _over_values(self, name: str, header: str) -> Callable[[int], Outcome]:
        words, since = words_of(header), len(self.state.unknowns.reads)
        written = words[3:] if words[2:] else ['"$@"']
        values = [value for word in written for value in expand_word(word, self.state)]

        def goes_on(done: int) -> Outcome:
            if words[0] == "select":
                for variable in (name, "REPLY"):
                    self.assigner.store_unknown(variable, header, self.state, since)
                return None
            if done == len(values):
                return False
            self.assigner.store(name, values[done], self.state)
            return None if self.state.unknowns.is_spread([values[done]]) else True

        return goes_on

    def _counting(self, header: str) -> Callable[[int], Outcome]:
        start, test, step = (re.sub(r"^for\s*\(\(|\)\)$", "", header) + ";;").split(";")[:3]

        def goes_on(done: int) -> Outcome:
            try:
                calculate(step if done else start, self.state)
                return bool(calculate(test.strip() or "1", self.state))
            except Undecidable:
                self._mark_stored(header, len(self.state.unknowns.reads))
                return None

        return goes_on

    def _while(self, head: list[Node], is_until: bool, _done: int) -> Outcome:
        outcome = self._all(head)
        return None if outcome is None else outcome != is_until


def _case_parts(item: Node) -> tuple[list[str], list[Node]]:
    """Returns an item's patterns, and its body."""
    close = next((at for at, child in enumerate(item.children) if child.type == ")"), 0)
    patterns = [text_of(child) for child in item.children[:close] if child.is_named]
    return patterns, item.children[close:]
