"""Installs packages into overlays: folders that only the runs which name them can see."""
