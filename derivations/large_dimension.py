"""Beyond the paper: the information of a segment for each dimension, by Szegő's theorem."""

from showing import d, p, require, show

import symfisher as sf

wishart, gaussian = sf.families.wishart(d, p), sf.families.gaussian_covariance(d)
unit, beside = sf.identity(d), sf.tridiagonal(d, (0, 1))

closed = {
    "An autoregression in white noise": wishart.segment("ar1(d, r)", unit, given="0 < r < 1"),
    "Neighbours beside an autoregression": wishart.segment(beside, "ar1(d, r)", given="0 < r < 1"),
    "Five diagonals": gaussian.segment("banded(d, (0, a, b))", unit, given="a, b"),
}
for title, line in closed.items():
    limit = show(title, line.limit(), steps=True)
    require(limit.is_closed_form, f"{title}: the limit should be closed")

show(
    "Seven diagonals leave one integral", wishart.segment(sf.banded(d, (0, 1, 1, 1)), unit).limit()
)
