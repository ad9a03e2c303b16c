"""Has the kernel refuse a process and its children every write outside one folder.

That also keeps them from opening a GPU, and on new kernels from signalling other processes.
"""

import ctypes
import os
import struct
import sys
from contextlib import suppress

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION, _PATH_BENEATH, _SET_NO_NEW_PRIVILEGES, _SCOPE_SIGNAL = 1, 1, 38, 2
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000
_DEVICES = ("/dev/null", "/dev/zero", "/dev/ptmx", "/dev/pts", "/dev/shm")

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """Returns the version of the kernel's Landlock interface, or 0 if it has none."""
    is_linux = sys.platform == "linux"
    return max(0, _libc.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)) if is_linux else 0


def confine(folder: str) -> None:
    if not (known := version()):
        return
    rights = _WRITE_FILE | _MAKE_AND_REMOVE
    rights |= (_MOVE if known >= 2 else 0) | (_TRUNCATE if known >= 3 else 0)
    handled = struct.pack("=QQQ", rights, 0, _SCOPE_SIGNAL if known >= 6 else 0)
    rules = _call(_CREATE_RULESET, handled, len(handled), 0)
    for path in (folder, *_DEVICES):
        with suppress(FileNotFoundError):
            allowed = rights if os.path.isdir(path) else rights & (_WRITE_FILE | _TRUNCATE)  # noqa: PTH112
            rule = struct.pack("=Qi", allowed, os.open(path, os.O_PATH))
            _call(_ADD_RULE, rules, _PATH_BENEATH, rule, 0)
    _libc.prctl(_SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call(_RESTRICT_SELF, rules, 0)


def _call(number: int, *arguments: int | bytes) -> int:
    if (result := _libc.syscall(number, *arguments)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
