"""Values of formulas with sums over an index."""
