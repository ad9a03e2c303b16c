"""Checks, starts and watches runs. It is private: the command line is the public interface."""
