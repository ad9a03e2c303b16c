"""Holds a driver for each kind of program.

A driver's `prepare(plan)` hooks into the framework before the program starts. Its hooks report what
they see, and end with `events.finish` or `events.give_up`.
"""
