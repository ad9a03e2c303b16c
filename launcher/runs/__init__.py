"""A run is a folder: its records, its supervisor and its readings."""
