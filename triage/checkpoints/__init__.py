"""Reads checkpoints without torch, and without running anything in them."""
