"""A run's numbers: its metrics, its readings, its pace and its health."""
