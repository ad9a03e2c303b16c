"""Describes one file: what it holds, what it imports, and what would make torch load it."""

import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import formats, pickle_globals
from .contents import Contents, Format, Tensor
from .limits import Broken, PastLimit
from .purposes import NEEDS, Need, Purpose, purpose_of
from .restricted import ABOUT_FORMATS

Verdict = pickle_globals.Verdict | Literal["unreadable"]

_LIGHTNINGS_KEY = "pytorch-lightning_version"


@dataclass(frozen=True)
class CheckpointFile:
    path: Path
    size: int
    format: Format
    purpose: Purpose
    verdict: Verdict
    imports: tuple[str, ...]
    allow_list: tuple[str, ...]  # empty too where no list makes it load, or none may be offered
    tensors: tuple[Tensor, ...]
    obstacle: str | None  # why `weights_only=True` does not load it, whatever is allowed
    problem: str | None  # why it could not be read to its end
    is_past_limit: bool
    is_compressed: bool
    step: int | None = None  # which it says that training had reached
    lacks_optimizer: bool = False  # Lightning saved it with `save_weights_only`

    @property
    def needed_for(self) -> Need:
        return NEEDS[self.purpose]

    def imports_judged(self, verdict: pickle_globals.Verdict) -> list[str]:
        return [name for name in self.imports if pickle_globals.verdict(name) == verdict]


def inspect_file(path: Path) -> CheckpointFile:
    contents, size, problem = Contents(), 0, None
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise Broken("It is not a regular file.")
        size = status.st_size
        with path.open("rb") as stream:
            formats.read(stream, size, contents)
    except Broken as broken:
        problem = broken
    except OSError as error:
        problem = Broken(f"It cannot be read: {error.strerror or error}.")
    verdict = _verdict(contents, problem)
    obstacle = _obstacle(contents, verdict, problem)
    names = () if obstacle else pickle_globals.smallest_list([*contents.imports, *contents.built])
    return CheckpointFile(
        path=path,
        size=size,
        format=contents.format,
        purpose=purpose_of(contents),
        verdict=verdict,
        imports=tuple(contents.imports),
        allow_list=tuple(names),
        tensors=tuple(contents.tensors),
        obstacle=obstacle,
        problem=problem and str(problem),
        is_past_limit=isinstance(problem, PastLimit),
        is_compressed=contents.is_compressed,
        step=contents.step,
        lacks_optimizer=_LIGHTNINGS_KEY in contents.keys
        and "optimizer_states" not in contents.keys,
    )


def _verdict(contents: Contents, problem: Broken | None) -> Verdict:
    found = {pickle_globals.verdict(name) for name in contents.imports}
    if "dangerous" in found:
        return "dangerous"
    if problem:
        return "unreadable"
    if "unknown-imports" in found:
        return "unknown-imports"
    return "needs-allow-list" if "needs-allow-list" in found else "plain"


def _obstacle(contents: Contents, verdict: Verdict, problem: Broken | None) -> str | None:
    if verdict == "dangerous":
        return "It imports a name that must not be allowed."
    if problem:
        return "It could not be read to its end."
    return ABOUT_FORMATS.get(contents.format) or contents.obstacle
