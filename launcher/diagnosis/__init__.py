"""Diagnoses a log or a run, with fixes in terms of its settings."""
