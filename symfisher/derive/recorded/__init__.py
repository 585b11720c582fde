"""The information that is left when only part of a sample is recorded."""
