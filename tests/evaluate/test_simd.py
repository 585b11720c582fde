"""The functions that numba runs in vector registers, against mpmath."""

import mpmath
import numpy as np
import pytest

from symfisher.evaluate.backends.jitting import load, loop

SMALL = np.geomspace(1e-200, 1, 40)
FAR = [28.5, 1e3, 1e120, 1e300]
POINTS = {
    "exp": [*np.linspace(-700, 700, 57), *SMALL, -1e300],
    "expm1": [*np.linspace(-60, 60, 57), *SMALL, *-SMALL, 700, -1e300],
    "log": [*np.geomspace(1e-310, 1e308, 57), *np.linspace(0.5, 2, 24)],
    "log1p": [*SMALL, *-SMALL[:-1], *FAR],
    "gamma": [*np.linspace(0.01, 12, 57), 1e-100, 30.5],
    "erf": [*np.linspace(-7, 7, 57), *SMALL, *FAR],
    "erfc": [*np.linspace(-7, 12, 57), *FAR, -1e120],
}


@pytest.mark.parametrize("name", POINTS)
def test_values(name):
    run = loop(
        "def run(out, x):\n    for i in range(len(x)):\n        out[i] = f(x[i])\n",
        load(f"def f(x: Real) -> Real: return {name}(x)\n", uses_simd=True),
    )
    x = np.array(POINTS[name])
    run(found := np.empty_like(x), x)
    with mpmath.workdps(30):
        # mpmath cannot expand erfc at 1e300, and it is 0 in doubles long before.
        capped = np.clip(x, -1e3, 1e3) if name.startswith("er") else x
        expected = [float(getattr(mpmath, name)(mpmath.mpf(value))) for value in capped]
    np.testing.assert_allclose(found, expected, rtol=3e-14)
