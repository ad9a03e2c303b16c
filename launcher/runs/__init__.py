"""Reads and writes the records in a run's folder."""
