"""Nothing outlives a task, or holds up its result."""
