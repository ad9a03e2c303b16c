"""Gathers what the rules know of one crash: its message, its source and the run's options."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ....triage.core.findings import Finding, Fix, Safety
from ....triage.core.roles import Role
from ....triage.parsing.frames import library_of
from ....triage.parsing.log import Log
from ...frameworks import framework_of
from ...options.by_name import OptionsByName
from ...options.config import Config
from ...options.program_source import with_local_imports
from ...options.values import shown
from ..source.failure import Failure, SourceContext
from ..source.stack import Place, raised_by
from ..source.syntax import keys_of, member

_LONGEST_MESSAGE = 2000
_MOST_OWN_FRAMES = 30
# Another value for one of these makes another experiment, or loses one.
_IDENTITY = (Role.MODEL, Role.TRAIN_FILES, Role.OUTPUT_FOLDER, Role.RESUME, Role.SCRIPT)
_LOOSENS = re.compile(r"(?i)trust|weights_only|unsafe|insecure|allow|verify")


def safety_of(name: str) -> Safety:
    """Returns the safety of a guessed change to this option or variable."""
    return "needs-trust" if _LOOSENS.search(name) else "changes-training"


class Crash:
    """Reads source files as text only."""

    def __init__(
        self, cause: Finding, logs: Sequence[Log], config: Config, context: SourceContext
    ) -> None:
        self.config, self.options, self._files = config, OptionsByName(config), context.files
        raised = raised_by(cause, logs)
        self.failure = raised and Failure(raised, context, cause.crash_values)
        text = raised.text if raised else cause.evidence and cause.evidence.text
        self.message = (text or "")[:_LONGEST_MESSAGE]
        self.exception = self.failure.stack.exception if self.failure else ""
        frames = raised.all_frames if raised else []
        self._innermost = len(frames) - 1
        own = [depth for depth, frame in enumerate(frames) if not library_of(frame)]
        self._own_depths = own[-_MOST_OWN_FRAMES:]
        self.is_in_own_code = self._innermost in self._own_depths

    @property
    def own_place(self) -> Place | None:
        """Returns the innermost frame of the user's own code."""
        return self._place(self._own_depths[-1]) if self._own_depths else None

    @property
    def raising_place(self) -> Place | None:
        return self._place(self._innermost)

    @cached_property
    def own_nodes(self) -> list[ast.AST]:
        """Returns all the syntax of the user's files in the traceback, and of those they import."""
        own = {place.point.module for place in map(self._place, self._own_depths) if place}
        folder = self.config.settings.folder
        modules = {item for module in own for item in with_local_imports(module, folder)}
        trees = [module.tree for module in modules if self._files.read(module.path)]
        return [node for tree in trees for node in ast.walk(tree)]

    def _place(self, depth: int) -> Place | None:
        return self.failure and self.failure.stack.place(depth)

    def says(self, word: str) -> bool:
        """Returns whether the message has this word, where a dash counts as an underscore."""
        pattern = re.escape(word.replace("-", "_")).replace("_", "[-_]")
        return bool(re.search(rf"(?<!\w)(?<!\w-){pattern}(?![\w-]|\.\d)", self.message))

    def option_read_by(self, node: ast.AST) -> str | None:
        """Returns the option that an expression such as `cfg.optim["lr"]` stands for."""
        parts = keys_of(node)
        names = (".".join(parts[at:]) for at in range(len(parts)))
        return next((option.name for name in names if (option := self.options.option(name))), None)

    def options_read_by(self, nodes: Iterable[ast.AST]) -> list[str]:
        """In `self.config["lr"]`, the owner is not an option, even where one is named `config`."""
        parts = [part for node in nodes for part in ast.walk(node)]
        methods = {part.func for part in parts if isinstance(part, ast.Call)}
        owners = {pair[0] for part in parts if part not in methods and (pair := member(part))}
        found = (self.option_read_by(part) for part in parts if part not in owners)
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
