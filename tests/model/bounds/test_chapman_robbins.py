"""Bounds without regularity, against published values and searches in NumPy."""

import pickle

import mpmath
import numpy as np
import pytest
from export.runners import run
from scipy import integrate, optimize, stats
from support import assert_close, assert_reads, stated

import symfisher as sf
from symfisher.derive.chapman_robbins import Side

F = sf.families
BEST = -optimize.minimize_scalar(lambda u: -(u**2) / np.expm1(u), bracket=(1, 2), tol=1e-10).fun


def at(formula, **point):
    assert formula.quick_check.ok
    assert formula.latex()
    assert formula.steps.latex()
    return formula.compile()(**point)


def highest(ratio, lower, upper):
    steps = np.linspace(lower, upper, 42)[1:-1]
    best, width = max(steps, key=ratio), steps[1] - steps[0]
    limits, options = (best - width, best + width), {"xatol": 1e-9}
    return -optimize.minimize_scalar(lambda h: -ratio(h), bounds=limits, options=options).fun


def uniform():
    return sf.Model(pdf="1/t", over="0 < x < t", params="t > 0")


def test_the_remedy_for_a_moving_support():
    with pytest.raises(sf.NotRegularError, match=r"chapman_robbins\(\)"):
        uniform().crlb()
    assert_reads(uniform().chapman_robbins(), "t**2/4")
    both = sf.Model(pdf="exp(-(x - a)/s)/s", over="x > a", params="a, s > 0")
    with pytest.raises(sf.NotRegularError, match="With one parameter left, chapman_robbins"):
        both.crlb()
    bound = both.fix("s").chapman_robbins(n="n")
    assert_close(at(bound, s=[1, 1e-30, 1e30], n=7) / [1, 1e-60, 1e60], [BEST / 49] * 3)


def test_the_remedy_for_an_infinite_information():
    model = sf.Model(pdf="(x - c)*exp(c - x)", over="x > c", params="c")
    with pytest.raises(sf.NotRegularError, match=r"chapman_robbins\(\)"):
        model.crlb()

    def ratio(h):
        return h**2 / (integrate.quad(lambda u: u**2 / (u + h) * np.exp(h - u), 0, np.inf)[0] - 1)

    assert_close(at(model.chapman_robbins()), highest(ratio, 0, 6), 1e-8)


def test_the_remedy_for_an_integer():
    tanks = sf.Model(pdf="1/N", over="x in 1..N", params="N in 1..oo")
    for ask in (tanks.crlb, tanks.score, tanks.mle, lambda: tanks.fit([1, 2])):
        with pytest.raises(sf.NotRegularError, match=r"Move N to given=.*chapman_robbins\(\)"):
            ask()
    with pytest.raises(sf.NotRegularError, match="integer values"):
        tanks.simulate("mle", {"N": 5}, n=3)
    with pytest.raises(sf.DeclarationError, match="is an integer"):
        tanks.reparametrize({"N": "2*t"}, "t > 0")
    sizes = np.array([1, 2, 5, 1001, 10**7])
    assert_close(at(tanks.chapman_robbins(), N=sizes), sizes**2 // 4)
    with pytest.raises(sf.NotRegularError, match="integer values"):
        sf.Gaussian(mean="m*s", cov="1", params="m in 0..oo", given="s in R(d)")


def test_hammersley_s_integer_mean():
    model = sf.Gaussian(mean="m", cov="v", params="m in -oo..oo", given="v > 0")
    assert_reads(model.chapman_robbins(n="n"), "1/(exp(n/v) - 1)")


def test_two_sides_that_tie():
    bound = F.poisson().reparametrize({"mu": "k"}, "k in 1..oo").chapman_robbins()
    assert_close(at(bound, k=[1, 5]), 1 / np.expm1([1, 1 / 5]))


def test_the_number_of_trials():
    pdf = "binomial(N, x)*p^x*(1 - p)^(N - x)"
    model = sf.Model(pdf=pdf, over="x in 0..N", params="N in 1..oo", given="0 < p < 1")
    chances = stats.binom.pmf(np.arange(9), np.arange(1, 9)[:, None], 0.3)
    ratios = np.arange(7, 0, -1) ** 4 / ((chances[:-1] ** 2 @ (1 / chances[-1])) ** 2 - 1)
    changes = (64 - np.arange(1, 8) ** 2) ** 2 / np.arange(7, 0, -1) ** 4
    assert_close(at(model.chapman_robbins("N^2", n=2), N=8, p=0.3), max(ratios * changes))


def test_a_supremum_that_stays():
    bound = uniform().chapman_robbins(n="n")
    assert not bound.is_closed_form
    want = [highest(lambda h, n=n: h**2 / ((1 - h) ** -n - 1), 0, 1) for n in (1, 2, 10)]
    assert_close(at(bound, t=3, n=[1, 2, 10]), 9 * np.array(want))
    assert_close(at(bound, t=1, n=10**9), BEST / 1e18, 1e-8)
    assert bound.verify().ok
    assert bound.subs(n=2).check(uniform().chapman_robbins(n=2))
    assert_close(at(pickle.loads(pickle.dumps(bound)).diff("t"), t=1, n=1), 1 / 2)
    assert r"\sup" in sf.report(bound)
    with mpmath.workdps(40):
        exact = (5 * mpmath.sqrt(5) - 11) / 2
        assert abs(bound.compile("mpmath")(t=1, n=2) - exact) < 1e-38


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_code(language, tmp_path):
    tanks = sf.Model(pdf="1/N", over="x in 1..N", params="N in 1..oo")
    cases = {
        "f": (uniform().chapman_robbins(n="n"), {"t": [1.0, 2], "n": [3.0, 1000]}),
        "g": (tanks.chapman_robbins(), {"N": [1.0, 7, 100]}),
        "h": (F.poisson().chapman_robbins("exp(-mu)", n=3), {"mu": [0.1, 1, 20]}),
    }
    cases = {k: (f, {name: np.array(x) for name, x in xs.items()}) for k, (f, xs) in cases.items()}
    curve = sf.Gaussian(mean="[exp(m), m]", cov="1/100", params="m")  # a short step cancels to 0
    cases["k"] = (curve.chapman_robbins(), {"m": np.array([1.0, -1, 2])})
    cases["l"] = (F.gamma().fix(scale=1).chapman_robbins(n=3), {"a": np.array([1.0, 2, 5])})
    calls = [(f.code(language, name), name, point) for name, (f, point) in cases.items()]
    for found, (f, point) in zip(run(language, tmp_path, calls), cases.values(), strict=True):
        assert_close(found, f.compile()(**point), 1e-8)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (F.poisson, None),
        (F.bernoulli, None),
        (F.exponential, "1/lam"),
        (lambda: F.cauchy().fix("scale"), None),
        (lambda: sf.ExponentialFamily(cumulant="exp(s)", params="s"), "exp(s)"),
        (lambda: sf.Gaussian(mean="a*i", cov="1", params="a", index="i in 1..N"), None),
        (lambda: sf.Gaussian(mean="a*s", cov="C", params="a", given="s in R(d), C in PD(d)"), None),
    ],
)
def test_where_it_is_the_cramer_rao_bound(model, target):
    bound = model().chapman_robbins(target, n="n")
    assert bound.quick_check.ok
    assert bound == model().crlb(target, n="n")


def test_where_it_is_higher():
    bound = F.normal().fix(sigma=1).chapman_robbins("mu^2", n="n")
    want = highest(lambda h: (2 * h + h**2) ** 2 / np.expm1(h**2), 0, 4)
    assert_close(at(bound, mu=[0, 1, -1], n=1), [BEST, want, want])
    assert_close(at(bound, mu=1, n=10**6), 4e-6 * (1 + 5e-7), 1e-11)
    kinked = highest(lambda h: h**2 / ((2 * np.exp(h) + np.exp(-2 * h)) / 3 - 1), 0, 4)
    assert_close(at(F.laplace().fix("scale").chapman_robbins(), scale=2), 4 * kinked)


def test_a_supremum_at_the_far_end():
    assert_reads(F.bernoulli().chapman_robbins("p^2", n=2), "p**2*(1 - p**2)")
    rate = F.exponential().chapman_robbins(n="n")
    assert "n > 1" in stated(rate)
    assert_close(at(rate, lam=3, n=[1, 2]), [np.nan, 36])


def test_sums_and_matrices_inside_a_supremum():
    rows = sf.Gaussian(mean="a*z[i]", cov="1", params="a", given="z[i]", index="i in 0..N-1")
    assert_close(at(rows.chapman_robbins("a^2"), a=0, z=[1, 2]), BEST / 25)
    vector = sf.Gaussian(mean="a*s", cov="C", params="a", given="s in R(d), C in PD(d)")
    assert_close(at(vector.chapman_robbins("a^2"), a=0, s=[1, 2], C=np.eye(2)), BEST / 25)


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (F.normal, None, "one scalar parameter"),
        (uniform, ["t", "t^2"], "one function of t"),
        (F.poisson, "1/mu", "no unbiased estimator"),
        (F.exponential, None, "no unbiased estimator"),
        (lambda: F.normal().fix("sigma"), "1/mu", "pole"),
        (lambda: F.normal().fix("sigma"), "sign(mu)", "jumps"),
        (lambda: F.normal().fix("sigma"), "sin(100*mu)", "many periods"),
        (lambda: sf.Gaussian(mean="m^2", cov="1", params="m"), None, "keeps the law"),
        (lambda: sf.Model(pdf="1", over="a < x < a + 1", params="a"), None, "says nothing"),
    ],
)
def test_refusals(model, target, cause):
    with pytest.raises(sf.SymfisherError, match=cause):
        model().chapman_robbins(target)


def test_the_check_catches_a_false_claim_that_the_limit_is_the_highest(monkeypatch):
    monkeypatch.setattr(Side, "is_falling", True)
    with pytest.raises(sf.CheckFailedError):
        F.laplace().fix("scale").chapman_robbins()


@pytest.mark.parametrize("part", ["m^2", "abs(m)", "cos(m)"])
def test_a_narrow_peak_where_the_law_nearly_comes_back(part, tmp_path):
    model = sf.Gaussian(mean=f"[{part}, m/1000]", cov="v", params="-3 < m < 3", given="v > 0")
    bound, point = model.chapman_robbins(), {"m": np.array([1, -1.5]), "v": np.full(2, 1e-6)}
    want = 4 * point["m"] ** 2 / np.expm1(4 * point["m"] ** 2)  # at the step to -m
    assert_close(bound.compile()(**point), want, 1e-4)
    if part != "cos(m)":
        assert bound.quick_check.ok
        assert_close(
            run("python", tmp_path, [(bound.code("python", "f"), "f", point)])[0], want, 1e-4
        )


def test_a_law_that_comes_back_has_no_bound():
    bound = sf.Gaussian(mean="cos(m)", cov="1e-6", params="-3 < m < 3").chapman_robbins()
    assert np.isnan(bound.compile()(m=[1, 2])).all()


def test_a_target_that_grows_as_fast_as_the_laws_part():
    """The ratio is about exp((2 - n) h²) for a long step."""
    model = sf.Gaussian(mean="m", cov="1", params="m")
    with pytest.raises(sf.NoClosedFormError, match="is infinite"):
        model.chapman_robbins("exp(m^2)")
    assert "n >= 2" in str(model.chapman_robbins("exp(m^2)", n="n").conditions)


def test_a_new_symbol_may_be_named_like_the_step():
    bound = uniform().chapman_robbins(n="n").subs(n="h", given="h > 1")
    assert_close(at(bound, t=1, h=2), (5 * 5**0.5 - 11) / 2)


def test_c_has_no_supremum():
    with pytest.raises(sf.NotPortableError, match="supremum"):
        F.laplace().fix(scale=1).chapman_robbins().code("c")


def test_a_law_that_nearly_comes_back_twice_or_never():
    model = sf.Gaussian(mean="[m^3 - 3*m, m/1000]", cov="1e-4", params="-5 < m < 5")
    step = min(abs(x - 0.5) for x in np.roots([1, 0.5, -2.75]))
    assert_close(
        at(model.chapman_robbins(), m=[0.5, 3]),
        [step**2 / np.expm1(step**2 / 100), 1e-4 / 576],
        1e-4,
    )
