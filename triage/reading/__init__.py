"""Turns files and pastes into cleaned, numbered lines."""
