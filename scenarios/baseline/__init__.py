"""Ordinary programs run, and are reported faithfully."""
