"""Imports a shell script without running it, patches it, and writes one."""
