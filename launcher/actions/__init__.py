"""Holds what users do with Trainmedic. The window and the command line both call these."""
