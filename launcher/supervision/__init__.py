"""Starts, queues, watches and stops the processes of runs."""
