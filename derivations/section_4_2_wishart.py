"""Section 4.2: the Wishart laws, from the cumulant -p logdet(-s)."""

from showing import d, p, show

import symfisher as sf

canonical = sf.ExponentialFamily(cumulant="-p*logdet(-s)", params="s in -PD(d)", given="p > 0")
show("The information about s", canonical.fisher(), steps=True)

wishart = sf.families.wishart(d, p)
show("The mean", wishart.mean())
show("(27): the inverse mean map", wishart.inverse_mean())
show("(28): the variance function", wishart.variance_function())
show("The information about the mean", wishart.by_mean().fisher())
show("The information about the scale", wishart.fisher())
show("Condition (15)", wishart.mean_times_canonical())

line = wishart.segment("C", "D", given="C in Sym(d), D in PD(d)")
for form in ("trace", "logdet", "eigenvalues"):
    show(f"Theorem 4.2, by {form}", line.fisher(form=form), steps=form == "eigenvalues")

ends = "sigma1 in PD(d), sigma2 in PD(d)"
show("Corollary 4.6", wishart.between("sigma1", "sigma2", given=ends).fisher())
for structure in (sf.circulant, sf.tridiagonal):
    line = wishart.segment(structure(d, bands=(0, 1)), sf.identity(d))
    show(f"Corollary 4.7, {structure.__name__}", line.fisher(form="eigenvalues"))
