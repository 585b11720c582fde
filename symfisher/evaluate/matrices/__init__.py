"""Values of formulas in matrices and sequences.

`problem` lowers a formula with the rules of `structure`, after the rewrites of `stable`. The pass
of `certified` puts rough factorisations and their residuals in place of exact ones, so that every
arithmetic needs only sums and products. `evaluator` tries doubles, double-doubles and balls.
"""
