"""Follows a script as bash would, and notes the commands instead of running them."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from ...triage.core.errors import UserError
from ..settings import UNKNOWN_START
from .assignments import ASSIGNMENT, DECLARING, Assigner
from .conditionals import holds
from .expansion import calculate, expand_pattern, expand_text, expand_word
from .globs import matches
from .grammar import Word, encoded, parse, text_between, text_of, words_of, written_words
from .shell_state import State, Undecidable, known, marked

Outcome = bool | None  # whether a statement succeeds; None where that cannot be known

_SILENT = {":", "true", "echo", "printf", "shopt", "wait"}
_MOST_STEPS = 20_000
_MOST_ROUNDS = 200


@dataclass(frozen=True)
class Call:
    line: int
    words: tuple[Word, ...]
    env: dict[str, str]
    folder: str
    doubt: str | None  # the condition that it depends on, if that could not be decided

    @property
    def command(self) -> tuple[str, ...]:
        return tuple(value for word in self.words for value in word.values)


class _Leave(Exception):
    """Carries out `exit`, `return`, `break` or `continue`."""


class ScriptInterpreter:
    def __init__(self, state: State, given: Mapping[str, str]) -> None:
        self.state, self.assigner = state, Assigner(given)
        self.calls: list[Call] = []
        self.exits: list[tuple[int, str]] = []
        self._functions: dict[str, Node] = {}
        self._doubts: list[str] = []
        self._steps = 0

    def script(self, root: Node) -> None:
        """It goes on after an `exit`, since the form is worth having even then."""
        for node in root.named_children:
            with suppress(_Leave):
                self._run(node)

    def _all(self, nodes: Sequence[Node]) -> Outcome:
        outcome: Outcome = True
        for node in nodes:
            if node.is_named and node.type != "comment":
                outcome = self._run(node)
        return outcome

    def _run(self, node: Node) -> Outcome:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise UserError("The script loops too long to be followed.")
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
                return self._test(text_of(node))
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
                self._functions[text_of(parts[0])] = parts[1]
                return True
            case "subshell" | "pipeline":
                for group in [parts] if node.type == "subshell" else ([part] for part in parts):
                    outer, self.state = self.state, self.state.copy()
                    with suppress(_Leave):
                        self._all(group)
                    self.state = outer
                return None
            case _:
                return self._all(parts)

    def _redirected(self, node: Node) -> Outcome:
        """The grammar counts the words after a redirection as part of it; bash does not."""
        body, *redirections = node.named_children
        files = [item for item in redirections if item.type == "file_redirect"]

        def with_the_rest(last: Node) -> Outcome:
            if last.type == "list":
                return self._list(last, lambda: with_the_rest(last.named_children[-1]))
            return (
                self._simple(last, files[-1].end_byte, node)
                if files and last.type == "command"
                else self._run(last)
            )

        return with_the_rest(body)

    def _list(self, node: Node, second: Callable[[], Outcome]) -> Outcome:
        first, is_and = node.named_children[0], any(child.type == "&&" for child in node.children)
        outcome = self._run(first)
        if outcome is None and not is_and:  # `step || give up`: the step is taken to work
            return self._either(text_of(first), lambda: True, second)
        if outcome is None:
            is_test = first.type in {"test_command", "negated_command"} or re.match(
                r"command|which|type|grep", text_of(first)
            )
            return (
                self._either(text_of(first), second, lambda: False)
                if is_test
                else second() and None
            )
        return second() if outcome == is_and else outcome

    def _either(self, why: str, one: Callable[[], Outcome], other: Callable[[], Outcome]) -> None:
        """Takes both ways. One that exits is not the way to the training."""
        why, before, ends = " ".join(why.split())[:80], self.state, list[State]()
        self._doubts.append(why)
        for way in (one, other):
            self.state = before.copy()
            with suppress(_Leave):
                way()
                ends.append(self.state)
        self._doubts.pop()
        self.state = ends[0] if ends else before
        if len(ends) == 2:
            self.state.join(ends[1], why)

    def _if(self, children: Sequence[Node], later: Sequence[Node]) -> Outcome:
        then = next(
            (at for at, child in enumerate(children) if child.type == "then"), len(children)
        )
        clauses = [
            child for child in children if child.type in {"elif_clause", "else_clause"}
        ] or later
        body = [child for child in children[then:] if child not in clauses]

        def otherwise() -> Outcome:
            if clauses and clauses[0].type == "elif_clause":
                return self._if(clauses[0].children, clauses[1:])
            return self._all(clauses)

        outcome = self._all(children[:then])
        if outcome is None:
            why = " ".join(text_of(child) for child in children[:then] if child.is_named)
            return self._either(why, lambda: self._all(body), otherwise)
        return self._all(body) if outcome else otherwise()

    def _case(self, node: Node) -> Outcome:
        subject = text_of(node.named_children[0])
        text = expand_text(subject, self.state)

        def from_item(items: list[Node]) -> Outcome:
            for at, item in enumerate(items):
                close = next((n for n, child in enumerate(item.children) if child.type == ")"), 0)
                patterns = [text_of(child) for child in item.children[:close] if child.is_named]
                body = item.children[close:]
                try:
                    if "*" in patterns or any(
                        matches(known(text), expand_pattern(p, self.state)) for p in patterns
                    ):
                        return self._all(body)
                except Undecidable:
                    return self._either(
                        subject,
                        lambda body=body: self._all(body),
                        lambda at=at: from_item(items[at + 1 :]),
                    )
            return True

        return from_item([child for child in node.named_children if child.type == "case_item"])

    def _loop(self, node: Node) -> Outcome:
        *head, body = node.named_children
        header = text_between(node, node.start_byte, body.start_byte).strip().removesuffix(";")
        start, test, step = (re.sub(r"^for\s*\(\(|\)\)$", "", header) + ";;").split(";")[:3]
        values: list[str] = []
        if node.type == "for_statement":
            words = words_of(header)
            values = (
                [value for word in words[3:] for value in expand_word(word, self.state)]
                if words[2:]
                else list(self.state.arguments)
            )
        elif node.type == "c_style_for_statement":
            self._test(f"(({start}))")

        def goes_on(done: int) -> Outcome:
            if node.type == "for_statement":
                if done < len(values):
                    self.state.set(text_of(head[0]), values[done])
                return done < len(values)
            if node.type == "c_style_for_statement":
                return self._test(f"(({step or 0}, {test or 1}))" if done else f"(({test or 1}))")
            return (
                None
                if (outcome := self._all(head)) is None
                else outcome != header.startswith("until")
            )

        for done in range(_MOST_ROUNDS):
            if (outcome := goes_on(done)) is None:
                return self._either(header, lambda: self._run(body), lambda: True)
            try:
                if not outcome:
                    break
                self._run(body)
            except _Leave as leave:
                if leave.args[0] == "break":
                    break
                if leave.args[0] != "continue":
                    raise
        return True

    def _test(self, source: str) -> Outcome:
        try:
            if source.startswith("(("):
                return bool(calculate(source[2:-2], self.state))
            if source.startswith("[["):
                return holds(
                    words_of(source[2:-2], with_operators=True), self.state, is_double=True
                )
            words = [
                value for word in words_of(source[1:-1]) for value in expand_word(word, self.state)
            ]
            return holds(words, self.state, is_double=False)
        except Undecidable:
            return None

    def _simple(self, node: Node, end: int, outer: Node | None = None) -> Outcome:
        source = text_between(outer or node, node.start_byte, end)
        line, written = node.start_point.row + 1, written_words(source, node.start_byte)
        assignments: list[Word] = []
        while written and ASSIGNMENT.fullmatch(written[0].source):
            assignments.append(written.pop(0))
        if written and written[0].source in DECLARING:
            self.assigner.declare(written, self.state)
            return True
        words = tuple(
            Word(word.source, word.start, tuple(expand_word(word.source, self.state)))
            for word in written
        )
        command = [value for word in words for value in word.values]
        outside = self.state
        self.state = outside.copy() if command and assignments else outside
        for word in assignments:
            name = self.assigner.assign(word, self.state)
            self.state.exported |= {name} if command else set()
        env = {
            name: text for name in self.state.exported if (text := self.state.get(name)) is not None
        }
        self.state = outside
        self.exits += [(line, why) for why in outside.complaints]
        outside.complaints.clear()
        call = Call(line, words, env, outside.folder, self._doubts[-1] if self._doubts else None)
        return self._command(command, call) if command else True

    def _command(self, command: list[str], call: Call) -> Outcome:
        state, (name, *rest) = self.state, command
        if name in self._functions:
            return self._function(self._functions[name], rest)
        if name in {"exit", "return", "break", "continue"}:
            if name == "exit" and not self._doubts and rest[:1] not in ([], ["0"]):
                self.exits.append((call.line, "it exits"))
            raise _Leave(name)
        if name == "test":
            try:
                return holds(rest, state, is_double=False)
            except Undecidable:
                return None
        if name in {"cd", "pushd"}:
            target = next(
                (word for word in rest if word not in {"--", "-P"}), state.get("HOME") or "/"
            )
            target = state.get("OLDPWD") or "." if target == "-" else target
            state.set("OLDPWD", state.folder)
            state.folder = os.path.normpath(os.path.join(state.folder, target))  # noqa: PTH118 (keeps a mark)
            state.set("PWD", state.folder)
        elif name == "popd":
            state.folder = state.get("OLDPWD") or state.folder
        elif name == "shift":
            del state.arguments[: int(rest[0]) if rest and rest[0].isdecimal() else 1]
        elif name == "set":
            state.arguments = rest[rest.index("--") + 1 :] if "--" in rest else state.arguments
            switch = next((word for word in rest if re.fullmatch(r"[-+][a-z]*a[a-z]*", word)), None)
            if switch:
                self.assigner.exports_all = switch[0] == "-"
        elif name == "unset":
            for variable in rest:
                state.variables.pop(variable, None)
        elif name == "let":
            return self._test(f"(({','.join(rest)}))")
        elif name == "eval":
            return self._evaluated(" ".join(rest), call)
        elif name not in {*_SILENT, "false"}:
            for variable in rest if name in {"read", "mapfile", "readarray"} else ():
                if variable.isidentifier():
                    state.set(variable, marked(f"{name} {variable}"))
            self.calls.append(call)
            return None
        return name != "false"

    def _function(self, body: Node, arguments: list[str]) -> Outcome:
        outer, self.state.arguments = self.state.arguments, arguments
        self.assigner.enter_function()
        try:
            return self._run(body)
        except _Leave as leave:
            if leave.args[0] != "return":
                raise
            return None
        finally:
            self.state.arguments = outer
            self.assigner.leave_function(self.state)

    def _evaluated(self, source: str, call: Call) -> Outcome:
        if UNKNOWN_START in source:
            self.calls.append(call)
            return None
        # Its words have no place in the script's text, so no patch may touch them.
        first, written = len(self.calls), len(self.assigner.written)
        outcome = self._run(parse(encoded(source)))
        del self.assigner.written[written:]
        for at, inner in enumerate(self.calls[first:], first):
            words = tuple(Word(word.source, -1, word.values) for word in inner.words)
            self.calls[at] = Call(call.line, words, inner.env, inner.folder, inner.doubt)
        return outcome
