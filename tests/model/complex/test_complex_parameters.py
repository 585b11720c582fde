"""A complex parameter in a scalar model: a tone in circular noise (Rife and Boorstyn)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfisher as sf


@pytest.fixture(scope="module")
def tone():
    return sf.Gaussian(
        mean="c*exp(I*w*n)",
        cov="v",
        params="c in C, w",
        given="v > 0",
        index="n in 0..N-1",
        complex=True,
    )


def test_the_bounds_of_a_tone(tone):
    at = {"c": 1 + 2j, "v": 3, "N": 8}
    assert tone.crlb("w").compile()(**at) == pytest.approx(6 * 3 / (5 * 8 * 63))
    assert tone.crlb("abs(c)").compile()(**at) == pytest.approx(3 / 16)
    assert tone.crlb("arg(c)").compile()(**at) == pytest.approx(3 * 15 / (5 * 8 * 9))
    assert np.trace(tone.crlb("c").compile()(**at)) == pytest.approx(3 / 16 + 3 * 15 / (8 * 9))


def test_a_complex_name_stands_for_both_parts(tone):
    known = 3 / (5 * 2 * sum(n**2 for n in range(8)))
    assert float(tone.fix(c=1 + 2j, v=3, N=8).crlb()) == pytest.approx(known)
    assert float(tone.fix("c").crlb().subs(c="1 + 2*I", v=3, N=8)) == pytest.approx(known)
    assert_allclose(tone.fisher().block("c").compile()(v=2, N=8), 8 * np.eye(2))
    assert not tone.are_orthogonal("c", "w")
    assert tone.crlb("w").check("6*v/(abs(c)^2*N*(N^2 - 1))")
    polar = tone.reparametrize({"c": "A*exp(I*phi)"}, "A > 0, phi")
    assert polar.crlb("w").check("6*v/(A^2*N*(N^2 - 1))")


def test_a_known_complex_sequence():
    pilot = np.exp(1j * np.arange(6) ** 2) * np.arange(6)
    channel = sf.Gaussian(
        mean="h*s[n]", cov=2, params="h in C", given="s[n] in C", index="n in 0..N-1", complex=True
    )
    assert_allclose(channel.crlb().compile()(s=pilot), np.eye(2) / 55)
    data = channel.sample(at={"h": 1 - 1j, "s": pilot}, seed=0)
    found, least_squares = channel.fit({"y": data, "s": pilot}).estimate, pilot.conj() @ data / 55
    assert found["h_re"] + 1j * found["h_im"] == pytest.approx(least_squares)


def test_a_density_of_a_complex_observation():
    law = sf.Model(pdf="exp(-|z - c|^2/v)/(pi*v)", over="z in C", params="c in C, v > 0")
    assert_allclose(law.fisher().compile()(v=2), np.diag([1, 1, 1 / 4]))


def test_a_complex_regression():
    noise = sf.Gaussian(mean="c", cov=2, params="c in C", complex=True)
    linear = noise.regression({"c": "X*b"}, params="b in C(k)", given="X in R(N, k)")
    design = np.array([[1, 0], [1, 1], [1, 3]])
    assert_allclose(linear.fisher().block("b_im").compile()(X=design), design.T @ design)
