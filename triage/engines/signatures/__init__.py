"""Recognises known messages by the catalogue's signatures."""
