"""Laws by their hazard, with cures and point masses, or by listed probabilities.

The information is the mean squared score, by differences and a fixed quadrature rule.
"""

from itertools import pairwise

import numpy as np
from scipy import special, stats

from .case import Case

_STEP = 1e-5
_LEVELS = np.linspace(-4, 4, 2001)  # of a tanh-sinh rule, which copes with a pole at an end
_ODDS = np.exp(np.pi * np.sinh(_LEVELS))
_SPEEDS = np.pi * np.cosh(_LEVELS) * (_LEVELS[1] - _LEVELS[0])
_NEVER = 1e60


def _rule(start, end):
    if end == np.inf:
        return start + _ODDS, _ODDS * _SPEEDS
    shares = _ODDS / (1 + _ODDS)
    return start + (end - start) * shares, (end - start) * shares / (1 + _ODDS) * _SPEEDS


@np.errstate(all="ignore")
def of_masses(masses, params, at):
    """`masses` takes the values. Those of a density are its heights times the rule's weights."""

    def logs(name, step):
        return np.log(masses(at | {name: at[name] + step}))

    scores = np.array([(logs(p, _STEP) - logs(p, -_STEP)) / (2 * _STEP) for p in params])
    kept = np.isfinite(scores).all(axis=0) & (masses(at) > 1e-200)
    return (scores * masses(at))[:, kept] @ scores[:, kept].T


def of_hazard(hazard, params, at, end=np.inf, cuts=()):
    """`hazard` takes the values and the times, and gives the hazard and its integral."""
    rules = [_rule(*ends) for ends in pairwise([0, *(c for c in cuts if c < end), end])]
    times, weights = np.concatenate(rules, axis=1)

    def masses(values):
        heights, totals = hazard(values, times)
        left = np.exp(-hazard(values, np.float64(min(end, _NEVER)))[1])
        return np.append(heights * np.exp(-totals) * weights, left)

    return of_masses(masses, params, at)


# Spellings of a term in the hazard, the domain of its shape with a range, and its two functions.
_TERMS = (
    (
        ("A*exp(B*x)", r"A e^{B x}"),
        "B > 0",
        (0.3, 1.5),
        lambda b, x: (np.exp(b * x), np.expm1(b * x) / b),
    ),
    (
        ("A*exp(B*x)", "A exp(B x)"),
        "B",
        (-1.5, -0.3),
        lambda b, x: (np.exp(b * x), np.expm1(b * x) / b),
    ),
    (("A*B*x^(B - 1)", r"A B x^{B-1}"), "B > 0", (1.2, 3), lambda b, x: (b * x ** (b - 1), x**b)),
    (
        ("A/(B + x)", r"\frac{A}{B+x}"),
        "B > 0",
        (0.5, 2),
        lambda b, x: (1 / (b + x), np.log1p(x / b)),
    ),
    (
        ("A/(B + x)^2", "A (B + x)^(-2)"),
        "B > 0",
        (0.5, 2),
        lambda b, x: ((b + x) ** -2, x / b / (b + x)),
    ),
)


def _censoring(rng):
    end = rng.choice([np.inf, rng.choice([1, 2.5])])
    return end, "" if end == np.inf else f".censored(upper={end})"


def hazards(rng):
    spellings, domain, shapes, parts = rng.choice(_TERMS)
    at = {"A": rng.uniform(1, 2), "B": rng.uniform(*shapes)}
    text, params, floor = rng.choice(spellings), f"A > 0, {domain}", rng.random() < 0.4
    if floor:
        text, params, at["C"] = f"{text} + C", f"{params}, C > 0", rng.uniform(0.2, 1)

    def hazard(v, x):
        height, total = parts(v["B"], x)
        return v["A"] * height + v.get("C", 0), v["A"] * total + v.get("C", 0) * x

    end, change = _censoring(rng)
    code = f"sf.Model(hazard={text!r}, over='x > 0', params={params!r}){change}"
    return Case("hazard", code, tuple(at), at, lambda v: of_hazard(hazard, list(at), v, end), 1e-5)


def steps(rng):
    cuts = sorted(rng.sample([0.5, 1.25, 2, 3], rng.randint(1, 3)))
    end, change = rng.choice([(np.inf, ""), (4, ".censored(upper=4)")])
    at = {f"h{k}": rng.uniform(0.2, 1) for k in range(len(cuts) + 1)}
    tests = [*(f"x < {cut}" for cut in cuts), "True"]
    text = f"Piecewise({', '.join(f'({h}, {test})' for h, test in zip(at, tests, strict=True))})"

    def hazard(v, x):
        rates, ends = np.array([v[name] for name in at]), pairwise([0, *cuts, np.inf])
        spans = [np.clip(x, low, high) - low for low, high in ends]
        return rates[np.searchsorted(cuts, x)], rates @ spans

    params = ", ".join(f"{name} > 0" for name in at)
    code = f"sf.Model(hazard={text!r}, over='x > 0', params={params!r}){change}"
    return Case("steps", code, tuple(at), at, lambda v: of_hazard(hazard, list(at), v, end, cuts))


# The survival function of a shape a and a scale s, its density, and the law in SciPy.
_LIFETIMES = (
    ("exp(-z^a)", "a*z^(a - 1)*exp(-z^a)/s", stats.weibull_min),
    ("1/(1 + z^a)", "a*z^(a - 1)/(s*(1 + z^a)^2)", stats.fisk),
    ("Phi(-log(z)/a)", "exp(-log(z)^2/(2*a^2))/(a*x*sqrt(2*pi))", stats.lognorm),
    ("(1 + z)^(-a)", "a*(1 + z)^(-a - 1)/s", stats.lomax),
    ("uppergamma(a, z)/gamma(a)", "z^(a - 1)*exp(-z)/(s*gamma(a))", stats.gamma),
)


def masses(rng):
    """A share p is cured, or has the value 0."""
    survival, density, family = rng.choice(_LIFETIMES)
    way, text, over, is_cure = rng.choice(
        [
            ("survival", f"p + (1 - p)*{survival}", "x > 0", True),
            ("cdf", f"(1 - p)(1 - {survival})", "x > 0", True),
            ("survival", f"(1 - p)*{survival}", "x >= 0", False),
            ("pdf", f"Piecewise((p, x == 0), ((1 - p)*{density}, True))", "x >= 0", False),
            ("pdf", f"p*KroneckerDelta(x, 0) + (1 - p)*{density}", "x >= 0", False),
        ]
    )
    at = {"p": rng.uniform(0.15, 0.6), "a": rng.uniform(1.2, 2.5), "s": rng.uniform(0.7, 2)}
    end, change = _censoring(rng)
    times, weights = _rule(0, end)

    def chances(v):
        law, p = family(v["a"], scale=v["s"]), v["p"]
        late = (1 - p) * law.sf(end)
        return np.append((1 - p) * law.pdf(times) * weights, [p + late] if is_cure else [p, late])

    rest = f"over={over!r}, params='0 < p < 1, a > 0, s > 0', where={{'z': 'x/s'}}"
    code = f"sf.Model({way}={text!r}, {rest}){change}"
    return Case("point mass", code, tuple(at), at, lambda v: of_masses(chances, list(at), v), 1e-5)


def hazards_of_counts(rng):
    text, params, hazard = rng.choice(
        [
            ("sigmoid(b*x - a)", "a, b > 0", lambda a, b, x: special.expit(b * x - a)),
            ("sigmoid(-b*x - a)", "a, b", lambda a, b, x: special.expit(-b * x - a)),
            ("1 - exp(-a - b*x)", "a > 0, b > 0", lambda a, b, x: -np.expm1(-a - b * x)),
            ("1 - exp(-a*b^x)", "a > 0, 0 < b < 1", lambda a, b, x: -np.expm1(-a * b**x)),
            (
                "Piecewise((a, x < 2), (b, True))",
                "0 < a < 1, 0 < b < 1",
                lambda a, b, x: np.where(x < 2, a, b),
            ),
        ]
    )
    at, end = {"a": rng.uniform(0.3, 0.8), "b": rng.uniform(0.3, 0.8)}, rng.choice([300, 4, 15])

    def chances(v):
        ending = hazard(v["a"], v["b"], np.arange(float(end)))
        return np.append(ending, 1) * np.cumprod(np.append(1, 1 - ending))

    change = f".censored(upper={end})" * (end < 300)
    code = f"sf.Model(hazard={text!r}, over='x in 0..oo', params={params!r}){change}"
    return Case("count", code, ("a", "b"), at, lambda v: of_masses(chances, "ab", v), 1e-5)


def ordinal(rng):
    link, cdf = rng.choice([("sigmoid", special.expit), ("Phi", special.ndtr)])
    names, start = [f"c{k + 1}" for k in range(rng.randint(2, 3))], rng.uniform(-1.5, -0.5)
    at = {name: start + k * rng.uniform(0.9, 1.1) for k, name in enumerate(names)}
    levels = ["0", *(f"{link}({name})" for name in names), "1"]
    listed = [f"{high} - {low}" for low, high in pairwise(levels)]
    values = rng.sample(range(-3, 6), len(listed))
    over = rng.choice([None, f"y in {{{', '.join(map(str, values))}}}"])

    def chances(v):
        return np.diff([0, *(cdf(v[name]) for name in names), 1])

    code = f"sf.Model(probabilities={listed!r}, over={over!r}, params={' < '.join(names)!r})"
    return Case("listed", code, tuple(names), at, lambda v: of_masses(chances, names, v))


GENERATORS = [hazards, steps, masses, hazards_of_counts, ordinal]
