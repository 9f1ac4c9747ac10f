"""Survey real sandboxes, and write the matrix in reports/."""
