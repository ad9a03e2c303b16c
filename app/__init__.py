"""The window and the command line. Private: the command line is the public interface."""
