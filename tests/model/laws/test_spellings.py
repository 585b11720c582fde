"""Listed probabilities, point masses, abbreviations, LaTeX and fixed laws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import assert_formula

import symfisher as sf

WAITS = {"over": "x > 0", "params": "theta > 0"}


def test_ordered_cuts():
    chances = "[sigmoid(c1), sigmoid(c2) - sigmoid(c1), 1 - sigmoid(c2)]"
    bound = sf.Model(probabilities=chances, params="c1 < c2").crlb()
    low, high = special.expit([-1, 2])
    shared = 1 / ((1 - low) * high)
    want = [[1 / (low * (1 - low)), shared], [shared, 1 / (high * (1 - high))]]
    assert_formula(bound, want, c1=-1, c2=2)


@pytest.mark.parametrize(
    ("params", "given", "order"),
    [
        ("c1 < c2 < c3", None, "c1 c2 c3"),
        ("c3 > c2 > c1", None, "c3 c2 c1"),
        ("0 < c1 < c2 < c3 < 1", None, "c1 c2 c3"),
        ("c1 < c2 < c3", "c3", "c1 c2"),
    ],
)
def test_a_series_of_names_keeps_its_order(params, given, order):
    model = sf.Gaussian(mean="[c1, c2, c3]", cov=1, params=params, given=given)
    assert [param.name for param in model.params] == order.split()


def test_listed_values_are_matched_as_they_are_written():
    model = sf.Model(probabilities="[p, 1 - p]", over="y in {3, -1}", params="0 < p < 1")
    assert_formula(model.mean(), 0.6, p=0.4)
    spins = sf.Model(pdf="exp(h*x)", over="x in {-1, 1}", params="h", normalize=True)
    assert_formula(spins.fisher(), np.cosh(0.5) ** -2, h=0.5)


def test_masses_at_both_ends():
    pdf = "Piecewise((p, x == 0), (q, x == 1), ((1 - p - q)*a*x^(a - 1), True))"
    model = sf.Model(pdf=pdf, over="0 <= x <= 1", params="p > 0, q > 0, p + q < 1, a > 0")
    at = {"p": 0.2, "q": 0.3, "a": 2}
    assert_formula(model.crlb(), [[0.16, -0.06, 0], [-0.06, 0.21, 0], [0, 0, 8]], **at)
    run = model.simulate("mle", at, n=400, repeats=150)
    assert (abs(run.variance - run.bound) < 3.5 * run.variance_se).all()


def test_a_cdf_that_starts_above_0():
    tobit = sf.Model(cdf="Phi(x - mu)", over="x >= 0", params="mu")
    below, height = stats.norm.cdf(-1), stats.norm.pdf(1)
    assert_formula(tobit.fisher(), 1 - below - height + height**2 / below, mu=1)


@pytest.mark.parametrize(
    "declaration",
    [
        {"pdf": r"f(x; \theta) = \frac{1}{\theta}\exp\left(-\frac{x}{\theta}\right)"},
        {"pdf": r"\lambda e^{-\lambda x}", "where": {r"\lambda": r"\frac{1}{\theta}"}},
        {"pdf": "r exp(-z)", "where": {"z": "r x", "r": "1/theta"}, "over": "z > 0"},
        {"hazard": r"\theta^{-1}", "over": r"0 < t < \infty", "params": r"$\theta > 0$"},
        {"survival": "e^{-x/θ}"},
    ],
)
def test_spellings_of_one_law(declaration):
    assert_formula(sf.Model(**WAITS | declaration).fisher(), 0.25, theta=2)


def test_cases_and_domains_from_a_paper():
    pdf = r"""\begin{cases} 1 - \pi_1, & \text{if } x = 0, \\
        \pi_1 {n - 1 \choose x - 1} 2^{1 - n}, & \text{otherwise}. \end{cases}"""
    model = sf.Model(pdf=pdf, over=r"x \in \{0, 1, \ldots, n\}", params=r"0 < \pi_{1} < 1")
    assert model.fisher().compile()(pi_1=0.25, n=3) == pytest.approx(16 / 3)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ({"pdf": r"\theta e^{-\theta x}, \quad x > 0"}, "Put them in over="),
        ({"pdf": "e^{-x/\theta}/\theta"}, "raw string"),
        ({"pdf": r"\theta e^{-\theta x}", "over": None}, "with over="),
        ({"pdf": "theta*DiracDelta(x)"}, "Piecewise"),
        ({"cdf": "G(x)^theta", "where": {"G": "1 - exp(-x)"}}, "takes no argument"),
        ({"cdf": r"G\left(2x\right)^\theta", "where": {"G": "1 - exp(-x)"}}, "takes no argument"),
        ({"cdf": "G^theta", "where": {"G(t)": "1 - exp(-t)"}}, "takes no argument"),
        ({"pdf": "z", "where": {"z": r"\sqrt{w}", "w": "z + 1"}}, "defined by itself"),
        ({"pdf": "exp(-x)", "where": {"theta": "2*a"}}, "cannot be declared too"),
        ({"pdf": "z", "where": {"z": "nothing"}}, "nothing is not declared"),
        ({"pdf": "z0", "where": {f"z{k}": f"z{k + 1}^z{k + 1}" for k in range(30)}}, "Shorten"),
        ({"probabilities": "[theta, 1]", "over": None}, "add up to"),
        ({"probabilities": "[theta, 1 - theta]", "over": None}, "negative"),
        ({"probabilities": "[1/2, 1/2]", "over": "x in {1, 2, 4}"}, "as many"),
    ],
)
def test_refusal(declaration, words):
    with pytest.raises(sf.DeclarationError, match=words):
        sf.Model(**WAITS | declaration)


def test_a_fixed_law():
    law = sf.Model(probabilities=[0.2, 0.3, 0.5])
    assert float(law.mean()) == pytest.approx(1.3)
    assert_allclose(np.bincount(law.sample(4000, seed=0)) / 4000, [0.2, 0.3, 0.5], atol=0.03)
    for method in (law.fisher, law.mle, law.interval):
        with pytest.raises(sf.DeclarationError, match="nothing to estimate"):
            method()


def test_functions_act_on_each_entry_of_a_column():
    design, b = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([0.5, -1])
    model = sf.Gaussian(mean="softplus(X*b) + 1", cov=1, params="b in R(k)", given="X in R(N, k)")
    slopes = special.expit(design @ b)[:, None] * design
    assert_allclose(model.fisher().compile()(X=design, b=b), slopes.T @ slopes)
