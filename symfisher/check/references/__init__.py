"""What each kind of result should be, by numerics that start from the declaration."""
