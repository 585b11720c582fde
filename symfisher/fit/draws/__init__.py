"""Random observations."""
