"""Reads a checkout's commit and changes, without running any program that the checkout names.

A folder may come from a stranger, and its .git/config can name filters, converters, a file
monitor, hooks, and a command that fetches missing objects. So can those of its submodules.
"""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

_SECONDS = 10
_LARGEST_DIFF = 1 << 20
_SAFE_CONFIG = {"core.fsmonitor": "", "core.hooksPath": os.devnull}
_SAFE_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}
# Unlike `git diff`, it never refreshes the index, and uses no converter or external program.
_DIFF = ("diff-index", "--patch", "--find-renames", "--ignore-submodules=dirty")
# Without its filter, a file of git-crypt or Git LFS would look changed, and show its content.
_UNFILTERED_FILES = ":(attr:!filter)"


class Checkout(NamedTuple):
    commit: str = ""
    diff: str = ""  # of the working tree against the commit, up to a limit


def read_checkout(folder: str) -> Checkout:
    """Returns empty texts for a folder that is in no checkout."""
    answer = _git(folder, _SAFE_CONFIG, "rev-parse", "--show-toplevel", "HEAD")
    top, _, commit = answer.rstrip("\n").rpartition("\n")
    if not top:
        return Checkout()
    filters = _git(
        folder, _SAFE_CONFIG, "config", "-z", "--name-only", "--get-regexp", r"^filter\."
    )
    if "=" in filters:  # `-c` could not turn off a filter with such a name
        return Checkout(commit)
    config = _SAFE_CONFIG | dict.fromkeys(filter(None, filters.split("\0")), "")
    diff = _git(top, config, *_DIFF, commit, "--", _UNFILTERED_FILES)
    if len(diff) > _LARGEST_DIFF:  # half of a secret would not be recognised
        diff = diff[: diff.rfind("\n", 0, _LARGEST_DIFF) + 1]
    return Checkout(commit, diff)


def _git(folder: str, config: Mapping[str, str], *words: str) -> str:
    options = [word for name, value in config.items() for word in ("-c", f"{name}={value}")]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return subprocess.run(
            ["git", *options, "-C", folder, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | _SAFE_VARIABLES,
            timeout=_SECONDS,
            check=True,
        ).stdout.decode(errors="surrogateescape")
    return ""
