"""The checker's own integrals and sums."""
