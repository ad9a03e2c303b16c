"""Holds the window and the command line. Its modules are private."""
