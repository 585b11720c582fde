"""Laws on the simplex and on counts, and cumulants that are sums over entries."""

import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from model.kernels.by_numbers import multinomial_information, slopes
from numpy.testing import assert_allclose
from scipy import special, stats

import symfisher as sf

RANGE = "(i, 0, K - 1)"


@pytest.mark.parametrize("cells", [2, 3, 5])
def test_a_concrete_number_of_cells(cells):
    p = np.arange(1, cells + 1) / (cells * (cells + 1) / 2)
    want = multinomial_information(3, lambda *head: [*head, 1 - sum(head)], p[:-1])
    model = sf.families.multinomial(3, cells)
    assert_allclose(model.fisher().compile()(p=p), want, rtol=1e-6)
    assert_allclose(model.crlb().compile()(p=p), np.linalg.inv(want), rtol=1e-6)
    assert_allclose(model.crlb("p").compile()(p=p), stats.multinomial(3, p).cov() / 9)


def test_many_cells_are_checked_at_few():
    bound = sf.families.dirichlet(1000).crlb()
    a = np.linspace(0.5, 3, 1000)
    information = np.diag(special.polygamma(1, a)) - special.polygamma(1, a.sum())
    assert bound.verify().ok
    assert_allclose(bound.compile()(a=a) @ information, np.eye(1000), atol=1e-9)


def test_the_bound_keeps_its_digits_at_high_concentration():
    scales = [1, 10**6, 10**14]
    got = sf.families.dirichlet("K").crlb().compile()(a=np.outer(scales, [2, 3, 4]))
    with mpmath.workdps(60):
        for scale, found in zip(scales, got, strict=True):
            own = mpmath.diag([mpmath.psi(1, scale * a) for a in (2, 3, 4)])
            want = (own - mpmath.ones(3) * mpmath.psi(1, 9 * scale)) ** -1
            assert_allclose(found, np.array(want.tolist(), dtype=float), rtol=1e-12)


def test_cells_that_depend_on_a_scalar():
    cells = "[(2 + t)/4, (1 - t)/4, (1 - t)/4, t/4]"
    model = sf.families.multinomial(197, 4).reparametrize({"p": cells}, "0 < t < 1")
    assert model.fisher().compile()(t=0.6) == pytest.approx(347.275641026)
    observed = model.observed_information().compile()(t=0.6, x=[125, 18, 20, 34])
    assert observed == pytest.approx(350.435568705)


def test_a_mixture_weight():
    line = sf.families.categorical("K").between("q", "r", given="q in Simplex(K), r in Simplex(K)")
    q, r = np.array([0.2, 0.3, 0.5]), np.array([0.6, 0.3, 0.1])
    want = multinomial_information(1, lambda t: t * q + (1 - t) * r, [0.4]).item()
    assert_allclose(line.fisher().compile()(theta=[0.4, 9], q=q, r=r), [want, np.nan], rtol=1e-6)


def test_the_bound_for_the_entropy_is_the_variance_of_the_surprise():
    bound = sf.families.categorical("K").crlb(f"-Sum(p[i]*log(p[i]), {RANGE})")
    p = np.array([0.1, 0.2, 0.7])
    assert bound.compile()(p=p) == pytest.approx(p @ np.log(p) ** 2 - stats.entropy(p) ** 2)


def test_dirichlet_against_scipy():
    model, a, x = sf.families.dirichlet("K"), np.array([2, 3, 2.5, 0.7]), [0.1, 0.2, 0.3, 0.4]
    law = stats.dirichlet(a)
    assert_allclose(model.mean().compile()(a=a), law.mean())
    assert_allclose(model.variance().compile()(a=a), law.cov())
    assert model.entropy().compile()(a=a) == pytest.approx(law.entropy())
    score = slopes(lambda *t: stats.dirichlet.logpdf(x, t), a)
    assert_allclose(model.score().compile()(a=a, x=x), score, rtol=1e-7)


def test_dirichlet_by_mean_and_precision():
    model = sf.families.dirichlet("K").reparametrize({"a": "s*m"}, "m in Simplex(K), s > 0")
    m, a = np.array([0.2, 0.3, 0.5]), np.array([0.8, 1.2, 2])
    jacobian = np.array(slopes(lambda u, v, s: s * np.array([u, v, 1 - u - v]), [0.2, 0.3, 4]))
    want = jacobian @ (np.diag(special.polygamma(1, a)) - special.polygamma(1, 4)) @ jacobian.T
    assert_allclose(model.fisher().compile()(m=m, s=4), want, rtol=1e-7)
    assert_allclose(model.crlb().compile()(m=m, s=4), np.linalg.inv(want), rtol=1e-7)


def test_categorical_divergence_and_entropy():
    model, p, q = sf.families.categorical("K"), [0.1, 0.2, 0.7], [0.3, 0.3, 0.4]
    assert model.kl().compile()(p=p, p_2=q) == pytest.approx(stats.entropy(p, q))
    assert model.entropy().compile()(p=p) == pytest.approx(stats.entropy(p))


@pytest.mark.parametrize(
    ("cumulant", "function"),
    [
        (f"log(1 + Sum(exp(z[i]), {RANGE}))", lambda z: np.log1p(np.exp(z).sum())),
        (
            f"Sum(cosh(z[i]), {RANGE}) + exp(Sum(z[i], {RANGE})) + Sum(z[i]^2, {RANGE})^2",
            lambda z: np.cosh(z).sum() + np.exp(z.sum()) + (z @ z) ** 2,
        ),
        (f"log(Product(1 + exp(z[i]), {RANGE}))", lambda z: np.log1p(np.exp(z)).sum()),
    ],
    ids=["rank one", "rank two", "diagonal"],
)
def test_made_up_cumulants_invert_in_closed_form(cumulant, function):
    z = [0.3, -0.5, 0.8, 0.1]
    want = np.array(slopes(lambda *t: slopes(lambda *u: function(np.array(u)), t), z))
    bound = sf.ExponentialFamily(cumulant=cumulant, params="z in R(K)").crlb()
    assert bound.quick_check.ok
    assert not bound.expr.has(sp.Inverse)
    assert_allclose(bound.compile()(z=z) @ want, np.eye(4), atol=1e-3)


def test_compiled_results_broadcast_pickle_and_are_nan_outside():
    information = pickle.loads(pickle.dumps(sf.families.categorical("K").fisher()))
    points = [[0.25, 0.25, 0.5], [0.2, 0.2, 0.2], [-0.5, 0.5, 1]]
    values = pickle.loads(pickle.dumps(information.compile()))(p=points)
    assert_allclose(values[0], [[6, 2], [2, 6]])
    assert np.isnan(values[1:]).all()
    assert information.compile("mpmath")(p=points[0]).tolist() == [[6, 2], [2, 6]]
    assert r"\operatorname{diag}" in information.latex()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sf.families.dirichlet(1), "from 2 up"),
        (lambda: sf.families.multinomial(2.5, 3), "whole number"),
        (lambda: sf.families.multinomial("K", "K"), "different names"),
        (lambda: sf.families.categorical(3).reparametrize({"p": "[t, t, t]"}, "t > 0"), "add up"),
        (lambda: sf.families.dirichlet("K").reparametrize({"a[j]": "-c"}, "c > 0"), "never holds"),
        (lambda: sf.families.dirichlet("K").reparametrize({"a[0]": "c"}, "c > 0"), "general entry"),
        (lambda: sf.families.multinomial("n", "K").entropy(), "factorials"),
        (
            lambda: sf.ExponentialFamily(
                cumulant="Sum(exp(z[i] + z[i + 1]), (i, 0, K - 2))", params="z in R(K)"
            ),
            "uses entry i",
        ),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(sf.SymfisherError, match=message):
        attempt()
