"""Asks a language model about a failure, at an endpoint that the user entered."""
