"""Adapts a script started by python, torchrun or accelerate. Its flags are read from its source."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..options.config import Config
from ..options.hydra_source import HydraEntry, composed_schema, hydra_entry
from ..options.schema import Schema
from ..settings import Settings, is_python
from ..settings.syntax import Flags, Overrides, Syntax, usual_syntax
from .base import Changes, Command
from .generic import GenericFramework

if TYPE_CHECKING:
    from ...triage.core.findings import Finding

_STARTS = {
    "python": ("python3",),
    "torchrun": ("torchrun",),
    "accelerate": ("accelerate", "launch"),
}
_PROCESS_FLAGS = {"torchrun": "nproc_per_node", "accelerate": "num_processes"}
_SCRIPT = re.compile(r"(?!-).*\.py")


class Script(GenericFramework):
    id = "script"
    title = "Script"
    position = 90
    start = ("python3", "train.py")

    def options_start(self, command: Command) -> int | None:
        if not self._launcher(command):
            return None
        for at, word in enumerate(command[1:], 1):
            if word == "-c":
                return None
            is_module = command[at - 1] in {"-m", "--module"} and not word.startswith("-")
            if (is_module and not word.startswith("torch.distributed.")) or _SCRIPT.fullmatch(word):
                return at + 1
        return None

    def syntax(self, command: Command) -> Syntax:
        return usual_syntax(command[self.options_start(command) :])

    def syntax_of(self, settings: Settings) -> Syntax:
        return Overrides() if self._hydra_entry(settings) else self.syntax(settings.command)

    def source(self, settings: Settings) -> Path:
        """Returns the script's file. A module is looked for in the working folder only."""
        script = self.head(settings.command)["script"]
        name = script if _SCRIPT.fullmatch(script) else f"{script.replace('.', '/')}.py"
        return Path(settings.folder, name).absolute()

    def _hydra_entry(self, settings: Settings) -> HydraEntry | None:
        return hydra_entry(self.source(settings))

    def _launcher(self, command: Command) -> str | None:
        program = Path(command[0]).name if command else ""
        if is_python(program):
            is_torchrun = "".join(command[1:3]).startswith("-mtorch.distributed.")
            return "torchrun" if is_torchrun else "python"
        return program if program in _STARTS else None

    def _launchers_words(self, command: Command) -> Command:
        return command[: (self.options_start(command) or 1) - 1]

    def head(self, command: Command) -> Mapping[str, str]:
        words, launcher = self._launchers_words(command), self._launcher(command) or "python"
        processes = Flags().read(words, _PROCESS_FLAGS.get(launcher, ""))
        head = {"launcher": launcher, "script": command[len(words)]}
        return head | ({"processes": processes} if processes else {})

    def with_head(self, command: Command, changes: Changes) -> Command:
        words, old = self._launchers_words(command), self.head(command)
        rest, new = command[len(words) + 1 :], {**old, **changes}
        is_module = words[-1:] in {("-m",), ("--module",)}
        words, launcher = words[:-1] if is_module else words, new["launcher"]
        if launcher in _STARTS and launcher != old["launcher"]:
            words = _STARTS[launcher]
        if flag := _PROCESS_FLAGS.get(launcher or ""):
            words = Flags().write(words, {flag: new.get("processes")})
        script = new["script"] or old["script"]
        return (*words, *(() if _SCRIPT.fullmatch(script) else ("-m",)), script, *rest)

    def program_name(self, command: Command) -> str:
        return Path(self.head(command)["script"]).name.removesuffix(".py")

    def run_name(self, config: Config) -> str:
        return self.program_name(config.settings.command)

    def discover(self, settings: Settings) -> Schema:
        from ..options.argparse_source import script_schema

        if entry := self._hydra_entry(settings):
            words = settings.command[self.options_start(settings.command) :]
            return composed_schema(self.assumed_schema(settings.command), entry, words)
        return script_schema(self.fields, self.source(settings))

    def schema_key(self, command: Command) -> Hashable:
        """An override without a dot may pick a Hydra config group, which changes the options."""
        return tuple(word for word in command if "." not in word.partition("=")[0])

    def read(self, config: Config) -> None:
        if script := config.schema.hydra_script:
            config.has_interpolation = True
            config.file_values |= config.schema.defaults
            config.unread += filter(None, [script.error])
        super().read(config)

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.argparse_source import flag_findings

        return flag_findings(config, self.syntax(config.settings.command))

    def modules(self, config: Config) -> Sequence[str]:
        return {"torchrun": ["torch"], "accelerate": ["accelerate"]}.get(
            config.maybe("launcher"), []
        )


FRAMEWORK = Script()
