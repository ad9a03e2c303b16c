"""Checkpoints as runs meet them: before a resume, after a refusal, and converted."""
