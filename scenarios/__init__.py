"""What is checked. Each folder is an area; each module reads as the specification of its promise."""
