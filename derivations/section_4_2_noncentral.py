"""Section 4.2: the noncentral Wishart laws, from -p logdet(-s) + tr(a (-s)⁻¹)."""

import sympy as sp
from showing import confirm, d, p, require, show

import symfisher as sf

family = sf.families.noncentral_wishart(d, p, "a")
show("(31): the mean", family.mean())
show("(32): the covariance, entry by entry", family.covariance())
show("(32): the variance function", family.variance_function(), steps=True)
show("The inverse mean map for any a, singular or not", family.inverse_mean())

invertible = sf.ExponentialFamily(
    cumulant="-p*logdet(-s) + trace(a*inv(-s))", params="s in -PD(d)", given="p > 0, a in PD(d)"
)
show("(33): the inverse mean map for invertible a", invertible.inverse_mean())
show("A segment of means", family.by_mean().segment("A", "B").fisher())

pairing = show("Condition (15) fails, so (17) does not apply", family.mean_times_canonical())
require(pairing.expr.has(sp.MatrixSymbol), "the pairing should depend on s")

alpha, beta = sp.symbols("alpha beta", positive=True)
unit = sf.identity(d)
line = sf.families.noncentral_wishart(d, p, unit).by_mean().segment(alpha * unit, beta * unit)
found = show("The example with a = I", line.fisher()).expr

(theta,) = line.params
root = sp.Symbol("R", positive=True)  # the square root of alpha theta + beta + p²/4
mean = root**2 - p**2 / 4
printed = alpha**2 * d / ((p**2 + 2 * mean) * root - 2 * p * mean - p**3 / 2)
confirm("it is the paper's formula", found.subs(theta, (mean - beta) / alpha).expand(), printed)
