"""Asks the user's interpreter about its packages, through the scripts in resources/probes.

A script's last line is a JSON object. Its answer is kept until a path in its `watch` list changes.
A failure is kept for ten minutes, or until the interpreter, its packages or the variables change.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...resources import FOLDER
from ...triage.core.errors import UserError
from ...triage.core.secrets import Masker
from ...triage.parsing.versions import PACKAGES
from ..settings import Settings
from .app_log import logged, logger
from .environment import activated, find_program, for_probes
from .small_files import stamp
from .storage import home, home_path, read_record, write_record

_CACHE = "cache"
_RETRY_SECONDS = 600
# Asked for every time, so that one answer serves all checks.
_MODULES = (
    "swift",
    "transfer_queue",
    "msgspec",
    "PIL",
    "gymnasium",
    "wandb",
    "sglang",
    "torch_npu",
)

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
    importable: frozenset[str]  # also the modules that have no folder of their own


def packages(settings: Settings, more: Iterable[str] = ()) -> Packages:
    answer = probe(settings, "packages", *dict.fromkeys([*PACKAGES, *_MODULES, *more]))
    return Packages(
        answer["versions"], answer["folders"], answer["requires"], frozenset(answer["importable"])
    )


def package_folder(settings: Settings, module: str) -> Path | None:
    """`python -m` prefers the working folder's copy, and finding that takes no interpreter."""
    local = Path(settings.folder, module).absolute()
    if os.path.isfile(local / "__init__.py"):  # noqa: PTH113 (never raises)
        return local
    found = packages(settings, [module]).folders.get(module)
    return Path(found) if found else None


def read_files(script: str, *arguments: str) -> Answer:
    """Runs a script that only reads files, in Trainmedic's own interpreter."""
    answer = probe(Settings((sys.executable,), os.sep), script, *arguments, seconds=60)
    if refusal := answer.get("over_limit"):
        raise UserError(f"The config is over Trainmedic's limits. {refusal}")
    return answer


def built_from(answer: Answer, build: Callable[[Answer], Built]) -> Built:
    """Builds once for as long as the answer is current."""
    if id(answer) not in _built:
        _built[id(answer)] = answer, build(answer)
    return _built[id(answer)][1]


def remembered(asked: object, work: Callable[[], Answer]) -> Answer:
    """Keeps the result of slow work in this process as it keeps a script's answer."""
    key = _key(asked)
    if record := _current(key):
        return record["answer"]
    answer = work()
    _keep(key, answer.pop("watch"), answer=answer)
    return answer


def probe(settings: Settings, script: str, *arguments: str, seconds: int = 20) -> Answer:
    """Returns the script's answer, or raises a UserError where there is none."""
    settings = for_probes(settings)
    if not settings.python:
        raise ProbeFailed(
            "No interpreter is picked, and one that imported settings name is not started unasked."
        )
    python = find_program(settings.python, "interpreter", settings)
    path = FOLDER / "probes" / f"{script}.py"
    variables = {**os.environ, **settings.env}
    search = sorted(item for item in variables.items() if item[0].startswith("PYTHON"))
    place = (str(python), settings.folder, search, settings.overlays, script, stamp(path))
    key = _key(*place, arguments)
    if record := _current(key):
        return record["answer"]
    # An interpreter that cannot list some packages cannot list others either.
    failure_key = _key(
        *place, () if script == "packages" else arguments, dict(settings.env), seconds
    )
    if (failure := _current(failure_key)) and 0 <= time.time() - failure["time"] < _RETRY_SECONDS:
        raise ProbeFailed(failure["error"])
    try:
        answer = _ask([str(python), str(path), *arguments], settings, seconds)
    except ProbeFailed as error:
        logger().warning("The probe %s failed: %s", script, error)
        packages = python.parent.parent.glob("lib/python3*/*-packages")
        watched = [python, *packages, *settings.overlays, *filter(os.path.isabs, arguments)]
        _keep(failure_key, map(str, watched), error=Masker()(str(error)), time=time.time())
        raise
    _keep(key, answer.pop("watch"), answer=answer)
    return answer


def _key(*asked: object) -> str:
    return hashlib.sha256(repr(asked).encode(errors="replace")).hexdigest()[:32]


def _current(key: str) -> dict[str, Any] | None:
    """Returns the kept record, unless a path that it watches has changed."""
    record = _remembered.get(key) or _stored(key)
    if not record or any(_stamp(name) != old for name, old in record["stamps"].items()):
        return None
    _remembered[key] = record
    return record


def _stamp(name: str) -> int | None:
    """Takes no Path, since a record may watch hundreds, and making one costs more than its stat."""
    try:
        return os.stat(name or os.curdir).st_mtime_ns  # noqa: PTH116
    except (OSError, ValueError):
        return None


def _keep(key: str, watched: Iterable[str], **fields: Any) -> None:
    record = _remembered[key] = {"stamps": {name: _stamp(name) for name in watched}, **fields}
    with logged("keep a probe's answer", OSError, UserError):  # without a cache it is only slower
        (home() / _CACHE).mkdir(exist_ok=True)
        write_record(home() / _CACHE / f"{key}.json", record)


def _stored(key: str) -> dict[str, Any] | None:
    with suppress(UserError):
        record = read_record(home_path() / _CACHE / f"{key}.json")
        if "stamps" in record and ("answer" in record or record.keys() >= {"error", "time"}):
            return record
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
