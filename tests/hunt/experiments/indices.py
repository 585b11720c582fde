"""Signals in white noise, Poisson processes, and laws over infinite or double indices."""

import re

import numpy as np

from .case import Case

FUNCTIONS = {name: getattr(np, name) for name in ["exp", "cos", "sin", "cosh", "sqrt", "pi"]}
FUNCTIONS |= {"I": 1j, "abs": np.abs}
# Each symbol with its declaration, and the range of its values.
SYMBOLS = {
    "A": ("A > 0", 0.5, 3),
    "b": ("b > 0", 0.3, 2),
    "s": ("s > 0", 0.6, 1.6),
    "a": ("a > 0", 0.5, 1.5),
    "w": ("w > 0", 0.7, 1.3),
    "u": ("u > 0", 1.6, 2.4),
    "c": ("c", 0.3, 1.4),
    "f": ("f", -2, 2),
    "k": ("k", 0.1, 0.4),
    "r": ("0 < r < 1", 0.3, 0.75),
    "m": ("0 < m < 1", 0.2, 0.8),
    "T": ("T > 0", 2, 6),
    "v": ("v > 0", 0.5, 2),
}
PULSES = [
    "exp(-(t - c)**2/(2*s**2))",
    "1/cosh((t - c)/s)",
    "(t - c)*exp(-(t - c)**2/s**2)",
    "(exp(-(t - c)**2) + m*exp(-(t + s)**2))",
]
DECAYS = ["exp(-a*t)", "t*exp(-a*t)", "exp(-t**2/s**2)", "(exp(-a*t) + m*exp(-2*a*t))"]
TRENDS = ["1", "(1 + k**2*t)", "exp(k*t)", "1/(1 + t/s)"]
CARRIERS = ["1", "cos(w*t + f)", "sin(w*t)", "exp(I*(w*t + f))", "exp(I*(w*t + k*t**2))"]


def gauss(lower, upper, panels):
    nodes, weights = np.polynomial.legendre.leggauss(16)
    step = (upper - lower) / panels
    places = lower + step * (np.arange(panels)[:, None] + (nodes + 1) / 2)
    return places.ravel(), np.tile(weights * step / 2, panels)


def grid(index, at):
    """The places and their weights. Every infinite range is cut where its terms have died out."""
    axes = {
        "t": lambda: gauss(-40, 40, 800),
        "t > 0": lambda: gauss(0, 80, 1600),
        "0 < t < T": lambda: gauss(0, at["T"], 60),
        "-T/2 < t < T/2": lambda: gauss(-at["T"] / 2, at["T"] / 2, 60),
        "x": lambda: gauss(-18, 18, 24),
        "0 < x < T": lambda: gauss(0, at["T"], 8),
        "i in 0..oo": lambda: (np.arange(300.0), np.ones(300)),
        "i in 1..oo": lambda: (np.arange(1.0, 300), np.ones(299)),
        "i in 0..N-1": lambda: (np.arange(float(at["N"])), np.ones(at["N"])),
        "j in 1..M": lambda: (np.arange(1.0, at["M"] + 1), np.ones(at["M"])),
    }
    clauses = index.split(", ")
    places, weights = zip(*(axes[c.replace("y", "x")]() for c in clauses), strict=True)
    names = [re.search(r"\b[txyij]\b", clause)[0] for clause in clauses]
    weight = weights[0] if len(names) == 1 else np.outer(*weights)
    return dict(zip(names, np.ix_(*places), strict=True)), weight


def squared_slopes(text, divisor, index, params):
    """The total of Re(∇f ∇fᴴ)/divisor, by central differences of the fourth order."""

    def information(at):
        places, weight = grid(index, at)

        def value(expr, **moved):
            return eval(expr, {**FUNCTIONS, **at, **moved, **places}) + 0 * weight

        def slope(name, h=2e-4):
            near = [value(text, **{name: at[name] + k * h}) for k in (-2, -1, 1, 2)]
            return (near[0] - 8 * near[1] + 8 * near[2] - near[3]) / (12 * h)

        slopes, below = list(map(slope, params)), value(divisor)
        shares = np.divide(weight, below, out=np.zeros(below.shape), where=below > 1e-200)
        return np.array([[(shares * (x * np.conj(y)).real).sum() for y in slopes] for x in slopes])

    return information


def case(rng, kind, text, index, template, divisor, known=""):
    """Some symbols of `text` are parameters, and the amplitude may be put on a log scale."""
    own = [name for name in SYMBOLS if re.search(rf"\b{name}\b", text)]
    params = rng.sample(own, rng.randint(1, min(len(own), 4)))
    used = [name for name in SYMBOLS if re.search(rf"\b{name}\b", f"{text} {index} {known}")]
    at = {name: round(rng.uniform(*SYMBOLS[name][1:]), 3) for name in used}
    at |= {size: rng.randint(3, 7) for size in "NM" if size in index}
    declared = [
        ", ".join(SYMBOLS[x][0] for x in xs) or None for xs in (params, sorted({*used} - {*params}))
    ]
    code = f"{template}, index={index!r}, params={declared[0]!r}, given={declared[1]!r})"
    if "A" in params and rng.random() < 0.3:
        code += ".reparametrize({'A': 'exp(g)'}, 'g')"
        text, divisor = (re.sub(r"\bA\b", "exp(g)", part) for part in (text, divisor))
        params, at["g"] = (
            [*(x for x in params if x != "A"), "g"],
            round(np.log(at.pop("A")), 3).item(),
        )
    return Case(kind, code, tuple(params), at, squared_slopes(text, divisor, index, params))


def gaussian(rng, kind, mean, index, cov="v"):
    is_complex = "I" in mean
    template = f"sf.Gaussian(mean={mean!r}, cov={cov!r}, complex={is_complex}"
    return case(rng, kind, mean, index, template, f"({cov})/{1 + is_complex}", cov)


def white_noise(rng):
    index, shapes = rng.choice(
        [
            ("t", PULSES),
            ("t > 0", DECAYS),
            ("0 < t < T", TRENDS + DECAYS),
            ("-T/2 < t < T/2", PULSES),
        ]
    )
    cov = rng.choice(["v", "v/2", "v*(1 + t)" if index == "0 < t < T" else "v"])
    return gaussian(
        rng, "white noise", f"A*{rng.choice(shapes)}*{rng.choice(CARRIERS)}", index, cov
    )


def points(rng, intensity, index):
    template = f"sf.PoissonProcess(intensity={intensity!r}"
    return case(rng, "Poisson process", intensity, index, template, intensity)


def arrivals(rng):
    index, shapes = rng.choice(
        [("t", PULSES[:2]), ("t > 0", DECAYS), ("0 < t < T", TRENDS + DECAYS)]
    )
    intensity = f"A*{rng.choice(shapes)}{rng.choice(['', '', '*(1 + m*cos(w*t + f))'])}"
    return points(rng, intensity + rng.choice(["", " + b"]) * ("T" in index), index)


def photons(rng):
    spots = ["exp(-((x - c)**2 + (y - f)**2)/(2*s**2))", "exp(-(x - c)**2/s**2 - a*y**2)"]
    if rng.random() < 0.4:
        return points(rng, f"A*{rng.choice(spots)}", "x, y")
    shape = rng.choice([*spots, "exp(k*x - a*y)", "(1 + a*x*y)"])
    return points(rng, f"A*{shape}{rng.choice(['', ' + b'])}", "0 < x < T, 0 < y < T")


def lattice(rng):
    index, shapes, waves = rng.choice(
        [
            (f"i in {rng.randint(0, 1)}..oo", ["r**i", "i*r**i", "exp(-a*i)"], ["w*i + f"]),
            (
                "i in 0..N-1, j in 1..M",
                ["1", "r**j", "(1 + a*i*j)", "1/(s + i + j)"],
                ["w*i + u*j + f", "w*j"],
            ),
        ]
    )
    mean, angle = f"A*{rng.choice(shapes)}", rng.choice(waves)
    if rng.random() < 0.3:
        template = f"sf.Model(pdf='exp(-z)*z^n/n!', over='n in 0..oo', where={{'z': {mean!r}}}"
        return case(rng, "counts on a lattice", mean, index, template, mean)
    carrier = rng.choice(["1", f"cos({angle})", f"exp(I*({angle}))"])
    return gaussian(rng, "noise on a lattice", f"{mean}*{carrier}", index)


GENERATORS = [white_noise, arrivals, photons, lattice]
