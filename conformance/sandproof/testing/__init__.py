"""What the bundled scenarios share. Your own scenarios can use all of it."""
