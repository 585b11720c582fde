"""Estimators in sample means: their moments, the efficient ones, and maximum likelihood."""
