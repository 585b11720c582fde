"""Beyond the paper: its cosine sums without a sum, their limit, and other structures."""

from showing import d, p, show

import symfisher as sf

wishart, unit = sf.families.wishart(d, p), sf.identity(d)

for structure in (sf.circulant, sf.tridiagonal):
    line = wishart.segment(structure(d, bands=(0, 1)), unit)
    show(f"The {structure.__name__} segment", line.fisher(form="closed"), steps=True)
    print("theta lies in", line.interval())
    show("Its information per dimension, as d grows", line.limit())

lines = {
    "Equal correlations": wishart.segment(sf.ones(d) - unit, unit),
    "A spike": wishart.segment("outer(u)", "D", given="u in R(d), D in PD(d)"),
    "Wider bands": wishart.segment(sf.circulant(d, (0, 0, 1)), sf.circulant(d, (3, 1))),
    "A grid": sf.families.wishart("k*l", p).segment(
        "kron(tridiagonal(k, (0, 1)), identity(l)) + kron(identity(k), tridiagonal(l, (0, 1)))",
        "identity(k*l)",
    ),
}
for title, line in lines.items():
    show(title, line.fisher())
    print("theta lies in", line.interval())
