"""Witnesses: they see effects from outside the sandbox."""
