"""Gathers what the rules know of one crash: its message, its source and the run's options."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from ....triage.core.findings import Finding, Fix, Safety
from ....triage.core.roles import Role
from ....triage.parsing.frames import Frame, library_of, users_frame
from ....triage.parsing.log import Log
from ...frameworks import framework_of
from ...options.by_name import OptionsByName
from ...options.config import Config
from ...options.program_source import read_module, with_local_imports
from ...options.values import shown

_LONGEST_MESSAGE = 2000
# Another value for one of these makes another experiment, or loses one.
_IDENTITY = (Role.MODEL, Role.TRAIN_FILES, Role.OUTPUT_FOLDER, Role.RESUME, Role.SCRIPT)


class Place(NamedTuple):
    """Holds the syntax of one frame's file, and the nodes around its line, outermost first."""

    tree: ast.Module
    nodes: list[ast.stmt]


class Crash:
    """Reads source files as text only."""

    def __init__(self, cause: Finding, log: Log, config: Config) -> None:
        self.config, self.options = config, OptionsByName(config)
        line = cause.evidence and cause.evidence.line
        self.raised = next(
            (item for item in log.exceptions if line in {row.number for row in item.lines}), None
        )
        text = self.raised.text if self.raised else cause.evidence and cause.evidence.text
        self.message = (text or "")[:_LONGEST_MESSAGE]
        self.exception = self.raised.type.rpartition(".")[2] if self.raised else ""
        self._frames = self.raised.all_frames if self.raised else []
        self.is_in_own_code = bool(self._frames) and not library_of(self._frames[-1])

    @cached_property
    def own_place(self) -> Place | None:
        """Returns the innermost frame of the user's own code."""
        frame = users_frame(self._frames)
        return frame and self._place(frame)

    @cached_property
    def own_nodes(self) -> list[ast.AST]:
        """Returns all the syntax of the user's files in the traceback, and of those they import."""
        paths = {self.config.path(frame.path) for frame in self._frames if not library_of(frame)}
        folder = self.config.settings.folder
        modules = (item for path in paths for item in with_local_imports(read_module(path), folder))
        trees = {module.path: module.tree for module in modules}
        return [node for tree in trees.values() for node in ast.walk(tree)]

    @cached_property
    def raising_place(self) -> Place | None:
        return self._place(self._frames[-1]) if self._frames else None

    def _place(self, frame: Frame) -> Place | None:
        tree = read_module(self.config.path(frame.path)).tree
        nodes = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.stmt)
            and node.lineno <= frame.line <= (node.end_lineno or node.lineno)
        ]
        return Place(tree, nodes) if nodes else None

    def says(self, word: str) -> bool:
        """Returns whether the message has this word, where a dash counts as an underscore."""
        pattern = re.escape(word.replace("-", "_")).replace("_", "[-_]")
        return bool(re.search(rf"(?<!\w)(?<!\w-){pattern}(?![\w-]|\.\d)", self.message))

    def option_read_by(self, node: ast.AST) -> str | None:
        """Returns the option that an expression such as `cfg.optim["lr"]` stands for."""
        parts = _path_of(node)
        names = (".".join(parts[at:]) for at in range(len(parts)))
        return next((option.name for name in names if (option := self.options.option(name))), None)

    def options_read_by(self, nodes: Iterable[ast.AST]) -> list[str]:
        found = (self.option_read_by(part) for node in nodes for part in ast.walk(node))
        return list(dict.fromkeys(filter(None, found)))

    def is_head(self, name: str) -> bool:
        return framework_of(self.config.settings).is_head(name)

    def may_change(self, name: str) -> bool:
        """Returns whether a guess may give this option another value."""
        return not self.is_head(name) and name not in map(self.config.name, _IDENTITY)

    def usual_value(self, name: str) -> Any:
        """Returns the value that the option would have without its highest layer, or None."""
        config = self.config
        if config.is_given(name) and name in config.file_values:
            return config.file_values[name]
        return config.schema.defaults.get(name)

    def setting(
        self, name: str, value: Any, detail: str, safety: Safety = "changes-training"
    ) -> Fix:
        """Returns a fix that gives the option a value, or removes it if that is None."""
        text = None if value is None else self.options.spelled(name, value)
        title = f"Remove {name}" if text is None else f"Set {name} to {shown(value)}"
        return Fix(title, detail, safety, {name: text})


def _path_of(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name):
            return [name]
        case (
            ast.Attribute(value=owner, attr=key)
            | ast.Subscript(value=owner, slice=ast.Constant(value=str(key)))
            | ast.Call(
                func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(value=str(key)), *_]
            )
        ):
            return [*_path_of(owner), key]
        case _:
            return []


def header_of(statement: ast.stmt) -> list[ast.AST]:
    """Returns a statement's own expressions, without the statements inside it."""
    return [part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)]
