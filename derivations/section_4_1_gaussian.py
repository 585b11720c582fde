"""Section 4.1: the Gaussian covariance, from the cumulant -logdet(s)/2 of -x xᵀ/2."""

from showing import d, show

import symfisher as sf

gaussian = sf.families.gaussian_covariance(d)
show("(18): the cumulant", gaussian.cumulant())
show("(19): the mean of the statistic", gaussian.mean())
show("The inverse mean map", gaussian.inverse_mean())
show("(20): the variance function, on symmetric directions", gaussian.variance_function())
show("The covariance, entry by entry", gaussian.by_mean().covariance())
show("The information about the mean", gaussian.by_mean().fisher())
show("Corollary 4.1", gaussian.fisher(), steps=True)
show("The same about the lower triangle", gaussian.fisher(coordinates="vech"))

line = gaussian.segment("C", "D", given="C in Sym(d), D in PD(d)")
show("Corollary 4.2", line.fisher(form="trace"))
show("Corollary 4.3", line.fisher(form="logdet"), steps=True)
show("Theorem 4.1", line.fisher(form="eigenvalues"))
show(
    "Theorem 4.1 for a base that need not be definite",
    gaussian.segment("C", "D").fisher(form="eigenvalues"),
)

for title, structure in (("Corollary 4.4", sf.circulant), ("Corollary 4.5", sf.tridiagonal)):
    line = gaussian.segment(structure(d, bands=(0, 1)), sf.identity(d))
    show(title, line.fisher(form="eigenvalues"), steps=True)
    print("theta lies in", line.interval())
