"""Holds the window's pages."""
