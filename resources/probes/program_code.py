"""Prints which of some files this interpreter cannot compile, and which modules it cannot find.

An argument is a file's absolute path, or a module's name. Nothing is imported or executed.
Run by the user's interpreter, so it needs nothing but the standard library of Python 3.8.
"""

from __future__ import annotations

import builtins
import json
import sys
import warnings
from contextlib import suppress
from importlib import util
from pathlib import Path

_LARGEST_FILE = 1 << 20


def syntax_error(path: Path) -> tuple[int, str] | None:
    """Returns the line and the message."""
    with suppress(OSError, RecursionError, MemoryError):
        try:
            if path.is_file() and path.stat().st_size < _LARGEST_FILE:
                compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
        except SyntaxError as error:
            return error.lineno or 1, error.msg
        except ValueError as error:  # as older releases report a NUL byte
            return 1, str(error)
    return None


def is_found(module: str) -> bool:
    try:
        return module in sys.modules or util.find_spec(module) is not None
    except Exception:  # an import hook of the environment's own may raise anything
        return True


def main(arguments: list[str]) -> None:
    warnings.simplefilter("ignore")
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    files = [name for name in arguments if Path(name).is_absolute()]
    errors = {name: syntax_error(Path(name)) for name in files}
    answer = {
        "watch": [*(str(Path(entry).absolute()) for entry in sys.path), *files],
        "version": sys.version_info[:2],
        "builtins": dir(builtins),
        "syntax_errors": {name: error for name, error in errors.items() if error},
        "missing": [name for name in arguments if name not in files and not is_found(name)],
    }
    print("\n" + json.dumps(answer))


if __name__ == "__main__":
    main(sys.argv[1:])
