"""Lay a program of each kind into the workspace, and talk to it while it runs."""
