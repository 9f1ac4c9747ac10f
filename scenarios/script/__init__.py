"""Scenarios for runtimes that take JavaScript."""
