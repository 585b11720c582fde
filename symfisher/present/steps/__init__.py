"""A derivation, as it is read."""
