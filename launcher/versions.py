"""The versions behind a run."""

import json
import subprocess
from contextlib import suppress

from ..triage.errors import UserError
from ..triage.source import read_file
from ..triage.versions import PACKAGES, versions_in
from .environment import activated
from .runs.record import Run

_PROBE_SECONDS = 20
_PROBE = """
import json, platform, sys
from importlib import metadata
versions = {"python": platform.python_version()}
for name in sys.argv[1:]:
    try:
        versions[name] = metadata.version(name)
    except metadata.PackageNotFoundError:
        pass
print("\\n" + json.dumps(versions))
"""


def versions_of(run: Run) -> dict[str, str]:
    """As its interpreter has them now, and else as its log shows them."""
    versions: dict[str, str] = {}
    with suppress(UserError):
        versions |= versions_in([read_file(run.log, expect_text=False)])
    if python := run.settings.python:
        with suppress(UserError, OSError, ValueError, IndexError, subprocess.SubprocessError):
            answer = subprocess.run(
                [python, "-c", _PROBE, *PACKAGES],
                cwd=run.settings.folder,
                env=activated(run.settings),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PROBE_SECONDS,
                check=True,
            )
            versions |= json.loads(answer.stdout.splitlines()[-1])
    return versions
