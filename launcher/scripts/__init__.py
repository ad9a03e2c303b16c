"""Shell scripts: importing one without running it, patching it, and writing one."""
