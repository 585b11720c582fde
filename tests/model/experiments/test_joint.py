"""Several experiments, against sums of informations by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import symfisher as sf

F, G = sf.families, sf.Gaussian
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}
X, B = np.column_stack([np.ones(6), [-1, -0.5, 0, 0.3, 0.8, 1.5]]), np.array([0.4, -0.3])


def at(formula, **point):
    assert formula.quick_check.ok, formula.quick_check
    return formula.compile()(**point)


@pytest.fixture(scope="module")
def arms():
    treated = F.exponential().reparametrize({"lam": "lam*r"}, "lam > 0, r > 0")
    return sf.joint(F.exponential(), treated, n=["n1", "n2"])


def test_changes_reach_each_experiment(arms):
    logs = arms.reparametrize({"r": "exp(t)"}, "t")
    assert_allclose(at(logs.crlb("t"), n1=4, n2=5), 1 / 4 + 1 / 5)
    assert_allclose(at(arms.fix("lam").crlb(), r=2, n2=5), 4 / 5)
    assert_allclose(float(arms.fix(r=2, n1=3, n2=5).crlb().subs(lam=2)), 4 / 8)


def test_a_fit_with_censoring_in_one_arm(arms):
    fit = arms.fit([[1.0, 2, 3], [4.0, 8, 8]], event=[None, [1, 1, 0]])
    assert_allclose([fit.estimate["lam"], fit.estimate["r"]], [3 / 6, 2 / 20 / 0.5])
    assert_allclose(fit.se["r"], 0.2 * np.sqrt(1 / 3 + 1 / 2))
    with pytest.raises(sf.DataError, match="one part for each of the 2"):
        arms.fit([1.0, 2, 3])
    with pytest.raises(sf.DataError, match="In experiment 2"):
        arms.fit([[1.0, 2], [-1.0]])


def test_designs_of_numbers_stay_with_their_experiments():
    line = G(mean="X*b", cov=1, **DESIGN)
    both = sf.joint(line.fix(X=X), line.fix(X=2 * X[:4]), G(mean="b[1]", cov=4, params="b in R(k)"))
    truth = X.T @ X + 4 * X[:4].T @ X[:4] + np.diag([0, 1 / 4])
    assert_allclose(at(both.crlb(), b=B), np.linalg.inv(truth))


def test_different_indices():
    first = G(mean="a + b*z[i]", cov=1, params="a, b", given="z[i]", index="i in 0..N-1")
    second = G(mean="c + b*u[j]", cov=1, params="c, b", given="u[j]", index="j in 1..M")
    both, z, u = sf.joint(first, second), np.array([1.0, 2, 4]), np.array([0.0, 5])
    truth = 1 / (3 * z.var() + 2 * u.var())
    assert_allclose(at(both.crlb("b"), z=z, u=u), truth)
    assert_allclose(float(both.fix(z=[1, 2, 4], u=[0, 5]).crlb("b")), truth)
    assert_allclose(both.fit([2 * z, 2 * u + 1], given={"z": z, "u": u}).se["b"] ** 2, truth)


def test_a_simplex_and_a_symmetric_matrix():
    p, counts = np.array([0.2, 0.3, 0.5]), F.multinomial("m", "K")
    bound = at(sf.joint(counts, counts, n=[2, 3]).crlb(), p=p, m=4)
    assert_allclose(bound, (np.diag(p) - np.outer(p, p))[:2, :2] / 20)
    C = np.array([[2.0, 1], [1, 3]])
    centred, free = (
        G(cov="C", params="C in PD(d)"),
        G(mean="mu", cov="C", params="mu in R(d), C in PD(d)"),
    )
    assert_allclose(at(sf.joint(centred, free).crlb("C[0, 1]"), C=C, mu=B), (6 + 1) / 2)


def test_a_censored_inflated_regression_with_a_calibration():
    pdf = "Piecewise((p, x == 0), ((1 - p)*exp(-x/m)/m, True))"
    item = sf.Model(pdf=pdf, over="x >= 0", params="0 < p < 1, m > 0").censored(upper="c")
    rows = item.regression(
        {"m": "exp(X*b)", "p": "sigmoid(X*g)"}, "b in R(k), g in R(k)", given="X in R(N, k)"
    )
    study = sf.joint(rows, G(mean="b[0]", cov="1/2", params="b in R(k)"), n=[150, 10])
    point, p = {"X": X, "b": B, "g": B, "c": 2}, special.expit(X @ B)
    weights = (1 - p) * -np.expm1(-2 * np.exp(-X @ B))
    truth = np.linalg.inv(150 * (X.T * weights) @ X + np.diag([20, 0]))
    bound = study.crlb("b")
    assert_allclose(at(bound, **point), truth)
    exec(bound.code("python", "bound"), exported := {})
    assert_allclose(exported["bound"](X=X, b=B, g=B, c=2), truth)
    assert "experiment 2" in str(sf.report(bound))
    run = study.simulate("mle", point, repeats=250)
    assert_allclose(run.bound[:2], truth.diagonal())
    assert_allclose(run.variance, run.bound, rtol=0.3)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: G(mean="a", cov="t", params="a", given="t > 0"), "t is known in one"),
        (lambda: G(mean="t", cov=1, params="t < 0"), "no common value"),
        (lambda: G(mean="t", cov=1, params="t in R(3)"), "t has another shape"),
        (lambda: G(mean="a*t", cov=1, params="a", index="t in 1..N"), "t is an index"),
    ],
)
def test_clashes(other, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        sf.joint(sf.Model(pdf="exp(-x/t)/t", over="x > 0", params="t > 0"), other())


def test_a_question_about_one_observation_is_refused(arms):
    with pytest.raises(sf.NoClosedFormError, match="ask each by itself"):
        arms.mean()


def test_sizes_are_expressions_in_new_names():
    first, second = G(mean="a", cov=1, params="a"), G(mean="a + d", cov=4, params="a, d")
    assert at(sf.joint(first, second, n=["m", "2*m"]).crlb("d"), m=6) == pytest.approx(0.5)
    shared = sf.joint(first, second, n=["f*n", "(1 - f)*n"], given="0 < f < 1")
    assert at(shared.crlb("d"), f=1 / 3, n=18) == pytest.approx(0.5)
    rest = sf.joint(first, second, n=["m", "n - m"]).crlb("d")
    assert_allclose(at(rest, m=6, n=[18, 5]), [0.5, np.nan])
    assert "size of experiment 2" in str(shared)


def test_a_simulation_with_an_experiment_that_tells_nothing():
    both = sf.joint(F.poisson(), F.bernoulli(), n=[50, 3]).fix(p=0.5)
    assert both.simulate("mle", {"mu": 2}, repeats=5).bound == pytest.approx(0.04)


def test_a_size_may_have_the_name_of_a_constant():
    assert at(sf.joint(F.poisson(), F.poisson(), n=["C", "E"]).fisher(), C=1, E=3, mu=2) == 2
