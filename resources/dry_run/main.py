"""Starts a dry run in the user's interpreter. Its one argument is the file that holds the plan."""

import sys
from pathlib import Path

from trainmedic_dry_run.start import start

if __name__ == "__main__":
    del sys.path[0]  # the user's `import main` must not find this file
    start(Path(sys.argv[1]))
