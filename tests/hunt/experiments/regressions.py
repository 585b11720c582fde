"""Regressions of SciPy's laws, whose information is a sum of scores by differences."""

import numpy as np
from scipy import special, stats

from .case import Case

# For each law: its source, the kind and a usual value of each parameter, and SciPy's law.
LAWS = [
    ("sf.families.poisson()", {"mu": ("positive", 2)}, stats.poisson),
    ("sf.families.bernoulli()", {"p": ("share", 0.4)}, stats.bernoulli),
    ("sf.families.normal()", {"mu": ("real", 1), "sigma": ("positive", 1.5)}, stats.norm),
    ("sf.families.gumbel()", {"mu": ("real", 0), "beta": ("positive", 2)}, stats.gumbel_r),
    ("sf.families.beta()", {"a": ("positive", 4), "b": ("positive", 5)}, stats.beta),
    (
        "sf.families.gamma()",
        {"a": ("positive", 3), "scale": ("positive", 1)},
        lambda a, scale: stats.gamma(a, 0, scale),
    ),
    (
        "sf.families.weibull()",
        {"k": ("positive", 2), "lam": ("positive", 1)},
        lambda k, lam: stats.weibull_min(k, 0, lam),
    ),
    (
        "sf.families.student_t()",
        {"mu": ("real", 0), "sigma": ("positive", 1), "nu": ("positive", 5)},
        lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    ),
    (
        "sf.families.negative_binomial()",
        {"mu": ("positive", 2), "r": ("positive", 3)},
        lambda mu, r: stats.nbinom(r, r / (r + mu)),
    ),
    (
        "sf.families.gengamma()",
        {"a": ("positive", 2), "c": ("positive", 2), "scale": ("positive", 1)},
        lambda a, c, scale: stats.gengamma(a, c, 0, scale),
    ),
]
# Each link is text in the predictor {0} and a usual value {1}, and the same as a function.
LINKS = {
    "real": [
        ("{1} + {0}", lambda t, c: c + t),
        ("{1} + ({0})/(2 + ({0})^2)", lambda t, c: c + t / (2 + t**2)),
        ("sinh({0})", lambda t, c: np.sinh(t)),
    ],
    "positive": [
        ("{1}*exp({0})", lambda t, c: c * np.exp(t)),
        ("{1}*(1 + ({0})/3)", lambda t, c: c * (1 + t / 3)),
        ("{1}/(1 + ({0})/3)", lambda t, c: c / (1 + t / 3)),
        ("{1}*softplus(1 + {0})", lambda t, c: c * np.logaddexp(0, 1 + t)),
        ("{1}*(1 + ({0})/3)^2", lambda t, c: c * (1 + t / 3) ** 2),
    ],
    "share": [
        ("sigmoid({0})", lambda t, c: special.expit(t)),
        ("Phi({0})", lambda t, c: special.ndtr(t)),
        ("1 - exp(-exp({0}))", lambda t, c: 1 - np.exp(-np.exp(t))),
        ("1/2 + atan({0})/pi", lambda t, c: 0.5 + np.arctan(t) / np.pi),
        ("1/4 + sigmoid({0})/2", lambda t, c: 0.25 + special.expit(t) / 2),
    ],
}
ROWS = 7
_ODDS = np.linspace(-22, 22, 177)


def _predictor(rng, number, at):
    """Its text, its parameters, its known symbols, and its value at a point."""
    u, h, X, z = (f"{stem}{number}" for stem in ("u", "h", "X", "z"))

    def drawn(*shape):
        return np.round(
            [rng.uniform(-0.6, 0.6) for _ in range(np.prod(shape, dtype=int))], 2
        ).reshape(shape)

    match rng.choice(["matrix", "matrix", "intercept", "scalars", "product"]):
        case "scalars":
            at |= {u: float(drawn()), h: float(drawn()), z: drawn(ROWS)}
            return f"{u} + {h}*{z}", [u, h], [f"{z} in R(N)"], lambda v: v[u] + v[h] * v[z]
        case "intercept":
            at |= {h: float(drawn()), u: drawn(2), X: drawn(ROWS, 2)}
            params, given = [h, f"{u} in R(q)"], [f"{X} in R(N, q)"]
            return f"{h} + {X}*{u}", params, given, lambda v: v[h] + v[X] @ v[u]
        case "product":
            at |= {u: drawn(2), X: drawn(ROWS, 2), z: drawn(ROWS)}
            given = [f"{X} in R(N, q)", f"{z} in R(N)"]
            return (
                f"{X}*{u}*exp({z}) - {z}",
                [f"{u} in R(q)"],
                given,
                (lambda v: v[X] @ v[u] * np.exp(v[z]) - v[z]),
            )
    at |= {u: drawn(2), X: drawn(ROWS, 2)}
    return f"{X}*{u}", [f"{u} in R(q)"], [f"{X} in R(N, q)"], lambda v: v[X] @ v[u]


def nudged(point, params, step=1e-5):
    """The points a step above and below, in each entry of each parameter."""
    for name in params:
        for unit in np.eye(np.size(point[name])).reshape(-1, *np.shape(point[name])):
            yield [point | {name: point[name] + sign * step * unit} for sign in (1, -1)]


def regressions(rng):
    code, kinds, law = rng.choice(LAWS)
    chosen = rng.sample(list(kinds), rng.randint(1, len(kinds)))
    at = {name: float(usual) for name, (_, usual) in kinds.items() if name not in chosen}
    params, texts, declared, given, rows = list(at), {}, [], [], {}
    for number, name in enumerate(chosen):
        (text, link), usual = rng.choice(LINKS[kinds[name][0]]), kinds[name][1]
        inner, own, known, value = _predictor(rng, number, at)
        texts[name], declared, given = text.format(inner, usual), declared + own, given + known
        rows[name] = lambda v, link=link, value=value, usual=usual: link(value(v), usual)
    params += [clause.split()[0] for clause in declared]
    code += f".regression({texts}, {', '.join(declared)!r}, given={', '.join(given)!r})"

    def in_rows(v):
        return law(*(rows[name](v) if name in rows else v[name] for name in kinds))

    def information(v):
        here = in_rows(v)
        if hasattr(here, "pmf"):
            y = np.arange(150.0 if here.support()[1].max() > 1 else 2)[:, None]
            weights, log = here.pmf(y), "logpmf"
        else:
            levels = special.expit(_ODDS)[:, None]
            y = np.where(levels < 0.5, here.ppf(levels), here.isf(levels[::-1]))
            weights, log = levels * levels[::-1] * (_ODDS[1] - _ODDS[0]), "logpdf"
        ends = ([getattr(in_rows(x), log)(y) for x in pair] for pair in nudged(v, params))
        scores = np.array([(above - below) / 2e-5 for above, below in ends])
        return np.einsum("ayr,byr->ab", scores * weights, scores)

    return Case("regression", code, tuple(params), at, information, 1e-5)


GENERATORS = [regressions]
