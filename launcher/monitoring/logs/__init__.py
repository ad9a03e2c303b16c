"""Reads a log of any size from disk, a screen at a time."""
