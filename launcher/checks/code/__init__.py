"""Checks the Python code that a run starts, without running any of it."""
