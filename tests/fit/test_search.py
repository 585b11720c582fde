"""No start values are needed. Expected values come from closed forms, SciPy and symmetry."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import symfisher as sf
from symfisher import families

YEARS = np.arange(1950.0, 2021)
PLACES = [(0, 1e-9), (0, 1e9), (1e6, 1e-3)]


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def assert_fit(fit, estimate, se=None):
    found, errors = (np.array(list(part.values())) for part in (fit.estimate, fit.se))
    assert (found - estimate) / errors == pytest.approx(0, abs=2e-5)
    if se is not None:
        assert errors == pytest.approx(se, rel=1e-5)


def by_simplex(log_likelihood, start):
    options = {"xatol": 1e-10, "fatol": 1e-13, "maxfev": 10**4, "maxiter": 10**4}
    loss = lambda point: -log_likelihood(*point).sum()  # noqa: E731
    return optimize.minimize(loss, start, method="Nelder-Mead", options=options).x


@pytest.mark.parametrize("shape", [-0.3, 0.4])
def test_a_moving_support_at_any_scale(shape, rng):
    x, model = stats.genextreme.rvs(shape, size=150, random_state=rng), families.genextreme()
    c, loc, scale = by_simplex(lambda *p: stats.genextreme.logpdf(x, *p), [shape, 0, 1])
    se = np.array(list(model.fit(x).se.values()))
    for shift, unit in PLACES:
        fit = model.fit(shift + unit * x)
        assert_fit(fit, [c, shift + unit * loc, unit * scale], se * [1, unit, unit])


@pytest.mark.parametrize(("shift", "unit"), PLACES)
def test_a_mixture_with_ordered_means(shift, unit, rng):
    x = np.r_[rng.normal(size=120), rng.normal(4, size=60)]
    model = sf.Model(
        pdf="(w*exp(-(x - a)^2/(2*s^2)) + (1 - w)*exp(-(x - b)^2/(2*s^2)))/(s*sqrt(2*pi))",
        over="x",
        params="0 < w < 1, a, b > a, s > 0",
    )
    w, a, b, s = by_simplex(
        lambda w, a, b, s: np.log(w * stats.norm.pdf(x, a, s) + (1 - w) * stats.norm.pdf(x, b, s)),
        [0.6, 0, 4, 1],
    )
    assert_fit(model.fit(shift + unit * x), [w, shift + unit * a, shift + unit * b, unit * s])


def test_a_cubic_in_calendar_years(rng):
    y = 0.01 * (YEARS - 1980) ** 2 + rng.normal(size=len(YEARS))
    model = sf.Gaussian(
        mean="a + b*t + c*t^2 + d*t^3", cov="v", params="a, b, c, d, v>0", given="t"
    )
    curve = np.polynomial.Polynomial.fit(YEARS, y, 3)
    v, fit = np.mean((y - curve(YEARS)) ** 2), model.fit({"t": YEARS, "y": y})
    assert_fit(fit, [*curve.convert().coef, v])
    centred = np.vander(YEARS - 1985, 4)
    cov = v * np.linalg.inv(centred.T @ centred)
    assert fit.se["d"] == pytest.approx(np.sqrt(cov[0, 0]), rel=1e-6)
    middle = fit.delta("a + b*t + c*t^2 + d*t^3", given={"t": [1985, 2000]})
    assert middle.estimate == pytest.approx(curve(np.array([1985, 2000])), rel=1e-6)
    assert middle.se[0] == pytest.approx(np.sqrt(cov[3, 3]), rel=1e-6)


def test_large_counts_and_weights():
    counts, weights = np.array([10**9, 10**9 + 5000, 7]), np.array([3, 1, 0])
    mean = 10**9 + 1250
    assert_fit(families.poisson().fit(counts, weights=weights), [mean], [np.sqrt(mean / 4)])


def test_a_large_sample_whose_subsample_misses_the_edge(rng):
    t = rng.uniform(size=30000)
    x = stats.genpareto.rvs(-0.3, scale=np.exp(t), random_state=rng)
    model = families.gpd().reparametrize({"sigma": "exp(b*t)"}, "b", given="t")
    best = by_simplex(lambda xi, b: stats.genpareto.logpdf(x, xi, scale=np.exp(b * t)), [-0.2, 1])
    assert_fit(model.fit({"x": x, "t": t}), best)


def test_the_frequency_of_a_complex_tone(rng):
    t = np.arange(300)
    y = np.exp(1j * (2 - 0.7 * t)) + rng.normal(size=300) + 1j * rng.normal(size=300)
    model = sf.Gaussian(
        mean="A*exp(I*(w*t + p))", cov="2", params="A > 0, w, p", index="t in 0..N-1", complex=True
    )
    best = by_simplex(lambda a, w, p: -(abs(y - a * np.exp(1j * (w * t + p))) ** 2), [1, -0.7, 2])
    assert_fit(model.fit(y), best)


def test_a_dose_of_zero(rng):
    dose = np.repeat([0, 1, 3, 10, 30], 4)
    y = 5 * dose**1.5 / (8**1.5 + dose**1.5) + 0.2 * rng.normal(size=20)
    model = sf.Gaussian(mean="E*x^h/(K^h + x^h)", cov="1/25", params="E, K>0, h>0", given="x >= 0")
    best = by_simplex(lambda e, k, h: -((y - e * dose**h / (k**h + dose**h)) ** 2), [5, 8, 1.5])
    assert_fit(model.fit({"x": dose, "y": y}), best)


@pytest.mark.parametrize(("name", "start"), [("gamma", [2, 2]), ("genextreme", [-0.1, 3, 2])])
def test_censoring_by_a_derived_survival_function(name, start, rng):
    x, seen, law = rng.gamma(2, 2, 60), rng.random(60) < 0.7, getattr(stats, name)

    def log_likelihood(*point):
        return np.where(
            seen, *(f(x, *point[:-1], scale=point[-1]) for f in (law.logpdf, law.logsf))
        )

    assert_fit(families.named(name)().fit(x, event=seen), by_simplex(log_likelihood, start))


def test_a_censored_model_has_expected_errors(rng):
    x = np.minimum(rng.exponential(size=50), 1.5)
    fit = families.exponential().censored(upper="c").fit(x, "expected", given={"c": 1.5})
    rate = (x < 1.5).sum() / x.sum()
    assert_fit(fit, [rate], [rate / np.sqrt(-50 * special.expm1(-1.5 * rate))])


@pytest.mark.parametrize("limit", [0.7, 0.1, 1 / 3])
@pytest.mark.parametrize(
    "stored",
    [
        np.float32,
        np.float16,
        lambda x: np.float32(x).tolist(),
        lambda x: np.round(x, 15),
        lambda x: np.float32(x).astype(str).astype(float),
        lambda x: [np.float32(v) if k != 1 else v for k, v in enumerate(x)],
    ],
    ids=["single", "half", "single in a list", "15 digits", "single as text", "mixed"],
)
def test_a_rounded_limit_is_still_the_limit(limit, stored):
    def rate(model, multiples, **options):
        return model.fit(stored(limit * np.array(multiples)), **options).estimate["lam"] * limit

    model, close = families.exponential(), lambda value: pytest.approx(value, rel=2e-3)
    assert rate(model.censored(upper="c"), [0.2, 0.3, 1, 1], given={"c": limit}) == close(0.8)
    assert rate(model.censored(lower=limit), [1, 2]) == close(
        optimize.brentq(lambda r: 1 / np.expm1(r) + 1 / r - 2, 0.1, 5)
    )
    assert rate(model.truncated(lower=limit), [1, 2, 3]) == close(1)


def test_a_value_that_is_merely_near_a_limit_is_observed():
    fit = families.exponential().censored(upper=1).fit([0.5, 1 - 1e-9, 1])
    assert fit.estimate["lam"] == pytest.approx(0.8)


def test_a_corner_has_only_expected_errors(rng):
    x = rng.laplace(size=41)
    with pytest.raises(sf.errors.FitError, match=r'corner.*information="expected"'):
        families.laplace().fit(x)
    scale = np.mean(abs(x - np.median(x)))
    assert_fit(families.laplace().fit(x, "expected"), [np.median(x), scale], scale / np.sqrt(41))


@pytest.mark.parametrize(("start", "sides"), [({"loc": -3}, [-1]), ([4], [1]), ([0], [-1, 1])])
def test_a_start_chooses_among_maxima_and_leaves_a_minimum(start, sides):
    loc = families.cauchy(scale=1).fit([-5, 5], start=start).estimate["loc"]
    assert any(loc == pytest.approx(side * np.sqrt(24)) for side in sides)


def test_a_narrow_line_on_a_high_baseline(rng):
    def line(x, A, m, w, c):
        return A * np.exp(-((x - m) ** 2) / (2 * w**2)) + c

    x, truth = np.linspace(640, 680, 300), [-50, 656.3, 0.5, 1000]
    y = line(x, *truth) + 5 * rng.normal(size=len(x))
    model = sf.Gaussian(
        mean="A*exp(-(x - m)^2/(2*w^2)) + c", cov=25, params="A, m, w > 0, c", given="x"
    )
    found = list(model.fit({"x": x, "y": y}).estimate.values())
    assert found == pytest.approx(optimize.curve_fit(line, x, y, truth)[0], rel=1e-4)


def test_the_arrival_of_a_short_pulse(rng):
    times = np.arange(3000) / 1000
    y = 2 * np.exp(-5000 * (times - 2.345) ** 2) + rng.normal(size=len(times))
    model = sf.Gaussian(
        mean="A*exp(-5000*(i*h - tau)^2)", cov=1, params="A, tau", given="h", index="i in 0..N-1"
    )
    assert model.fit(y, given={"h": 1e-3}).estimate["tau"] == pytest.approx(2.345, abs=0.005)


@pytest.mark.parametrize(
    ("angle", "params", "phase", "truth"),
    [
        ("w*i", "0 < w < 2*pi", lambda i: 4.5 * i, {"w": 4.5}),
        ("pi*i*sin(u)", "-pi/2 < u < pi/2", lambda i: np.pi * i * np.sin(-0.6), {"u": -0.6}),
        ("w*i + c*i^2", "w, c", lambda i: 0.9 * i - 4e-4 * i**2, {"w": 0.9, "c": -4e-4}),
    ],
    ids=["above half a turn", "direction of arrival", "chirp"],
)
def test_frequencies_of_a_complex_tone(angle, params, phase, truth, rng):
    y = 2 * np.exp(1j * (1 + phase(np.arange(600)))) + rng.normal(size=(600, 2)) @ [1, 1j]
    model = sf.Gaussian(
        mean=f"A*exp(I*(p + {angle}))",
        cov=2,
        complex=True,
        params=f"A > 0, p, {params}",
        index="i in 0..N-1",
    )
    found = model.fit(y).estimate
    assert {name: found[name] for name in truth} == pytest.approx(truth, rel=0.01)
