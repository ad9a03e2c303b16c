"""Turns cleaned lines into a log with its tracebacks."""
