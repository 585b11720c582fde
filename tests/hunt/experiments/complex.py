"""Complex parameters, Hermitian covariances and arrays of sensors."""

import numpy as np

from .case import Case

# Each vector with its entries at the places j, for a parameter w.
STEERINGS = {
    "vector(exp(I*w*j), (j, 0, M - 1))": lambda w, j: np.exp(1j * w * j),
    "vector(exp(-I*pi*sin(w)*j), (j, 1, M))": lambda w, j: np.exp(
        -1j * np.pi * np.sin(w) * (j + 1)
    ),
    "vector(exp(I*w*(j - (M - 1)/2)), (j, 0, M - 1))": lambda w, j: np.exp(1j * w * (j - j.mean())),
    "vector(exp(I*w*j^2/8), (j, 0, M - 1))": lambda w, j: np.exp(1j * w * j**2 / 8),
    "vector(exp((I*w - 1/5)*j), (j, 0, M - 1))": lambda w, j: np.exp((1j * w - 0.2) * j),
    "vector((1 + j)*exp(I*w*j), (j, 0, M - 1))": lambda w, j: (1 + j) * np.exp(1j * w * j),
    "vector(exp(I*w*sqrt(j + 1)), (j, 0, M - 1))": lambda w, j: np.exp(1j * w * np.sqrt(j + 1)),
    "vector(cos(w*j) + I*j/3, (j, 0, M - 1))": lambda w, j: np.cos(w * j) + 1j * j / 3,
    "vector(1/(2 + I*w*j), (j, 0, M - 1))": lambda w, j: 1 / (2 + 1j * w * j),
    "vector(exp(2*I*cos(w - 2*pi*j/M)), (j, 0, M - 1))": lambda w, j: np.exp(
        2j * np.cos(w - 2 * np.pi * j / len(j))
    ),
}
NOISES = {
    "v*identity(M)": lambda v, j: v * np.eye(len(j)),
    "v^2*identity(M) + ones(M)": lambda v, j: v**2 * np.eye(len(j)) + 1,
    "diag(vector(v*(1 + j), (j, 0, M - 1)))": lambda v, j: np.diag(v * (1 + j)),
    "diag(vector(v + j, (j, 0, M - 1)))": lambda v, j: np.diag(v + j),
    "v*ar1(M, 1/3)": lambda v, j: v * 3.0 ** -abs(j - j[:, None]),
}
AMPLITUDES = [
    ("c", "c in C", {"c_re": 0.8, "c_im": -1.1}, lambda x: x["c_re"] + 1j * x["c_im"]),
    (
        "conj(c)^2",
        "c in C",
        {"c_re": 0.8, "c_im": 0.5},
        lambda x: (x["c_re"] - 1j * x["c_im"]) ** 2,
    ),
    ("1/c", "c in C", {"c_re": -0.6, "c_im": 0.9}, lambda x: 1 / (x["c_re"] + 1j * x["c_im"])),
    ("A*exp(I*phi)", "A > 0, phi", {"A": 1.3, "phi": 2}, lambda x: x["A"] * np.exp(1j * x["phi"])),
    ("A", "A", {"A": -0.7}, lambda x: x["A"]),
]


def information_of(moments, params, parts=2):
    """Slepian and Bangs, by central differences of the function that gives both moments."""

    def information(at):
        back, slopes = np.linalg.inv(moments(at)[1]), []
        for name in params:
            above, below = (moments(at | {name: at[name] + h}) for h in (1e-6, -1e-6))
            slopes.append([(a - b) / 2e-6 for a, b in zip(above, below, strict=True)])
        entries = [
            [np.trace(back @ r @ back @ s) / 2 + m.conj() @ back @ n for n, s in slopes]
            for m, r in slopes
        ]
        return parts * np.real(entries)

    return information


def _outer(a, b=None):
    return np.outer(a, np.conj(a if b is None else b))


def _sized(rng, kind, code, params, at, moments, parts=2):
    """The size stays a symbol, or is fixed."""
    size = rng.choice([5, 6, 9, 24])
    if rng.random() < 0.3:
        code += f".fix(M={size})"
    else:
        at = at | {"M": size}
    own = information_of(lambda x: moments(x, np.arange(float(size))), params, parts)
    return Case(kind, code, params, at, own)


def one_source(rng):
    (vector, steer), (noise, spread) = (rng.choice(list(x.items())) for x in (STEERINGS, NOISES))
    amplitude, clause, values, gain = rng.choice(AMPLITUDES)
    has_mean, has_power = rng.choice([(1, 0), (0, 1), (1, 1)])
    at = {"w": rng.uniform(0.3, 1.2), "v": rng.uniform(0.5, 2)}
    at |= (values if has_mean else {}) | ({"P": rng.uniform(0.5, 3)} if has_power else {})
    mean, cov = f"({amplitude})*a" if has_mean else "0", "P*a*a.H + " * has_power + noise
    params = "w, v > 0" + f", {clause}" * has_mean + ", P > 0" * has_power

    def moments(x, j):
        a = steer(x["w"], j)
        return a * (has_mean and gain(x)), x.get("P", 0) * _outer(a) + spread(x["v"], j)

    code = (
        f"sf.Gaussian(mean={mean!r}, cov={cov!r}, where={{'a': {vector!r}}}, "
        f"params={params!r}, complex=True)"
    )
    return _sized(rng, "array", code, tuple(at), at, moments)


def two_sources(rng):
    vector, steer = rng.choice(list(STEERINGS.items())[:5])
    where = {"a": vector, "b": vector.replace("w", "u")}
    at = {"w": rng.uniform(0.2, 0.5), "u": rng.uniform(0.8, 1.3), "P": 1.5, "v": 0.7}
    mean, cov, moments = rng.choice(
        [
            ("0", "P*a*a.H + 2*b*b.H", lambda a, b, p: (0 * a, p * _outer(a) + 2 * _outer(b))),
            ("(1 + I)*b", "P*a*a.H", lambda a, b, p: ((1 + 1j) * b, p * _outer(a))),
            ("0", "P*(a + I*b)*(a + I*b).H", lambda a, b, p: (0 * a, p * _outer(a + 1j * b))),
            ("P*a - I*b", "ones(M)", lambda a, b, p: (p * a - 1j * b, 1)),
        ]
    )

    def both(x, j):
        centre, signal = moments(steer(x["w"], j), steer(x["u"], j), x["P"])
        return centre, signal + x["v"] * np.eye(len(j))

    code = (
        f"sf.Gaussian(mean={mean!r}, cov='{cov} + v*identity(M)', where={where!r}, "
        "params='w, u, P > 0, v > 0', complex=True)"
    )
    return _sized(rng, "array", code, tuple(at), at, both)


def real_vector(rng):
    entry, shape = rng.choice(
        [
            ("cos(w*j)", lambda w, j: np.cos(w * j)),
            ("exp(-w*j)", lambda w, j: np.exp(-w * j)),
            ("(j - w)^2/9", lambda w, j: (j - w) ** 2 / 9),
            ("log(w + j)", lambda w, j: np.log(w + j)),
        ]
    )
    noise, spread = rng.choice(list(NOISES.items()))
    power, at = rng.choice([0, 1]), {"w": rng.uniform(0.3, 1.2), "A": 1.4, "v": 0.8}

    def moments(x, j):
        a = shape(x["w"], j)
        return x["A"] * a, power * _outer(a) + spread(x["v"], j)

    code = (
        f"sf.Gaussian(mean='A*a', cov='{'a*a.T + ' * power}{noise}', params='w > 0, A, v > 0', "
        f"where={{'a': 'vector({entry}, (j, 0, M - 1))'}})"
    )
    return _sized(rng, "vector", code, tuple(at), at, moments, parts=1)


def written(rng):
    text, clause, values, link = rng.choice(AMPLITUDES)
    at = {"s": rng.uniform(3, 5), "m": rng.uniform(0.5, 1)} | values
    cov, matrix = rng.choice(
        [
            ("[[s, r], [conj(r), 2]]", lambda s, r: [[s, r], [np.conj(r), 2]]),
            ("[[s, I*r], [-I*conj(r), s^2]]", lambda s, r: [[s, 1j * r], [-1j * np.conj(r), s**2]]),
            (
                "[[s, r, 0], [conj(r), s, r], [0, conj(r), s]]",
                lambda s, r: [[s, r, 0], [np.conj(r), s, r], [0, np.conj(r), s]],
            ),
        ]
    )
    size = len(matrix(1, 1))

    def moments(x):
        return np.array([x["m"], 1j * link(x), 1][:size]), np.array(matrix(x["s"], link(x)))

    code = (
        f"sf.Gaussian(mean='[{', '.join(['m', 'I*r', '1'][:size])}]', cov={cov!r}, "
        f"where={{'r': {text!r}}}, params='s > 0, m, {clause}', complex=True)"
    )
    return Case("Hermitian", code, tuple(at), at, information_of(moments, tuple(at)))


def tone(rng):
    text, clause, values, gain = rng.choice(AMPLITUDES)
    at = values | {"w": rng.uniform(0.3, 2), "v": 1.2}
    params, size = tuple(at), rng.randint(3, 9)

    def moments(x):
        return gain(x) * np.exp(1j * x["w"] * np.arange(size)), x["v"] * np.eye(size)

    code = (
        f"sf.Gaussian(mean='({text})*exp(I*w*n)', cov='v', params='{clause}, w, v > 0', "
        "index='n in 0..N-1', complex=True)"
    )
    return Case("complex", code, params, at | {"N": size}, information_of(moments, params))


def with_calibration(rng):
    """An array, and snapshots of its noise alone."""
    case, count = one_source(rng), rng.randint(1, 20)
    code = (
        f"sf.joint({case.code}, sf.Gaussian(cov='v', params='v > 0', complex=True), n=[3, {count}])"
    )

    def information(at):
        noise = np.diag([(name == "v") / at["v"] ** 2 for name in case.params])
        return 3 * case.information(at) + count * noise

    return Case("joint", code, case.params, case.at, information)


GENERATORS = [one_source, two_sources, real_vector, written, tone, with_calibration]
