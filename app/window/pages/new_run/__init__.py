"""Holds the New run page: forms, imports, presets and live checks."""
