"""Functions of a sample, and what can be said of their laws."""
