"""Holds the built-in trainer. It runs in the user's interpreter, so it never imports trainmedic."""
