"""A formula in matrices or sequences at one point, as operations on whole arrays."""
