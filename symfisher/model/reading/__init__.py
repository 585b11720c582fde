"""The arguments of a model's methods, read in its symbols."""
