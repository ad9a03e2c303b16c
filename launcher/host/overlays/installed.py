"""Says which interpreter a run's overlay is for, and what that interpreter has."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from ....triage.core.errors import UserError
from ....triage.core.package_names import normalized
from ...settings import Settings
from ..environment import activated, find_program
from ..probes import Answer, built_from, probe
from ..small_files import read_small

_CHOOSES_ENVIRONMENT = re.compile(
    r"(?m)^[^#\n]*(?:\bactivate\b|\b(?:uv|conda|poetry|pixi) run\b|\bmodule load\b|/bin/python"
    r"|\b(?:docker|apptainer|singularity) )"
)
_REPLACES_PYTHON_PATH = re.compile(r"(?m)^[^#\n]*\bPYTHONPATH=(?!.*\$\{?PYTHONPATH\b)")


class Distribution(NamedTuple):
    version: str
    requires: list[str]
    folder: str  # the entry of the search path that holds it


class Installed(NamedTuple):
    python_version: str
    distributions: Mapping[str, Distribution]  # by normalized name
    modules: frozenset[str]

    def version_of(self, package: str) -> str | None:
        found = self.distributions.get(normalized(package))
        return found and found.version

    def needs(self, texts: Iterable[str], extra: str = "") -> Iterator[Requirement]:
        """Yields the requirements that hold for this interpreter, with only that extra's."""
        markers = {
            "python_full_version": self.python_version,
            "python_version": ".".join(self.python_version.split(".")[:2]),
            "extra": extra,
        }
        for text in texts:
            with suppress(InvalidRequirement, ValueError):
                requirement = Requirement(text)
                if not requirement.marker or requirement.marker.evaluate(markers):
                    yield requirement


def allows(requirement: Requirement, version: str) -> bool:
    with suppress(ValueError):
        return requirement.specifier.contains(version, prereleases=True)
    return True


def installed_for(settings: Settings) -> Installed:
    """Returns what the run sees, its overlays included."""
    asked = replace(settings, interpreter=str(overlay_python(settings)))
    return built_from(probe(asked, "distributions", seconds=60), _installed)


def _installed(answer: Answer) -> Installed:
    # The first on the search path is the one in use.
    distributions = {
        normalized(item["name"]): Distribution(item["version"], item["requires"], item["folder"])
        for item in reversed(answer["distributions"])
    }
    return Installed(answer["python"], distributions, frozenset(answer["modules"]))


def overlay_python(settings: Settings) -> Path:
    """Returns the interpreter that the run uses, or raises a UserError if that is not certain."""
    python, has_setup = settings.python, bool(settings.pre_command.strip())
    if python and ("/" in python or not has_setup):
        return find_program(python, "interpreter", settings)
    if not has_setup and _is_plain_script(settings):
        search_path = activated(settings).get("PATH")
        for name in ("python", "python3"):
            if found := shutil.which(name, path=search_path):
                return Path(found).absolute()
    raise UserError(
        "The command chooses its own environment, so Trainmedic cannot tell which interpreter to "
        "install for. Pick that interpreter in the form, or with --interpreter."
    )


def _is_plain_script(settings: Settings) -> bool:
    """Returns whether it runs a shell script that leaves the choice of Python to the PATH."""
    text = _script_text(settings)
    return bool(text) and not _CHOOSES_ENVIRONMENT.search(text)


def _script_text(settings: Settings) -> str:
    """Returns the shell code that the command runs, or nothing for any other program."""
    words = settings.command
    if words and Path(words[0]).name in {"bash", "sh", "zsh"}:
        words = tuple(word for word in words[1:] if not word.startswith("-"))
    elif not words or not words[0].endswith(".sh"):
        return ""
    if not words:
        return ""
    return read_small(Path(settings.folder, words[0])) or words[0]  # the latter for `bash -c`


def require_python_path(settings: Settings) -> None:
    """Raises a UserError if the run's shell code would keep an overlay from Python."""
    if _REPLACES_PYTHON_PATH.search(f"{settings.pre_command}\n{_script_text(settings)}"):
        raise UserError(
            "The script or the set-up snippet replaces PYTHONPATH, so the run would not see an "
            "overlay. Add `:$PYTHONPATH` to the end of the value that it sets."
        )


def environment_of(python: Path) -> str:
    """Returns the same text for an environment's `python` and `python3`, and for no other."""
    return f"{python.parent.resolve()}:{python.resolve()}"
