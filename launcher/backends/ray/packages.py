"""Packs what a runtime env names on this machine, by the rules of Ray's own client."""

import hashlib
import io
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from pathspec import PathSpec

from ....triage.core.errors import UserError
from ...host.small_files import read_small
from ...options.config_files import read_config_file

_LARGEST_UPLOAD = 100 << 20
_MOST_ENTRIES = 100_000
_DEFAULT_EXCLUDES = ".git,.venv,venv,__pycache__"
_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.xz")

# Patterns, and the folder that they start from.
Ignore = tuple[Path, PathSpec[Any]]


class Package(NamedTuple):
    """Lists the files of one upload. Without a root, it is an archive or a wheel as it is."""

    paths: Sequence[Path]
    root: Path | None = None  # from which its entries are named

    def packed(self) -> tuple[str, bytes]:
        """Returns the name under which the cluster keeps it, and its content."""
        if not self.root:
            path = self.paths[0]
            if path.suffix == ".whl":
                return path.name, path.read_bytes()
            return _named(path.read_bytes(), _archive_ending(path).replace(".tgz", ".tar.gz"))
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in self.paths:
                archive.write(path, path.relative_to(self.root))
        return _named(data.getvalue(), ".zip")


def for_the_cluster(
    runtime_env: dict[str, Any], folder: str, upload: Callable[[Package], str]
) -> dict[str, Any]:
    """Returns the runtime env without local paths. `upload` returns a package's URI."""
    result = _with_listed_packages(runtime_env, folder)
    excludes = list(map(str, result.get("excludes", ())))
    try:
        if "://" not in (working := result.get("working_dir", "://")):
            result["working_dir"] = upload(_working_dir(Path(folder, working).absolute(), excludes))
        if modules := list(map(str, result.get("py_modules", ()))):
            result["py_modules"] = [
                item if "://" in item else upload(_module(Path(folder, item).absolute(), excludes))
                for item in modules
            ]
    except OSError as error:
        raise UserError(f"{error.filename} cannot be uploaded: {error.strerror}.") from None
    return result


def _with_listed_packages(runtime_env: dict[str, Any], folder: str) -> dict[str, Any]:
    """Puts in what the files of `pip`, `uv` and `conda` hold, since the cluster has none."""
    result = dict(runtime_env)
    for key in {"pip", "uv"} & result.keys():
        given = result[key]
        fields = cast(dict[str, Any], given) if isinstance(given, dict) else {"packages": given}
        if isinstance(name := fields.get("packages"), str):
            path = Path(folder, name)
            if not path.is_file():
                raise UserError(f"The runtime env's `{key}` names {path}, which is not a file.")
            result[key] = {**fields, "packages": read_small(path).strip().splitlines()}
    if isinstance(name := result.get("conda"), str) and name.endswith((".yaml", ".yml")):
        try:
            result["conda"] = read_config_file(folder, name).content
        except UserError as error:
            raise UserError(f"The runtime env's `conda` names {name}. {error}") from None
    return result


def _working_dir(path: Path, excludes: list[str]) -> Package:
    if path.is_dir():
        defaults = os.environ.get("RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES", _DEFAULT_EXCLUDES)
        return Package(_listed(path, [*map(str.strip, defaults.split(",")), *excludes]), path)
    if not _archive_ending(path) or not path.is_file():
        raise UserError(f"The working dir {path} is neither a folder nor an archive.")
    return Package(_listed(path, []))


def _module(path: Path, excludes: list[str]) -> Package:
    if path.is_dir():
        return Package(_listed(path, excludes), path.parent)
    if path.suffix not in {".py", ".whl"} or not path.is_file():
        raise UserError(f"The `py_modules` entry {path} is not a folder, a .py file or a wheel.")
    return Package(_listed(path, []), path.parent if path.suffix == ".py" else None)


def _archive_ending(path: Path) -> str:
    return next((ending for ending in _ARCHIVES if path.name.endswith(ending)), "")


def _named(data: bytes, ending: str) -> tuple[str, bytes]:
    return f"_ray_pkg_{hashlib.sha256(data).hexdigest()[:16]}{ending}", data


def _listed(top: Path, excludes: list[str]) -> list[Path]:
    paths, total = list[Path](), 0
    for path in _entries(top, [(top, _patterns(excludes))], frozenset()):
        paths.append(path)
        total += path.stat().st_size
        _require_small(top, total, len(paths))
    return paths


def _require_small(top: Path, size: int, count: int) -> None:
    if size > _LARGEST_UPLOAD or count > _MOST_ENTRIES:
        limit = "100 MiB" if size > _LARGEST_UPLOAD else f"{_MOST_ENTRIES:,} files"
        raise UserError(
            f"{top} holds over {limit}. List what to leave out under `excludes`, or in "
            "`.gitignore` or `.rayignore`."
        )


def _entries(path: Path, ignores: Sequence[Ignore], above: frozenset[Path]) -> Iterator[Path]:
    """Yields the files and the empty folders. It follows links, except back to a folder above."""
    if any(_is_ignored(path, *ignore) for ignore in ignores):
        return
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        inner = [*ignores, *_ignore_files(path)]
        if not (children := sorted(path.iterdir())):
            yield path
        for child in children:
            yield from _entries(child, inner, above | {real})


def _is_ignored(path: Path, start: Path, patterns: PathSpec[Any]) -> bool:
    """Ray lets `!data/keep` bring a file back from `data/`, so only then is that folder entered."""
    if path == start:
        return False
    name = path.relative_to(start).as_posix()
    if patterns.match_file(name):
        return True
    is_whole_folder = path.is_dir() and patterns.match_file(f"{name}/")
    return is_whole_folder and all(item.include is not False for item in patterns.patterns)


def _ignore_files(folder: Path) -> list[Ignore]:
    has_git = os.environ.get("RAY_RUNTIME_ENV_IGNORE_GITIGNORE") != "1"
    names = (".gitignore", ".rayignore") if has_git else (".rayignore",)
    texts = (read_small(folder / name) for name in names)
    return [(folder, _patterns(text.splitlines())) for text in texts if text]


def _patterns(lines: list[str]) -> PathSpec[Any]:
    try:
        return PathSpec.from_lines("gitignore", lines)
    except ValueError as error:
        raise UserError(f"A pattern of files to leave out is invalid. {error}") from None
