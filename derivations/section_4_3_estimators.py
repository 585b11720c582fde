"""Section 4.3: estimators along a segment, and the open question of Remark 4.3."""

import sympy as sp
from showing import confirm, d, p, require, show

import symfisher as sf

wishart, gaussian = sf.families.wishart(d, p), sf.families.gaussian_covariance(d)

means = wishart.by_mean()
bound = show("Proposition 4.1: the bound for the mean", means.crlb(n=1))
require(bound.expr == means.covariance().expr, "the bound should be the covariance of one draw")
print("Confirmed: it is the covariance of one draw, so the sample mean is efficient")

estimator = means.segment("A", "B").estimator(weight="W")
show("The estimator with weight W", estimator.formula)
show("It is unbiased", estimator.mean())
show("(35): its variance", estimator.variance(), steps=True)
show("(36): the bound", estimator.bound())

cases = {
    "(1a)": gaussian.by_mean().segment("A", "c*A", given="A in -PD(d), c"),
    "(1b)": means.segment("A", "c*A", given="A in PD(d), c"),
    "(2a)": gaussian.segment("C", "c*C", given="C in PD(d), c"),
    "(2b)": wishart.segment("C", "c*C", given="C in PD(d), c"),
}
for part, line in cases.items():
    estimator = line.estimator()
    show(f"Theorem 4.3 {part}: the estimator", estimator.formula)
    show(f"Theorem 4.3 {part}: its variance", estimator.variance())
    confirm("it is efficient", estimator.efficiency(), 1)

line = means.segment("A", "B", given="B in PD(d)")
show("Remark 4.3: the efficiency of the weight inv(A)", line.estimator().efficiency())
show("The same by eigenvalues", line.estimator().efficiency(form="eigenvalues"))
print("""
With b = 1/a and x = (theta + b)², that is d²/(sum x * sum 1/x). The denominator exceeds d² by the
sum, over pairs of eigenvalues, of x1/x2 + x2/x1 - 2.""")
theta, b1, b2 = sp.symbols("theta b1 b2", real=True)
x1, x2 = (theta + b1) ** 2, (theta + b2) ** 2
square = ((b1 - b2) * (2 * theta + b1 + b2)) ** 2 / (x1 * x2)
confirm(f"each pair adds {square}", x1 / x2 + x2 / x1 - 2, square)
print("""That vanishes on an interval of theta only if b1 = b2. So the answer is no: the weight
inv(A) is efficient on an interval only if B is a multiple of A.""")

line = gaussian.segment([[1, 0], [0, -1]], sf.identity(2))
efficiency = show("It can be efficient at a single point", line.estimator().efficiency())
confirm("it is 1 at theta = 0", efficiency.expr.subs(line.params[0], 0), 1)

line = means.segment("A", "B")
weight = show("Another weight is efficient at any chosen point t", line.best_weight(at="t"))
show("Its efficiency", line.estimator(weight).efficiency())

line = means.segment("outer(u)", "B", given="u in R(d), B in PD(d)")
estimator = line.estimator(line.best_weight(at=0))
show("For a direction of rank one, one weight serves every theta", estimator.formula)
confirm("it is efficient, though B is no multiple of A", estimator.efficiency(), 1)
