"""Numbers from data: maximum likelihood, sampling and simulation."""
