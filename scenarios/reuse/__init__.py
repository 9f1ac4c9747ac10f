"""A task leaves nothing for the next one, for its neighbours, or on the host."""
