"""Adapters: how to reach a sandbox."""
