"""The integrals and infinite sums that a formula leaves open."""
