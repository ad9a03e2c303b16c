"""Helpers that tests and the screenshot script share."""
