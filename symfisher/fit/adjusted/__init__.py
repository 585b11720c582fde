"""Fits by adjusted scores, whose roots have no mean or no median bias in 1/n."""
