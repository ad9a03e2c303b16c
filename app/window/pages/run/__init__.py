"""Shows one run."""
