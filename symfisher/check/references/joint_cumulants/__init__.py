"""References for joint cumulants of the derivatives of a log-likelihood, and for their uses."""
