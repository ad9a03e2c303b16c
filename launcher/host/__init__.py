"""Reads and writes this machine: its data folder, environments, processes and GPUs."""
