"""A task stays inside its boundary."""
