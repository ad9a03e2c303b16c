"""Settings, checks, runs and readings. Private: the command line is the public interface."""
