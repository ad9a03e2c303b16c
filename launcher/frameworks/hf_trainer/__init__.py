"""Holds what the frameworks that are built on Hugging Face's Trainer share."""
