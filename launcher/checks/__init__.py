"""Holds the checks before a launch, and the search for changes that pass them."""
