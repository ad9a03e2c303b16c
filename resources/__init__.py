"""Data files, and scripts that other interpreters run. Private, like the other packages."""

from pathlib import Path

FOLDER = Path(__file__).parent
