"""Decide a release from receipts alone."""
