"""A sandbox that breaks stays closed, and says so."""
