"""Words the things that the window and the command line both show."""
