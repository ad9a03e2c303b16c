"""Holds data files, and scripts that other interpreters run. It is private, like the rest."""

from pathlib import Path

FOLDER = Path(__file__).parent
