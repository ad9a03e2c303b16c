"""Follows a script's commands as bash would, and notes the programs instead of running them."""

import os
import re
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from ...triage.core.errors import UserError
from ..settings import UNKNOWN_START
from . import activation
from .assignments import ASSIGNMENT, DECLARING, restore, saved
from .conditionals import decided
from .control_flow import ControlFlow, Leave, Outcome
from .effort import (
    COPIED_CHARACTER,
    COPIED_ITEM,
    NOTED_COMMAND,
    SCANNED_CHARACTER,
    STATEMENT,
    SYSTEM_CALL,
)
from .expansion import expand_text, expand_word
from .grammar import NO_PLACE, Word, parse_script, text_between, words_and_input
from .own_variables import OWN_TO_EACH_SHELL, add_own_variables, set_source
from .script_files import (
    SHELLS,
    cleaned,
    is_plain_file,
    is_shell_script,
    read_script,
    shell_operands,
)
from .shell_builtins import BUILTINS, Use
from .shell_state import State
from .trace import Call, Stop, Trace
from .unknowns import Undecidable

DEEPEST_SCRIPT = 8

_SILENT = {":", "true", "echo"}
_WRAPPERS = {"exec", "nohup", "time", "command", "builtin", "env"}
_UNFOLLOWED_OPTIONS = re.compile(
    r"shopt -s (?=.*(?:glob|nocase|lastpipe|aliases)).*|set -(?=[a-z]*f)[a-z]*|set -o noglob"
)


class _Origin(NamedTuple):
    """Says whose text is being followed. No patch may touch any but the script's own."""

    is_own: bool = True
    file: str | None = None


class ScriptInterpreter(ControlFlow):
    def __init__(self, state: State, given: Mapping[str, str], trace: Trace) -> None:
        super().__init__(state, given, trace)
        self._given, self._origin = given, _Origin()
        self._functions: dict[str, tuple[Node, _Origin]] = {}
        self._inherited = frozenset(os.environ.items())
        add_own_variables(state, given)

    def _define(self, name: str, body: Node) -> None:
        self._functions[name] = body, self._origin

    def _simple(self, node: Node, end: int, outer: Node | None = None) -> Outcome:
        source, state = text_between(outer or node, node.start_byte, end), self.state
        since, start = len(state.unknowns.reads), node.start_byte
        state.effort.spend(STATEMENT + len(source) * SCANNED_CHARACTER / 4)
        written, here_string = words_and_input(source, start if self._origin.is_own else NO_PLACE)
        for name in re.findall(r"(?:^|\s)\{(\w+)\}[<>](?!&-)", source):
            self.assigner.store_unknown(name, source, state, since)
        assignments: list[Word] = []
        while written and ASSIGNMENT.fullmatch(written[0].source):
            assignments.append(written.pop(0))
        if written and written[0].source in DECLARING:
            if not self.assigner.declare(written, state):
                words = tuple(word._replace(values=(UNKNOWN_START,)) for word in written)
                self._skip_change(self._call(node, words))
            self._note_complaints(node)
            return True
        if written and written[0].source == "test":
            return decided(f"[ {' '.join(word.source for word in written[1:])} ]", state)
        words = tuple(Word(w.source, w.start, tuple(expand_word(w.source, state))) for w in written)
        text = here_string and expand_text(here_string, state)
        is_prefix = any(word.values for word in words)
        names = (re.split(r"[\[+=]", word.source)[0] for word in assignments if is_prefix)
        hidden = {name: saved(name, state) for name in names}
        for word in assignments:
            self.assigner.assign(word, state)
        state.exported.update(hidden)
        self._note_complaints(node)
        if not is_prefix:
            return True
        if words[0].source in _SILENT and words[0].source not in self._functions:
            restore(hidden, state)
            return True
        call = _unwrapped(self._call(node, words))
        self.trace.sites.append(start)
        try:
            use = Use(list(call.command[1:]), text, source, since, state, self.assigner)
            return self._command(call, use)
        finally:
            self.trace.sites.pop()
            restore(hidden, self.state)

    def _place(self, node: Node) -> str:
        line = node.start_point.row + 1
        if self._origin.file:
            return f"{line} of {self._origin.file}"
        return str(line if self._origin.is_own else self.trace.line)

    def _call(self, node: Node, words: tuple[Word, ...]) -> Call:
        state, trace = self.state, self.trace
        state.effort.spend(len(state.folder) * COPIED_CHARACTER + len(trace.sites) * COPIED_ITEM)
        if self._origin.is_own:
            trace.line, trace.own_words = node.start_point.row + 1, words
        env = state.environment()
        for name in OWN_TO_EACH_SHELL:
            env.pop(name, None)
        return Call(
            words,
            env,
            state.folder,
            trace.line,
            trace.own_words,
            self._place(node),
            (*trace.sites, node.start_byte),
            trace.steps,
            tuple(trace.doubts),
            state.environments[-1] if state.environments else None,
            is_in_background=trace.is_in_background,
        )

    def _note_complaints(self, node: Node) -> None:
        """Notes where `${NAME:?}` ends the script."""
        for text in self.state.complaints:
            causes = frozenset(self.state.unknowns.causes_of([text]))
            if not self.trace.doubts:
                stop = Stop(self.trace.steps, self._place(node), f"{text} is not set", causes)
                self.trace.stops.append(stop)
        self.state.complaints.clear()

    def _skip_change(self, call: Call) -> None:
        self.trace.calls.append(replace(call, changes_environment=True))

    def _command(self, call: Call, use: Use) -> Outcome:
        name, *rest = call.command
        if _UNFOLLOWED_OPTIONS.fullmatch(text := " ".join(call.command)):
            self.trace.shell_options.append(text)
        if name in self._functions:
            return self._function(call)
        if name in {"exit", "return", "break", "continue"}:
            raise self._leave(call)
        if name in BUILTINS:
            try:
                return BUILTINS[name](use)
            except Undecidable:
                return self._skip_change(call)
        if name in {*_SILENT, "false", "shopt"}:
            return name != "false"
        changed = [value for _, value in call.env.items() - self._inherited]
        length = sum(map(len, [text, call.folder, *changed]))
        self.state.effort.spend(NOTED_COMMAND + len(changed) + length * SCANNED_CHARACTER / 10)
        if activation.is_activation(call.command):
            return self._activate(call)
        if activation.is_deactivation(call.command) and self.state.environments:
            activation.deactivate(self.state)
            return True
        if activation.is_hook(call.command):
            activation.note_hook(call.command, self.state)
            return self._skip_change(call)
        if name == "eval" and UNKNOWN_START not in text:
            with self._reading(_Origin(is_own=False)):
                return self._run(parse_script(" ".join(rest), self.state.effort))
        if name in {"source", "."} and rest:
            return self._source(call)
        if name in {"eval", "module"} or name in DECLARING:
            return self._skip_change(call)
        if self.state.time is not None:
            call = activation.without_conda_run(call, self.state)
        return self._start(call)

    def _leave(self, call: Call) -> Leave:
        kind, *rest = call.command
        number = int(rest[0]) if rest and re.fullmatch(r"[0-9]{1,3}", rest[0]) else None
        if kind == "exit" and not call.doubts and rest and number != 0:
            causes = self._branch_causes.intersection(self.state.unknowns.unset)
            self.trace.stops.append(Stop(call.order, call.place, "it exits", causes))
        return Leave(kind, number or 1, None if number is None else number == 0)

    @contextmanager
    def _reading(self, origin: _Origin, call: Call | None = None, skip: int = 0) -> Generator[None]:
        """Follows another text. With a call, its words after `skip` are the arguments meanwhile."""
        outer = self._origin, self.state.arguments, self.state.argument_offset
        self._origin = origin
        if call:
            arguments = list(call.command[skip:])
            self.state.argument_offset = self._offset(call, arguments)
            self.state.arguments = arguments
        try:
            yield
        finally:
            self._origin = outer[0]
            if call:
                self.state.arguments, self.state.argument_offset = outer[1:]

    def _offset(self, call: Call, arguments: list[str]) -> int | None:
        """A callee that gets `"$@"` last finds the user's further arguments after its own."""
        offset = self.state.argument_offset
        if offset is None or not re.fullmatch(r'"?\$\{?[@*]\}?"?', call.words[-1].source):
            return None
        return offset + len(self.state.arguments) - len(arguments)

    def _returning(self, body: Node) -> Outcome:
        try:
            with self._rejoining("return"):
                count, outcome = len(self._departures), self._run(body)
                return None if self._departures[count:] else outcome
        except Leave as leave:
            if leave.kind != "return":
                raise
            return leave.outcome

    def _function(self, call: Call) -> Outcome:
        body, origin = self._functions[call.command[0]]
        self.state.effort.spend(3 * STATEMENT)
        self.assigner.enter_function()
        try:
            with self._reading(origin, call, 1):
                return self._returning(body)
        finally:
            self.assigner.leave_function(self.state)

    def _activate(self, call: Call) -> Outcome:
        folder = activation.activated_folder(call.command, self.state)
        self.state.effort.spend(50 * SYSTEM_CALL)
        # For a script that has run by itself, nobody can say what its activation found then.
        if not folder or call.doubts or self.state.time is None:
            while self.state.environments:
                activation.deactivate(self.state)
            return self._skip_change(call)
        activation.activate(folder, self.state)
        return True

    def _source(self, call: Call) -> Outcome:
        name, state = call.command[1], self.state
        if not (root := self._parsed(call, name)):
            return self._skip_change(call)
        identity = self._identity(call, name)
        if refusal := self._refusal(identity, name):
            return self._skip_change(replace(call, refusal=refusal))
        before, own_path = state.copy(), state.get("BASH_SOURCE") or state.name
        set_source(state, name)
        self.trace.open_scripts.append(identity)
        try:
            with self._reading(_Origin(False, name), call if call.command[2:] else None, 2):
                outcome = self._returning(root)
        finally:
            self.trace.open_scripts.pop()
            set_source(self.state, own_path)
        if self._drop_unknown_exports(before):
            self._skip_change(call)
        return outcome

    def _drop_unknown_exports(self, before: State) -> bool:
        """Returns whether there were any. A set-up snippet can supply those, but not a mark."""
        state, old = self.state, before.environment()
        names = [
            name
            for name, text in state.environment().items()
            if text != old.get(name) and UNKNOWN_START in state.unknowns.without_unset(text)
        ]
        for name in names:
            if name in old:
                state.set(name, old[name])
            else:
                state.exported.discard(name)
        return bool(names)

    def _start(self, call: Call) -> Outcome:
        """Follows the call if it starts a shell script, and otherwise notes it."""
        letters, operands, root = "", call.command, None
        if Path(operands[0]).name in SHELLS:
            letters, operands = shell_operands(operands[1:])
            if "c" in letters and operands and UNKNOWN_START not in operands[0]:
                root = parse_script(operands[0], self.state.effort)
                operands = operands[1:] or ("bash",)
            elif operands and not set(letters) & set("cns"):
                root = self._parsed(call, operands[0])
        elif "/" in operands[0] and is_shell_script(Path(call.folder, operands[0])):
            root = self._parsed(call, operands[0])
        if not root:
            self.trace.calls.append(call)
        elif refusal := self._refusal(identity := self._identity(call, operands[0]), operands[0]):
            self.trace.calls.append(replace(call, refusal=refusal))
        else:
            self.trace.followed.append(call)
            self.trace.open_scripts.append(identity)
            self._new_shell(call, operands, letters).script(root)
            self.trace.open_scripts.pop()
        return None

    def _new_shell(
        self, call: Call, operands: tuple[str, ...], letters: str
    ) -> "ScriptInterpreter":
        name, *arguments = operands
        self.state.effort.spend(NOTED_COMMAND + 4 * len(call.env))
        state = State(
            name,
            call.folder,
            {key: {"0": text} for key, text in call.env.items()},
            set(call.env),
            arguments,
            self._offset(call, arguments),
            environments=(call.environment,) if call.environment else (),
            time=self.state.time,
            unknowns=self.state.unknowns,
        )
        shell = ScriptInterpreter(state, self._given, self.trace)
        shell._origin = _Origin(False, None if "c" in letters else name)
        shell.assigner.exports_all = "a" in letters
        return shell

    def _parsed(self, call: Call, name: str) -> Node | None:
        """Returns another script's tree, or None if it cannot be read."""
        path, texts = Path(call.folder, name), self.trace.texts
        if path not in texts:
            try:
                if not is_plain_file(path):
                    return None
                text = cleaned(read_script(path))
            except UserError:
                return None
            texts[path] = text, parse_script(text, self.state.effort)
        return texts[path][1]

    @staticmethod
    def _identity(call: Call, name: str) -> object:
        """A script may start itself, but with the same arguments and variables it never ends."""
        return os.path.realpath(Path(call.folder, name)), call.command, call.folder, call.env

    def _refusal(self, identity: object, name: str) -> str | None:
        if identity in self.trace.open_scripts:
            return f"The script {name} starts itself again and again."
        if len(self.trace.open_scripts) >= DEEPEST_SCRIPT:
            return f"The script {name} is more than {DEEPEST_SCRIPT} scripts deep."
        return None


def _unwrapped(call: Call) -> Call:
    words, env = list(call.words), dict(call.env)

    def has_more() -> bool:
        return any(word.values for word in words[1:])

    while has_more() and words[0].source in _WRAPPERS and not words[1].source.startswith("-"):
        is_env = words.pop(0).source == "env"
        while is_env and has_more() and re.match(r"\w+=", "".join(words[0].values)):
            name, _, env[name] = "".join(words.pop(0).values).partition("=")
    return replace(call, words=tuple(words), env=env)
