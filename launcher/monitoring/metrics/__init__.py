"""Reads a run's numbers: its metrics, its readings and its pace."""
