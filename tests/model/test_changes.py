"""New models from old: reparametrize, fix, segment, truncated and censored."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from support import (
    assert_formula,
    assert_reads,
    exponential,
    gamma,
    gev,
    normal,
    poisson,
    stated,
    weibull,
)

import symfisher as sf


def test_parameters_that_are_not_mentioned_stay():
    model = gamma().reparametrize({"b": "a/m"}, params="m > 0")
    assert [p.name for p in model.params] == ["a", "m"]
    assert_reads(model.fisher(), "Matrix([[polygamma(1, a) - 1/a, 0], [0, a/m**2]])")
    assert_reads(model.mean(), "m")


def test_a_name_may_be_used_again():
    assert_reads(exponential().reparametrize({"lam": "1/lam"}, params="lam > 0").mean(), "lam")


def test_new_parameters_are_held_to_the_old_domain():
    info = exponential().reparametrize({"lam": "t - 1"}, params="t").fisher()
    assert stated(info) == {"t > 1"}
    assert np.isnan(info.compile()(t=0.5))
    assert stated(exponential().reparametrize({"lam": "sqrt(t)"}, params="t").fisher()) == {"t > 0"}


def test_a_value_at_a_removable_singularity():
    kumaraswamy = sf.Model(
        pdf="a*b*x^(a - 1)*(1 - x^a)^(b - 1)", over="0 < x < 1", params="a > 0, b > 0"
    )
    want = mp.quad(lambda u: 2 * (1 - u) * (1 + mp.log(u) - u * mp.log(u) / (1 - u)) ** 2, [0, 1])
    assert_formula(kumaraswamy.fix(b=2).fisher(), float(want), a=1)
    assert_reads(kumaraswamy.fix(b=1).fisher(), "1/a**2")


def test_fixing_a_shape_settles_the_support():
    assert_formula(gev().fix(xi="-1/4", s=1).fisher(), float(0.75**2 * mp.gamma(0.5)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.fix(k=-1), "k > 0 never holds"),
        (lambda m: m.fix("kk"), "k"),
        (lambda m: m.fix("x"), "x is observed"),
        (lambda m: m.fix("k", "lam"), "every parameter"),
        (lambda m: m.reparametrize({"k": "-t"}, params="t > 0"), "never holds"),
        (lambda m: m.reparametrize({"k": "t"}, params="t > 0, u"), "depends on u"),
        (lambda m: m.reparametrize({"k": "x*t"}, params="t > 0"), "x"),
        (lambda m: m.segment([0, 0], [1, 1]), "direction .* zero"),
        (lambda m: m.segment([1], [1, 1]), "one entry for each"),
        (lambda m: m.segment([1, -1], [-1, -1]), "never holds|misses"),
        (lambda m: m.segment([1, 0], [1, -1]), "never holds"),
        (lambda m: m.segment([1, 1], [1, 1], param="k"), "param="),
        (lambda m: m.truncated(3, 2), "no room"),
        (lambda m: m.truncated(), "Give a limit"),
        (lambda m: m.censored(upper=-1), "no room"),
    ],
)
def test_bad_changes(change, message):
    with pytest.raises(sf.DeclarationError, match=message):
        change(weibull())


def test_a_segment_of_any_model():
    line = normal().between([1, 1], [0, 3])
    assert line.interval() == sp.Interval.open(-sp.oo, sp.Rational(3, 2))
    assert_reads(line.fisher(), "9/(3 - 2*theta)**2")
    assert np.isnan(line.fisher().compile()(theta=2))
    assert "s = 3 - 2*theta" in repr(line)
    with pytest.raises(sf.NoClosedFormError, match="matrix parameter"):
        line.fisher(form="logdet")


def test_a_segment_with_symbolic_ends():
    line = poisson().between("one", "zero", given="zero > 0, one > zero")
    assert_formula(line.fisher(), 9 / 2.5, one=4, zero=1, theta=0.5)
    assert str(line.interval().start) == "-zero/(one - zero)"


def test_truncation():
    want = mp.diff(lambda lam: mp.log(mp.quad(lambda x: mp.exp(-lam * x), [1, 3])), 0.5, 2)
    assert_formula(exponential().truncated("a", "b").fisher(), float(want), lam=0.5, a=1, b=3)
    assert_formula(poisson().truncated(lower=1).mean(), 2 / (1 - np.exp(-2)), lam=2)


def test_censoring_records_the_limit():
    model = exponential().censored(upper="c")
    assert_reads(model.mean(), "(1 - exp(-c*lam))/lam")
    assert_formula(model.score(), -3, lam=2, c=3, x=3)
    assert_formula(model.fix(c=1).fisher(), (1 - np.exp(-2)) / 4, lam=2)


def test_censored_counts():
    def cells(lam):
        seen = [mp.exp(-lam) * lam**k / mp.factorial(k) for k in range(3)]
        return [seen[0] + seen[1], seen[2], 1 - sum(seen)]

    want = sum(mp.diff(lambda lam, k=k: cells(lam)[k], 2) ** 2 / cells(2)[k] for k in range(3))
    assert_formula(poisson().censored(1, 3).fisher(), float(want), lam=2)
    assert_formula(poisson().censored(1, "c").fisher(), float(want), lam=2, c=3)
