"""Holds the project and the environment that the user picked for a pasted log."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...triage.core.errors import UserError
from ..frameworks import framework_of
from ..frameworks.resolver import resolve
from ..host.environment import find_program
from ..host.probes import packages
from ..options.config import Config
from ..runs.record import Run
from ..runs.store import RunStore
from ..settings import Settings, with_interpreter
from ..settings.shell_words import expand_home
from .source import SourceFiles


@dataclass(frozen=True)
class Picked:
    project: Path | None = None
    interpreter: str | None = None
    run: Run | None = None  # the project's newest, with that interpreter in the place of its own

    @property
    def environment(self) -> Settings | None:
        """Returns the settings whose interpreter may be asked about its packages."""
        if self.run and self.run.settings.python:
            return self.run.settings
        folder = str(self.project or os.sep)
        return Settings((), folder, self.interpreter) if self.interpreter else None

    def files(self) -> SourceFiles:
        folders = [self.run and Path(self.run.settings.folder), self.project]
        return SourceFiles(list(dict.fromkeys(filter(None, folders))), self.environment)

    def with_installed_options(self, config: Config) -> Config:
        """Gives a log's settings the environment's defaults.

        The log may be a stranger's, so the probe gets none of its words.
        """
        framework = framework_of(config.settings)
        if not (environment := self.environment) or not framework.spec.package:
            return config
        plain = Settings(framework.start, environment.folder, overlays=environment.overlays)
        installed = resolve(with_interpreter(plain, environment.python or "")).schema
        if framework.schema_key(plain.command) != framework.schema_key(config.settings.command):
            return config
        return replace(config, schema=installed) if installed.is_complete else config


def pick(project: str | None, interpreter: str | None) -> Picked | None:
    """Returns None where neither is given, and raises a UserError where one cannot be used."""
    if project is None and interpreter is None:
        return None
    folder = None if project is None else _project_folder(project)
    python = None if interpreter is None else _python(interpreter)
    run = folder and _newest_run(folder)
    if run and python:
        run = replace(run, settings=with_interpreter(run.settings, python))
    return Picked(folder, python, run)


def recent_projects() -> list[str]:
    """Returns the folders that runs were started in, the newest first."""
    folders = dict.fromkeys(run.settings.folder for run in RunStore().listing().runs)
    return list(filter(os.path.isdir, folders))


def _project_folder(text: str) -> Path:
    folder = Path(expand_home(text)).absolute()
    if not text or not os.path.exists(folder):  # noqa: PTH110 (never raises)
        raise UserError(f"The project folder {folder if text else '(empty)'} does not exist.")
    if not folder.is_dir():
        raise UserError(f"The project {folder} is a file. Pick the folder that holds the code.")
    if not os.access(folder, os.R_OK | os.X_OK):
        raise UserError(f"The project folder {folder} cannot be read.")
    return Path(os.path.normpath(folder))


def _python(text: str) -> str:
    if not text or "\0" in text:
        raise UserError(f"{text!r} is not the path of an interpreter.")
    program = expand_home(text)
    if os.path.isfile(inside := Path(program, "bin/python")):  # noqa: PTH113 (never raises)
        program = str(inside)  # the environment's folder was given
    python = str(find_program(program, "interpreter", Settings(())))
    try:
        packages(Settings((), os.sep, python))
    except UserError as error:
        raise UserError(f"{python} does not work as a Python interpreter. {error}") from None
    return python


def _newest_run(project: Path) -> Run | None:
    inside = os.path.realpath(project)
    for run in RunStore().listing().runs:
        if Path(os.path.realpath(run.settings.folder)).is_relative_to(inside):
            return run
    return None
