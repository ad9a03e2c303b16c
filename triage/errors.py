"""The one kind of error that is worded for the user."""


class UserError(Exception):
    """A job that cannot be done. The message says why, and is shown without a traceback."""
