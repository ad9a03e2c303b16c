"""Sends what Python code writes outside the scratch folder to a shadow of that path inside it.

The program then finds its new files where it expects them, and the real ones stay as they are.
Native code and other programs pass this by, and the kernel refuses their writes.
"""

# This replaces the very functions that pathlib calls.
# ruff: noqa: PTH100, PTH103, PTH112, PTH113, PTH120, PTH202, PTH211

from __future__ import annotations

import builtins
import io
import os
import shutil
from collections.abc import Callable
from typing import Any

from .hooks import after_import, wrap
from .touched import shadowed

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_LARGEST_COPY = 64 << 20

Function = Callable[..., Any]

_untouched: tuple[str, ...] = ("/dev/", "/proc/")
_root = ""


def redirect(scratch: str) -> None:
    global _root, _untouched
    _root, _untouched = f"{scratch}/shadow", (*_untouched, f"{scratch}/")
    wrap(builtins, "open", _open)
    io.open = builtins.open
    wrap(os, "open", _open_descriptor)
    wrap(os, "mkdir", _make_folder)
    for name in ("stat", "lstat", "access", "listdir", "scandir", "chdir", "readlink"):
        wrap(os, name, _read)
    for name in ("remove", "unlink", "rmdir", "chmod", "chown", "utime", "truncate"):
        wrap(os, name, _change)
    wrap(shutil, "rmtree", _change)
    for name in ("rename", "replace"):
        wrap(os, name, _rename)
    for name in ("symlink", "link"):
        wrap(os, name, _link)
    after_import("torch", lambda torch: wrap(torch, "save", _save))


def _outside(path: Any) -> str | None:
    """Returns the absolute path, unless it may be written to as it is."""
    if not isinstance(path, (str, os.PathLike)):
        return None
    absolute = os.path.abspath(os.fsdecode(path))  # pyright: ignore[reportUnknownArgumentType]
    return None if f"{absolute}/".startswith(_untouched) else absolute


def _to_read(path: Any) -> Any:
    absolute = _outside(path) if shadowed else None
    return f"{_root}{absolute}" if absolute in shadowed else path


def _to_write(path: Any, *, keeps_content: bool = False) -> Any:
    absolute = _outside(path)
    if absolute is None:
        return path
    shadow, parent = f"{_root}{absolute}", os.path.dirname(absolute)
    if not os.path.isdir(parent):
        raise FileNotFoundError(2, os.strerror(2), str(path))
    os.makedirs(os.path.dirname(shadow), exist_ok=True)
    needs_copy = keeps_content and absolute not in shadowed and os.path.isfile(absolute)
    if needs_copy and os.path.getsize(absolute) <= _LARGEST_COPY:
        shutil.copyfile(absolute, shadow)
    shadowed.add(absolute)
    return shadow


def _open(original: Function, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    is_writing = set(mode) & set("wax+")
    path = _to_write(file, keeps_content="w" not in mode) if is_writing else _to_read(file)
    return original(path, mode, *args, **kwargs)


def _open_descriptor(original: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("dir_fd") is None:
        is_writing = flags & _WRITING and not os.path.isdir(path)
        keeps_content = not flags & os.O_TRUNC
        path = _to_write(path, keeps_content=keeps_content) if is_writing else _to_read(path)
    return original(path, flags, *args, **kwargs)


def _make_folder(original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("dir_fd") is None and _outside(path):
        if os.path.lexists(path):
            raise FileExistsError(17, os.strerror(17), str(path))
        path = _to_write(path)
    return original(path, *args, **kwargs)


def _read(original: Function, path: Any = ".", *args: Any, **kwargs: Any) -> Any:
    return original(path if kwargs.get("dir_fd") else _to_read(path), *args, **kwargs)


def _change(original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    """Changes only a shadow. A real file seems to be changed, and is not."""
    if kwargs.get("dir_fd") is None:
        path = _to_read(path)
        if _outside(path) and os.path.lexists(path):
            return None
    return original(path, *args, **kwargs)


def _rename(original: Function, src: Any, dst: Any, **kwargs: Any) -> Any:
    source = _to_read(src)
    if _outside(source) and os.path.lexists(source):
        return os.symlink(os.path.abspath(source), dst)
    return original(source, _to_write(dst), **kwargs)


def _link(original: Function, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    return original(src, _to_write(dst), *args, **kwargs)


def _save(original: Function, obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Takes torch.save's path, which native code opens."""
    return original(obj, _to_write(f), *args, **kwargs)
