"""Holds the engines that recognise and explain what a log shows."""
