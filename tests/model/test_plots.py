"""What is drawn is compared with formulas worked by hand."""

import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import assert_close, exponential, normal, weibull

import symfisher as sf


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()  # every label must be one that Matplotlib can set


def test_a_formula_is_swept_over_its_domain(ax):
    sf.families.bernoulli().fisher().plot(ax=ax)
    p, heights = ax.lines[0].get_data()
    assert 0 < p.min() < 0.05
    assert 0.95 < p.max() < 1
    assert_close(heights, 1 / (p * (1 - p)))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$p$", "expected information")


def test_each_entry_and_each_listed_value_gets_a_curve(ax):
    weibull().fisher().plot(k=(1, 3), lam=[1, 2], ax=ax)
    curves = {line.get_label(): line.get_data() for line in ax.lines}
    assert len(curves) == 6
    k, heights = curves[r"$\lambda$, $\lambda$; $\lambda$ = 2"]
    assert_close(heights, k**2 / 4)


def test_two_ranges_give_contours(ax):
    weibull().fisher().plot(k=(1, 2), lam=(1, 2), entry="lam", ax=ax)
    levels = ax.collections[0].levels
    assert 0.25 < levels[0] < 1 < levels[-1] < 4
    assert ax.get_ylabel() == r"$\lambda$"


def test_a_segment_is_drawn_across_its_interval(ax):
    line = sf.families.gaussian_covariance("d").segment("circulant(d, bands=(0, 1))", "identity(d)")
    theta, heights = line.plot(d=3, ax=ax).lines[0].get_data()
    assert -0.5 < theta.min() < -0.46
    assert 0.96 < theta.max() < 1
    assert_close(heights, 2 / (1 + 2 * theta) ** 2 + 1 / (1 - theta) ** 2)


def test_the_likelihood_and_its_curvature(ax):
    waits = sf.Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0")
    waits.plot_likelihood([2.0], between=(1, 6), ax=ax)
    (theta, heights), (_, parabola) = (line.get_data() for line in ax.lines[:2])
    assert_close(heights, -2 / theta - np.log(theta))
    assert_close(parabola, -1 - np.log(2) - (theta - 2) ** 2 / 8, 1e-7)


def test_an_ellipse_holds_its_share(ax):
    normal().plot_ellipse({"mu": 1, "s": 2}, n=8, levels=0.9, ax=ax)
    mu, s = ax.lines[1].get_data()
    assert_close(2 * (mu - 1) ** 2 + 4 * (s - 2) ** 2, np.full(len(mu), -2 * np.log(0.1)))


def test_a_fit_draws_its_ellipse(ax):
    fit = normal().fit([1.0, 2.0, 4.0, 5.0])
    mu, s = fit.plot(levels=0.5, ax=ax).lines[1].get_data()
    distance = 4 / 2.5 * ((mu - 3) ** 2 + 2 * (s - 2.5**0.5) ** 2)
    assert_close(distance, np.full(len(mu), 2 * np.log(2)), 1e-6)


def test_simulated_variances_beside_the_bound(ax):
    exponential().plot_simulation("mean(x)", {"lam": 0.5}, n=[4, 16], repeats=4000, ax=ax)
    assert_close(ax.lines[0].get_ydata().astype(float), [1, 0.25], 0.1)
    assert_close(ax.lines[-1].get_ydata(), [1, 0.25])


def test_names_that_tex_would_choke_on(ax):
    model = sf.Model(pdf="my_rate_1*exp(-my_rate_1*x)", over="x > 0", params="my_rate_1 > 0")
    assert "rate" in model.plot(ax=ax).get_xlabel()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"k": 1, "lam": 1}, "one or two"),
        ({"k": (1, 2), "lamda": 1}, "no symbol lamda"),
        ({"k": (1, 2, 3), "lam": 1}, "two finite numbers"),
        ({"k": (-2, -1), "lam": 1}, "no value"),
        ({"k": (1, 2), "lam": (1, 2)}, "entry="),
        ({"k": (1, 2), "lam": 1, "entry": "x"}, "entry="),
    ],
)
def test_bad_requests(ax, values, message):
    with pytest.raises(sf.ArgumentError, match=message):
        weibull().fisher().plot(ax=ax, **values)


def test_without_matplotlib_the_error_says_what_to_install():
    script = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import symfisher as sf; sf.families.poisson().plot()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "SymfisherError: Plots need Matplotlib" in done.stderr


@pytest.mark.parametrize("model", [weibull, lambda: sf.families.wishart("d", "p")])
def test_a_model_shows_its_declaration_in_a_notebook(model):
    shown = model()._repr_markdown_()
    assert shown.count("$") % 2 == 0
    assert r"$\lambda > 0$" in shown or r"\det" in shown
