"""Sequences as arguments of compiled formulas, and on the command line."""

import pickle
import tracemalloc

import mpmath
import numpy as np
import pytest
from model.indexed.designs import INDEX, X, regression, signal

import symfisher as sf
from symfisher.cli import main


@pytest.fixture(scope="module")
def slope():
    return signal("b0 + b1*x[i]", "b0, b1", "x[i], s2 > 0").crlb("b1")


def test_the_last_axis_never_broadcasts(slope):
    bound, s2 = pickle.loads(pickle.dumps(slope.compile())), np.array([1, 2, 3, -4])
    np.testing.assert_allclose(bound(x=X, s2=s2), [1 / 5.25, 2 / 5.25, 3 / 5.25, np.nan])
    designs = np.array([X, [0, 0, 1, 1]])
    np.testing.assert_allclose(bound(x=designs, s2=s2[:3, None]), s2[:3, None] / [5.25, 1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"x": X, "N": 5}, "x has 4 entries, but the index has N = 5"),
        ({"x": 2.0}, "x is a sequence"),
        ({"N": 4}, "No value was given for x"),
    ],
)
def test_faulty_calls(slope, values, message):
    with pytest.raises(sf.ArgumentError, match=message):
        slope.compile()(s2=1, **values)


def test_sequences_share_a_length():
    information = signal("a*x[i]", "a", "x[i], v[i] > 0", cov="v[i]").fisher().compile()
    with pytest.raises(sf.ArgumentError, match="x has 4 and v has 2"):
        information(x=X, v=[1, 2])
    assert np.isnan(information(x=X, v=[1, 2, -1, 1]))


@pytest.mark.parametrize("x", [[1.0], [], [0.1, 0.1, 0.1], [1, np.nan, 2]])
def test_a_design_without_a_bound(slope, x):
    assert np.isnan(slope.compile()(x=x, s2=1))


def test_cancellation_between_sums(slope):
    assert slope.compile()(x=1e9 + np.array(X), s2=1) == pytest.approx(1 / 5.25, rel=1e-12)
    with mpmath.workdps(40):
        assert abs(slope.compile("mpmath")(x=X, s2=1) * 21 - 4) < 1e-38


def test_a_term_that_is_a_limit():
    information = signal("x[i]^b", "b > 0", "x[i] >= 0", cov=1).fisher()
    for backend in ("numpy", "mpmath"):
        found = information.compile(backend)(x=[0, 1, 2], b=2)
        assert float(found) == pytest.approx(16 * np.log(2) ** 2)


def test_conditions_hold_at_every_index():
    model = signal(0, "a, b", None, cov="a + b*i")
    found = model.fisher().compile()(a=3, b=-1, N=[2, 3, 4])[:, 0, 0]
    np.testing.assert_allclose(found, [(1 / 9 + 1 / 4) / 2, (1 / 9 + 1 / 4 + 1) / 2, np.nan])


@pytest.mark.parametrize("b1", [0.5, 400])
def test_a_million_observations(b1):
    information = regression("exp(eta*y)/(1 + exp(eta))", "y in 0..1").fisher().compile()
    x = np.random.default_rng(0).normal(size=10**6)
    tracemalloc.start()
    found = information(x=x, b0=1, b1=b1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rows, small = np.stack([x**0, x], axis=1), np.exp(-abs(1 + b1 * x))
    np.testing.assert_allclose(found, rows.T * (small / (1 + small) ** 2) @ rows, rtol=1e-10)
    assert peak < 2 * x.nbytes


def test_a_long_score_at_its_root():
    score = signal("b*x[i]", "b, s2 > 0", "x[i]").score().compile()
    x, noise = np.random.default_rng(0).normal(size=(2, 200_000))
    b = x @ (x + noise) / (x @ x)
    found = score(x=x, y=x + noise, b=[b, 1], s2=np.mean((x + noise - b * x) ** 2))
    assert abs(found[0]).max() < 1e-7 < abs(found[1]).min()


LINE = [
    "--mean",
    "b0 + b1*x[i]",
    "--cov",
    "s2",
    "--params",
    "b0, b1",
    "--given",
    "x[i] > 0, s2 > 0",
]


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        ([*LINE, "--target", "b1", "--at", "x=[1/2,1,2,3.5],s2=1.5"], 0, "0.285714285714286"),
        ([*LINE, "--at", "x=[1,-1],s2=1"], 1, "not at x = -1"),
        ([*LINE, "--at", "x=2,s2=1"], 1, "a sequence takes a list"),
        (
            ["--mean", "exp(I*a*i)", "--cov", "2", "--complex", "--params", "a", "--at", "N=3"],
            0,
            "0.2",
        ),
        (["exp(-x/m)/m", "--over", "x > 0", "--params", "m > 0"], 0, "m**2/N"),
        (["--mean", "a", "--params", "a"], 2, "--cov"),
        (["norm"], 2, "--index does not go"),
    ],
)
def test_command_line(capsys, arguments, status, shown):
    assert main(["crlb", *arguments, "--index", INDEX]) == status
    assert shown in "".join(capsys.readouterr())
