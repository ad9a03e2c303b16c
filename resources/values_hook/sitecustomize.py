"""Has an exception's values recorded when its traceback is printed or formatted.

Python runs this at start-up when its folder is on PYTHONPATH. It runs in the user's interpreter,
so it uses only the standard library, and it hands over to the next sitecustomize on the path.
The recorder itself is loaded at the first exception.
"""

# ruff: noqa: PTH100, PTH109, PTH120 (pathlib would slow down every start)

import atexit
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # typing is slow to load too
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_FOR_AN_EMPTY_PATH = _HERE + "/."  # how a run without a PYTHONPATH of its own spells this folder
_PACKAGE = "trainmedic_values"
_FOLDER = os.environ.get("TRAINMEDIC_VALUES_FOLDER", "")
_IS_OFF = os.environ.get("TRAINMEDIC_RECORD_VALUES", "").strip().lower() in {"0", "false"}


def _load(spec: "Any") -> "Any":
    from importlib.util import module_from_spec

    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _record(error: object, is_final: bool) -> None:
    # After Ctrl+C, an import can make Python forget to end by that signal.
    is_interrupted = getattr(sys, "last_type", None) is KeyboardInterrupt
    if is_interrupted or not issubclass(type(error), Exception):
        return
    try:
        if _PACKAGE not in sys.modules:
            _load(PathFinder.find_spec(_PACKAGE, [_HERE]))
        recorder = __import__(_PACKAGE + ".recorder", fromlist=["record"])
        recorder.record(error, _FOLDER, is_final)
    except Exception:  # the program must fail just as it would have
        pass


def _watch_the_main_thread() -> None:
    print_error = sys.excepthook

    def excepthook(kind: "Any", error: "Any", traceback: "Any") -> None:
        print_error(kind, error, traceback)
        _record(error, True)

    # Libraries compare the two. wandb would print the traceback twice if they differed.
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = sys.__excepthook__ = excepthook
    atexit.register(_record_the_last_error)


def _record_the_last_error() -> None:
    """Covers a program whose own excepthook does not call the one before it."""
    error = getattr(sys, "last_value", None)
    if error is not None:
        _record(error, True)


def _watch_threads(threading: "Any") -> None:
    print_error = threading.excepthook

    def excepthook(arguments: "Any") -> None:
        print_error(arguments)
        _record(arguments.exc_value, False)

    if getattr(threading, "__excepthook__", None) is print_error:
        threading.__excepthook__ = excepthook
    threading.excepthook = excepthook


def _watch_formatting(traceback: "Any") -> None:
    """Ray, data loaders, multiprocessing, Hydra and loggers all format what they catch."""

    def new(cls: "Any", *arguments: "Any", **named: "Any") -> "Any":
        is_chained = named.get("_seen") is not None
        if len(arguments) > 2 and arguments[2] is not None and not is_chained:
            _record(arguments[1], False)
        return object.__new__(cls)

    # Not `__init__`, which the exceptiongroup package replaces.
    traceback.TracebackException.__new__ = staticmethod(new)


_WATCHERS = {"threading": _watch_threads, "traceback": _watch_formatting}


class _WatchingFinder:
    """Waits for the program to import those modules, so that nothing is imported for it."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in _WATCHERS:
            return None
        spec: Any = PathFinder.find_spec(name, path, target)
        if not spec or os.path.dirname(spec.origin or "") != os.path.dirname(os.__file__):
            return None
        execute = spec.loader.exec_module

        def execute_and_watch(module: "Any") -> None:
            execute(module)
            _WATCHERS[name](module)

        spec.loader.exec_module = execute_and_watch
        return spec


def _watch() -> None:
    _watch_the_main_thread()
    for name, watcher in _WATCHERS.items():
        if name in sys.modules:
            watcher(sys.modules[name])
    sys.meta_path.insert(0, _WatchingFinder())


def _leave_the_path() -> "list[str]":
    """Makes sys.path what it would be without this folder, and returns the entries after it."""
    at = [os.path.abspath(entry) for entry in sys.path].index(_HERE)
    del sys.path[at]
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if _FOR_AN_EMPTY_PATH in entries and set(entries) - {_HERE, _FOR_AN_EMPTY_PATH}:
        # `$PYTHONPATH:src` would have had an empty entry, which means the working folder.
        earlier = {os.path.abspath(entry) for entry in entries[: entries.index(_FOR_AN_EMPTY_PATH)]}
        if os.getcwd() not in earlier:
            sys.path.insert(len(earlier - {_HERE}), os.getcwd())
    return sys.path[at:]


def _start() -> None:
    following = PathFinder.find_spec("sitecustomize", _leave_the_path())
    # Another install's copy of this file may be on the path too.
    is_watched = any(type(finder).__name__ == "_WatchingFinder" for finder in sys.meta_path)
    if _FOLDER and not _IS_OFF and not is_watched and sys.hexversion >= 0x03080000:
        _watch()
    if following and following.loader:
        _load(following)


_start()
