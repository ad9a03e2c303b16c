"""Reads what a run produces: its log, metrics, checkpoints and health."""
