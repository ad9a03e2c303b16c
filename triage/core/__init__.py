"""Holds what every layer shares: findings, roles, errors and secrets."""
