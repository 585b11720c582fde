"""Beyond the paper: its Section 4.2 for Hermitian matrices, each held as H.real + H.imag."""

from showing import confirm, d, p, show

import symfisher as sf

wishart = sf.families.complex_wishart(d, p)
show("The mean", wishart.mean())
show("The inverse mean map", wishart.inverse_mean())
show("The variance function", wishart.variance_function())
show("The information about the scale", wishart.fisher(), steps=True)
pairing = show("Condition (15)", wishart.mean_times_canonical())
confirm("The pairing is -p d, as for real matrices", pairing, -p * d)

line = wishart.segment("C", "D", given="D in HPD(d)")
for form in ("trace", "logdet"):
    show(f"Theorem 4.2, by {form}", line.fisher(form=form))

ray = wishart.segment("D", "c*D", given="D in HPD(d), c > 0").estimator()
confirm("Theorem 4.3: the estimator on a ray is efficient", show("Efficiency", ray.efficiency()), 1)
