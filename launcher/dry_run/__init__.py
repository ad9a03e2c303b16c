"""Runs the user's program on the CPU, as far as it goes without weights, and says what it found."""
