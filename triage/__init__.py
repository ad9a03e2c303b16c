"""Turns a log into findings. It is private: the command line is the public interface."""
