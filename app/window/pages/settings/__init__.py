"""Holds the Settings page."""
