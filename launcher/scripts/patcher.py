"""Writes a fix as a patch to the script that the settings came from."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ..frameworks import framework_of
from ..frameworks.editing import with_changes
from ..host.patches import patch
from ..settings import Settings
from ..settings.script_inputs import ScriptInputs
from ..settings.syntax import Argument, Flags, Syntax
from .grammar import Word, encoded
from .imported import Imported
from .importer import import_text
from .script_files import read_script

Edit = tuple[int, int, str]  # the bytes to replace, and their replacement

_VARIABLE = re.compile(r"""["']?\$\{?(\w+)\}?["']?""")
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./\[\]-]+", re.ASCII)


class Patcher:
    def __init__(
        self,
        script: Path,
        folder: str,
        arguments: tuple[str, ...] = (),
        inputs: ScriptInputs | None = None,
    ) -> None:
        """Without the inputs of an earlier import, it reads the script as one that bash has run."""
        self._script, self._inputs = script, inputs or ScriptInputs.of_finished(folder, arguments)
        self._original = read_script(script)
        self.imported = self._import(self._original)

    def _import(self, text: str) -> Imported:
        return import_text(text, self._inputs, self._script)

    def with_patches(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(
            replace(item, fixes=tuple(map(self.with_patch, item.fixes))) for item in findings
        )

    def with_patch(self, fix: Fix) -> Fix:
        """Adds the script's patch to that of a config file, which the fix may have already."""
        if fix.safety != "manual":
            with suppress(UserError):
                arguments = with_changes(
                    self.imported.settings, fix.changes, fix.in_files
                ).arguments
                text = self.patched(arguments, fix.env)
                patches = (fix.patch or "") + patch(self._script, self._original, text)
                return replace(fix, patch=patches or None)
        return fix

    def patched(self, arguments: Mapping[str, str | None], env: Mapping[str, str]) -> str:
        """Returns a text whose import has these changes, or raises a UserError."""
        imported = self.imported
        for name, value in arguments.items():
            wanted = framework_of(imported.settings).edited(imported.settings, {name: value})
            if wanted != imported.settings:
                imported = self._first_right(
                    imported, _option_edits(imported, name, wanted), wanted
                )
        for name, value in env.items():
            wanted = replace(imported.settings, env={**imported.settings.env, name: value})
            imported = self._first_right(imported, _variable_edits(imported, name, value), wanted)
        return imported.text

    def _first_right(
        self, imported: Imported, ways: Iterable[list[Edit]], wanted: Settings
    ) -> Imported:
        for edits in ways:
            data = encoded(imported.text)
            for start, end, new in sorted(edits, reverse=True):
                data = data[:start] + encoded(new) + data[end:]
            patched = self._import(data.decode(errors="surrogateescape"))
            if _meaning(patched.settings) == _meaning(wanted) and _is_alike(patched, imported):
                return patched
        raise UserError("The script cannot be patched.")


def patcher_for(settings: Settings) -> Patcher | None:
    """Returns none where the settings come from no script, or it can no longer be imported."""
    with suppress(UserError):
        if settings.script:
            return Patcher(Path(settings.script), settings.folder, inputs=settings.script_inputs)
    return None


def _is_alike(patched: Imported, original: Imported) -> bool:
    """Returns whether a patch keeps the script's loops, and does not put one value in for many."""
    return (patched.grid, len(patched.choices)) == (original.grid, len(original.choices))


def _arguments(settings: Settings) -> tuple[Syntax, list[Argument]]:
    framework, command = framework_of(settings), settings.command
    syntax = framework.syntax_of(settings)
    return syntax, syntax.split(command[framework.options_start(command) :])


def _meaning(settings: Settings) -> object:
    syntax, arguments = _arguments(settings)
    start = framework_of(settings).options_start(settings.command)
    options = {syntax.key(item.name) if item.name else item.words: item.words for item in arguments}
    return settings.command[:start], options, {**os.environ, **settings.env}


def _quoted(text: str) -> str:
    name, equals, value = text.partition("=")
    if equals and _NEEDS_NO_QUOTES.fullmatch(name):
        return f"{name}={_quoted(value)}"
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else shlex.quote(text)


def _end(word: Word) -> int:
    return word.start + len(encoded(word.source))


def _places(imported: Imported, argument: Argument) -> Iterator[list[Word]]:
    """Yields the runs of written words that give exactly this argument, the last first."""
    for words in (imported.call.words, imported.call.own_words, imported.written):
        for at in reversed(range(len(words))):
            run = list(words[at : at + len(argument.words)])
            if tuple(value for word in run for value in word.values) == argument.words:
                yield run


def _option_edits(imported: Imported, name: str, wanted: Settings) -> Iterator[list[Edit]]:
    """Yields ways to make the change, the neatest first."""
    syntax, arguments = _arguments(imported.settings)
    old = [item for item in arguments if syntax.is_named(item, name)]
    new = [item for item in _arguments(wanted)[1] if syntax.is_named(item, name)]
    if not new:
        runs = {run[0].start: run for item in old for run in _places(imported, item)}
        yield [_removal(imported.text, run) for start, run in runs.items() if start >= 0]
        return
    spelled = " ".join(map(_quoted, new[-1].words))
    for run in _places(imported, old[-1]) if old else ():
        source = run[-1].source if isinstance(syntax, Flags) else run[-1].source.partition("=")[2]
        if variable := _VARIABLE.fullmatch(source):
            yield from _assignment_edits(imported, variable[1], new[-1].value or "")
        if run[0].start >= 0:
            yield [(run[0].start, _end(run[-1]), spelled)]
    written = [word for word in imported.call.own_words if word.values and word.start >= 0]
    for last in reversed(written[-3:]):
        line = encoded(imported.text)[: last.start].rpartition(b"\n")[2].decode(errors="replace")
        is_continued = last.start - len(encoded(line)) > written[0].start
        gap = " \\\n" + line[: len(line) - len(line.lstrip())] if is_continued else " "
        yield [(_end(last), _end(last), gap + spelled)]


def _removal(text: str, run: list[Word]) -> Edit:
    before = encoded(text)[: run[0].start]
    gap = re.search(rb"(?:[ \t]*\\?\n)?[ \t]*\Z", before[-200:])
    return run[0].start - len(gap[0] if gap else b""), _end(run[-1]), ""


def _assignment_edits(imported: Imported, name: str, value: str) -> Iterator[list[Edit]]:
    for word in reversed(imported.written):
        if word.source.startswith(f"{name}="):
            if default := re.fullmatch(r"""(\w+="?\$\{\w+:?-)[^{}]*(\}"?)""", word.source):
                yield [(word.start, _end(word), default[1] + value + default[2])]
            yield [(word.start, _end(word), _quoted(f"{name}={value}"))]


def _variable_edits(imported: Imported, name: str, value: str) -> Iterator[list[Edit]]:
    yield from _assignment_edits(imported, name, value)
    lines = encoded(imported.text).split(b"\n")
    start = sum(len(line) + 1 for line in lines[: imported.call.line - 1])
    indent = re.match(r"[ \t]*", lines[imported.call.line - 1].decode(errors="replace"))
    yield [(start, start, f"{indent and indent[0]}export {_quoted(f'{name}={value}')}\n")]
