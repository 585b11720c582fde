"""The points at which a formula is tried."""
