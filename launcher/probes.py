"""Asks the user's interpreter about its packages, through the scripts in resources/probes.

A script's last line is a JSON object. Its answer is kept until a path in its `watch` list changes.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..resources import FOLDER
from ..triage.errors import UserError
from ..triage.versions import PACKAGES
from .environment import activated, find_program, for_probes
from .settings import Settings
from .storage import home, home_path, read_record, write_record

_CACHE = "cache"
# Asked for every time, so that one answer serves all checks.
_MODULES = ("swift", "transfer_queue", "msgspec", "PIL", "gymnasium", "wandb")

Answer = dict[str, Any]
Built = TypeVar("Built")

_remembered: dict[str, dict[str, Any]] = {}
_built: dict[int, tuple[Answer, Any]] = {}


class ProbeFailed(UserError):
    pass


class Packages(NamedTuple):
    versions: Mapping[str, str]  # by distribution, and `python`
    folders: Mapping[str, str]  # by module, for those that can be imported
    requires: Mapping[str, list[str]]  # by distribution


def packages(settings: Settings, more: Iterable[str] = ()) -> Packages:
    answer = probe(settings, "packages", *dict.fromkeys([*PACKAGES, *_MODULES, *more]))
    return Packages(answer["versions"], answer["folders"], answer["requires"])


def package_folder(settings: Settings, module: str) -> Path | None:
    """`python -m` prefers the working folder's copy, and finding that takes no interpreter."""
    local = Path(settings.folder, module).absolute()
    if os.path.isfile(local / "__init__.py"):  # noqa: PTH113 (never raises)
        return local
    found = packages(settings, [module]).folders.get(module)
    return Path(found) if found else None


def read_files(script: str, *arguments: str) -> Answer:
    """For scripts that only read files, and so run in Trainmedic's own interpreter."""
    return probe(Settings((sys.executable,), os.sep), script, *arguments, seconds=60)


def built_from(answer: Answer, build: Callable[[Answer], Built]) -> Built:
    """Builds once for as long as the answer is current."""
    if id(answer) not in _built:
        _built[id(answer)] = answer, build(answer)
    return _built[id(answer)][1]


def probe(settings: Settings, script: str, *arguments: str, seconds: int = 20) -> Answer:
    """Raises a UserError where there is no interpreter or no answer."""
    settings = for_probes(settings)
    if not settings.python:
        raise ProbeFailed(
            "No interpreter is picked, and one that imported settings name is not started unasked."
        )
    python = find_program(settings.python, "interpreter", settings)
    path = FOLDER / "probes" / f"{script}.py"
    variables = {**os.environ, **settings.env}
    search = sorted(item for item in variables.items() if item[0].startswith("PYTHON"))
    asked = (str(python), settings.folder, search, script, _stamp(path), arguments)
    key = hashlib.sha256(repr(asked).encode(errors="replace")).hexdigest()[:32]
    record = _remembered.get(key) or _stored(key)
    if not record or any(_stamp(Path(name)) != old for name, old in record["stamps"].items()):
        answer = _ask([str(python), str(path), *arguments], settings, seconds)
        stamps = {name: _stamp(Path(name)) for name in answer.pop("watch")}
        record = {"stamps": stamps, "answer": answer}
        with suppress(OSError, UserError):  # without a cache it is only slower
            (home() / _CACHE).mkdir(exist_ok=True)
            write_record(home() / _CACHE / f"{key}.json", record)
    _remembered[key] = record
    return record["answer"]


def _stored(key: str) -> dict[str, Any] | None:
    with suppress(UserError):
        record = read_record(home_path() / _CACHE / f"{key}.json")
        return record if record.keys() >= {"stamps", "answer"} else None
    return None


def _stamp(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return None


def _ask(command: list[str], settings: Settings, seconds: int) -> dict[str, Any]:
    try:
        process = subprocess.run(
            command,
            cwd=settings.folder,
            env=activated(settings),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ProbeFailed(f"{command[0]} did not answer within {seconds} seconds.") from None
    except (OSError, ValueError) as error:
        raise ProbeFailed(f"{command[0]} could not be started: {error}.") from None
    with suppress(ValueError, IndexError, TypeError):
        answer = json.loads(process.stdout.splitlines()[-1])
        if "watch" in answer:
            return answer
    complaint = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise ProbeFailed(f"{command[0]} did not answer as expected. {complaint}".strip())
