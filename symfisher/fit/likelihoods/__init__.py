"""Log-likelihoods of samples, as functions of a flat point."""
