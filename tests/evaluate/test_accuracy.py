"""The forms in floating point must be right by themselves, without ball arithmetic."""

import tracemalloc
import zlib

import numpy as np
import pytest
import sympy as sp
from export.cases import NAMES, assert_accurate, by_mpmath, hard, written_out

from symfisher import families
from symfisher.evaluate.accuracy.ranges import declared_intervals
from symfisher.evaluate.arguments import keyword_for
from symfisher.evaluate.evaluator import Evaluator


@pytest.mark.parametrize("name", NAMES)
def test_hard_cases(name, monkeypatch):
    formula, arguments, expected = hard(name)
    function = formula.compile()
    for _ in range(2):  # the second call with plain numbers takes a shortcut
        points = zip(*(values.tolist() for values in arguments.values()), strict=True)
        one_by_one = [function(**dict(zip(arguments, row, strict=True))) for row in points]
        assert_accurate(np.array(one_by_one), expected)
    monkeypatch.delattr(Evaluator, "carefully")
    many = function(**{key: np.tile(values, 100) for key, values in arguments.items()})
    assert_accurate(many[-len(expected) :], expected)


def spread_points(formula, count, seed):
    """From 1e-3 to 1e3, or at such odds inside an interval."""
    generator, points = np.random.default_rng(seed), {}
    for symbol, (low, high) in declared_intervals(formula._result.valid_domain).items():
        size = 10 ** generator.uniform(-3, 3, count)
        signed = size * generator.choice([-1, 1], count)
        if symbol.is_integer:
            values = np.ceil(low + size)
        elif high - low < 1e300:
            values = low + (high - low) * size / (1 + size)
        else:
            values = (
                low + size
                if low >= 0
                else np.where((low < signed) & (signed < high), signed, -signed)
            )
        points[keyword_for(symbol.name)] = values
    return points


# One of each kind of difficulty that the catalogue holds.
@pytest.mark.parametrize(
    "name",
    [
        "betaprime",
        "bivariate_normal",
        "boltzmann",
        "bradford",
        "burr",
        "f",
        "fatiguelife",
        "gb2",
        "genextreme",
        "gennorm",
        "hurdle_poisson",
        "kappa3",
        "logser",
        "mielke",
        "nakagami",
        "planck",
        "rdist",
        "truncpareto",
        "wrapcauchy",
        "zero_inflated_poisson",
    ],
)
def test_catalogue_over_six_decades(name):
    formula = families.named(name)().fisher()
    points = spread_points(formula, 600, zlib.crc32(name.encode()))
    expected = by_mpmath(
        written_out(formula), {key: values[:8] for key, values in points.items()}, 96
    )
    finite = np.isfinite(expected).all(axis=tuple(range(1, expected.ndim)))
    assert_accurate(formula.compile()(**points)[:8][finite], expected[finite])


def test_a_point_does_not_depend_on_its_neighbours():
    function = families.t().fisher().compile()
    df = 10 ** np.random.default_rng(0).uniform(-2, 8, 50_000)
    df[::7] *= -1
    whole = function(df=df, scale=2)
    assert np.isnan(whole[::7]).all()
    np.testing.assert_array_equal(function(df=df[20_000:20_100], scale=2), whole[20_000:20_100])


def test_broadcasting_and_conversion_take_no_copy_of_the_inputs():
    a, b = sp.symbols("a b", positive=True)
    function = families.gamma().crlb(target=a * b, given="b > 0").compile()
    shapes, factors = np.arange(1, 2001, dtype=np.int32)[:, None], np.ones(2000, np.float32)
    function(a=shapes, b=factors[:2])
    tracemalloc.start()
    found = function(a=shapes, b=factors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * found.nbytes
    assert found[0, -1] == pytest.approx(1 / (np.pi**2 / 6 - 1), rel=1e-13)
    assert (found == found[:, :1]).all()
