"""Says which options a framework has, and what a command makes of them."""
