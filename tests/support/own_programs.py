"""Provides settings for a user's own script, and what the first fix makes of its command."""

import shlex
import sys

from support.checking import found
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.settings import Settings


def program(folder, words=""):
    return Settings((sys.executable, "train.py", *shlex.split(words)), str(folder))


def first_fix(settings, severity="error", machine=False):
    """Returns the first finding's id, and the options after its first fix, which must settle it."""
    finding = found(settings, severity, machine)[0]
    fixed = applied(settings, finding.fixes[0])
    assert found(fixed, severity, machine) == []
    return finding.id, shlex.join(fixed.command[2:])
