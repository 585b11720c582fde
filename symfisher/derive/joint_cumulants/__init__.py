"""Joint cumulants of the derivatives of a log-likelihood, and what is made of them."""
