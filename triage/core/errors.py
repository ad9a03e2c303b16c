"""Defines the one kind of error that is worded for the user."""


class UserError(Exception):
    """Says why a job cannot be done. The message is shown without a traceback."""
