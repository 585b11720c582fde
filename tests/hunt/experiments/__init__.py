"""Generators of experiments, each with its information by numerics of its own."""
