"""Stands in for the script of a command such as `trl`."""

from .commands import run_entry

run_entry()
