"""Series and chains, whose information is found by differences and plain quadrature."""

import numpy as np
from scipy import stats

from tests.hunt.experiments.case import Case

_STEP = 1e-5
_LEVELS = np.linspace(-3.2, 3.2, 3201)  # of a tanh-sinh rule, which copes with a pole at 0
_SHARES = 1 / (1 + np.exp(-np.pi * np.sinh(_LEVELS)))
FREQUENCIES = np.pi * _SHARES
WEIGHTS = np.pi * np.cosh(_LEVELS) * _SHARES * (1 - _SHARES) * (_LEVELS[1] - _LEVELS[0])


def slopes(function, params, at):
    def moved(name, step):
        return function(at | {name: at[name] + step})

    return np.array([(moved(p, _STEP) - moved(p, -_STEP)) / (2 * _STEP) for p in params])


def whittle(spectrum, params, at):
    """`spectrum` takes the values and the frequencies."""
    scores = slopes(lambda v: np.log(spectrum(v, FREQUENCIES)), params, at)
    return (scores * WEIGHTS) @ scores.T / 2


def of_chain(transitions, params, at):
    """The stationary law is a row of a high power of the lazy chain."""
    chances = transitions(at)
    lazy = (chances + np.eye(len(chances))) / 2
    for _ in range(40):
        lazy = lazy @ lazy
        lazy /= lazy.sum(axis=1, keepdims=True)
    moves = slopes(transitions, params, at)
    weights = lazy[0][:, None] * np.divide(1, chances, where=chances > 0, out=0 * chances)
    return np.einsum("aij,bij,ij->ab", moves, moves, weights)


def _polynomial(rng, stem, order, lag):
    """Its squared size on the circle: as text in some spelling, as a function, and its values."""
    names, sign = [f"{stem}{k}" for k in range(1, order + 1)], rng.choice([1, -1])
    at = {name: rng.choice([1, -1]) * rng.uniform(0.2, 0.8) / order for name in names}
    terms = ["1", *(f"({sign}*{name})" for name in names)]

    def in_lag(unit):
        return " + ".join(f"{c}*exp({unit}*{k * lag}*w)" for k, c in enumerate(terms))

    cosines = (
        f"{c}*{d}*cos({(j - k) * lag}*w)" for j, c in enumerate(terms) for k, d in enumerate(terms)
    )
    spellings = f"abs({in_lag('-I')})^2", f"({in_lag('I')})*({in_lag('-I')})", " + ".join(cosines)

    def value(v, w):
        waves = (sign * v[name] * np.exp(1j * k * lag * w) for k, name in enumerate(names, 1))
        return abs(1 + sum(waves)) ** 2

    return f"({rng.choice(spellings)})", value, at


def spectra(rng):
    texts, factors, at = ["v"], [lambda v, w: v["v"] + 0 * w], {"v": rng.uniform(0.5, 3)}
    orders = rng.choice([0, 1, 1, 2, 3, 5]), rng.choice([0, 0, 1, 2]), rng.choice([0, 0, 1])
    for stem, order, lag in zip("abc", orders, (1, 1, rng.choice([4, 12])), strict=True):
        if order:
            text, value, own = _polynomial(rng, stem, order, lag)
            power = {"a": -1, "b": 1}.get(stem) or rng.choice([1, -1])
            texts.append(f"{text}^({power})")
            factors.append(lambda v, w, value=value, power=power: value(v, w) ** power)
            at |= own
    extra = rng.choice(["", "", "s", "d", "g"])
    if extra == "d":
        bases = "abs(1 - exp(-I*w))^2", "2 - 2*cos(w)", "4*sin(w/2)^2"
        texts.append(f"({rng.choice(bases)})^(-d)")
        factors.append(lambda v, w: (2 * np.sin(w / 2)) ** (-2 * v["d"]))
    elif extra == "g":
        texts.append(f"exp(g*cos({(lag := rng.choice([1, 2, 3]))}*w))")
        factors.append(lambda v, w: np.exp(v["g"] * np.cos(lag * w)))
    at |= {extra: rng.uniform(0.1, 0.4)} if extra else {}

    def spectrum(v, w):
        return np.prod([factor(v, w) for factor in factors], axis=0) + v.get("s", 0)

    declared = ", ".join(f"{name} > 0" if name in "vs" else name for name in at)
    text = "*".join(texts) + " + s" * (extra == "s")
    code = f'sf.Stationary(spectrum="{text}", over="w", params="{declared}")'
    return _changed(rng, "spectrum", code, at, lambda params, v: whittle(spectrum, params, v))


def finite_chains(rng):
    """A cycle joins the first states, and the last one may be transient."""
    size, is_transient = rng.randint(2, 5), rng.random() < 0.3
    choices = ["p/4", "q/4", "p*q/4", "(1 - p)/5", "q^2/4", "1/7", "0", "0"]
    rows = []
    for i in range(size + is_transient):
        row = [rng.choice(choices) for _ in range(size)] + ["0"] * is_transient
        row[(i + 1) % size] = ["p/4", "q/4"][i % 2]
        row[i] = "0"
        row[i] = f"1 - ({' + '.join(row)})"
        rows.append(row)
    if is_transient:
        rows[-1] = ["p", *["0"] * (size - 1), "1 - p"]
    text = "[" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "]"
    at = {"p": rng.uniform(0.2, 0.8), "q": rng.uniform(0.2, 0.8)}

    def transitions(v):
        return np.array(eval(text.replace("^", "**"), {}, v), float)

    code = f'sf.Markov(transitions="{text}", params="0 < p < 1, 0 < q < 1")'
    return _changed(rng, "chain", code, at, lambda params, v: of_chain(transitions, params, v))


def autoregressions(rng):
    """The information does not depend on the scale on which the chain is observed."""
    form, slope, over = rng.choice([("{}", "1", "y"), ("log({})", "1/{}", "y > 0")])
    x, y = form.format("x"), form.format("y")
    step = f"exp(-({y} - c - r*{x})^2/(2*v))/sqrt(2*pi*v)*{slope.format('y')}"
    kept = f"exp(-({x} - c/(1 - r))^2*(1 - r^2)/(2*v))*sqrt((1 - r^2)/(2*pi*v))*{slope.format('x')}"
    at = {"c": rng.uniform(-1, 1), "r": rng.uniform(-0.8, 0.8), "v": rng.uniform(0.5, 2)}

    def information(params, v):
        nodes, weights = np.polynomial.hermite_e.hermegauss(20)
        before = v["c"] / (1 - v["r"]) + np.sqrt(v["v"] / (1 - v["r"] ** 2)) * nodes[:, None]
        after = v["c"] + v["r"] * before + np.sqrt(v["v"]) * nodes
        scores = slopes(
            lambda u: stats.norm.logpdf(after, u["c"] + u["r"] * before, np.sqrt(u["v"])), params, v
        )
        return np.einsum("aij,bij,i,j->ab", scores, scores, weights, weights) / (2 * np.pi)

    code = (
        f'sf.Markov(pdf="{step}", over="{over}", previous="x", stationary="{kept}", '
        'params="c, -1 < r < 1, v > 0")'
    )
    return _changed(rng, "step", code, at, information)


def _changed(rng, kind, code, at, information):
    """The model as it is, with a parameter known or rescaled, or joined with a calibration."""
    params, change = tuple(at), rng.choice(["", "", "fix", "reparametrize", "joint"])
    name, others = params[-1], params[:-1]
    if change == "fix" and others:
        return Case(kind, f'{code}.fix("{name}")', others, at, lambda v: information(others, v))
    if change == "reparametrize":

        def halved(v):
            scales = np.r_[np.ones(len(others)), 0.5]
            return information(params, v | {name: v["u"] / 2}) * np.outer(scales, scales)

        new = {key: at[key] for key in others} | {"u": 2 * at[name]}
        return Case(
            kind, f'{code}.reparametrize({{"{name}": "u/2"}}, "u")', tuple(new), new, halved
        )
    if change == "joint":
        code = f'sf.joint({code}, sf.Gaussian(mean="{name}", cov=4, params="{name}"), n=[3, 1])'
        added = np.diag([0] * len(others) + [0.25])
        return Case(kind, code, params, at, lambda v: 3 * information(params, v) + added)
    return Case(kind, code, params, at, lambda v: information(params, v))


GENERATORS = [spectra, finite_chains, autoregressions]
