"""Watching runs: the log, the plots, the GPUs, the queue and comparisons."""
