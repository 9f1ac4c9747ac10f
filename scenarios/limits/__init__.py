"""Each limit holds for the whole task."""
