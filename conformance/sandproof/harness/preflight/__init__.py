"""Find out what a sandbox is like, before any scenario runs."""
