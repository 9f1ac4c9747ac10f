"""Break part of a sandbox, with no help from it and no effect on any other process."""
