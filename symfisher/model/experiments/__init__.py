"""Experiments that are made of other models: regressions, and several joined."""
