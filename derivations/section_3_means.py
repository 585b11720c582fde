"""Sections 2 and 3: any exponential family, by its canonical parameter, its mean and a segment.

The cumulant here is made up, and its mean map has no explicit inverse.
"""

from showing import require, show

import symfisher as sf

family = sf.ExponentialFamily(
    cumulant="-p*logdet(-s) + trace(a*s*b*s)/2",
    params="s in -PD(d)",
    given="p > 0, a in PD(d), b in PD(d)",
)
show("Proposition 2.4: the information is k''(s)", family.fisher(), steps=True)
show("Proposition 2.3: the mean is k'(s)", family.mean())
show("Proposition 2.3: the covariance, entry by entry", family.covariance())
show("Definition 2.3: the inverse mean map", family.inverse_mean())
show("(10): the variance function", family.variance_function())
show(
    "Theorem 2.1: a change of parameters",
    family.reparametrize({"s": "-inv(sigma)"}, "sigma in PD(d)").fisher(),
)
show("Theorem 3.1: J(m) is the inverse of V(m)", family.by_mean().fisher(coordinates="vech"))
line = family.by_mean().segment("A", "B")
show("Theorem 3.2: a segment of means", line.fisher())

pairing = show("Condition (15): <m, psi(m)> is not constant here", family.mean_times_canonical())
require(pairing.expr.has(*family.params), "the pairing should depend on s")

riesz = sf.ExponentialFamily(cumulant="-p*logdet(-s)", params="s in -PD(d)", given="p > 0")
show("Condition (15) holds without the quadratic term", riesz.mean_times_canonical())
show("Corollary 3.1", riesz.by_mean().segment("A", "B").fisher(form="logdet"), steps=True)
