"""From a log to findings. Private: the command line is the public interface."""
