"""One formula or more for each kind of model, with its inputs and what a user would write."""

import importlib
import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import NamedTuple

import numpy as np
from numpy import exp, expm1, log, log1p, pi, sqrt
from scipy import special, stats
from scipy.special import gammaln, polygamma, psi

import symfisher as sf

F, EULER = sf.families, np.euler_gamma


class Case(NamedTuple):
    """`by_hand` names the arguments. Those that `inputs` leaves out lie between 0.5 and 5."""

    derive: Callable
    by_hand: Callable
    inputs: dict | None = None
    most_points: int = 10**6

    def drawn(self, generator, size):
        draws = dict.fromkeys(inspect.signature(self.by_hand).parameters, between(0.5, 5))
        return {name: f(generator, size) for name, f in (draws | (self.inputs or {})).items()}


def ported(function, library):
    """A function of this module, with JAX or PyTorch in the place of NumPy and SciPy."""
    xp = importlib.import_module({"jax": "jax.numpy"}.get(library, library))
    sc = importlib.import_module({"jax": "jax.scipy"}.get(library, library) + ".special")
    array, broadcast = partial(xp.asarray, dtype=xp.float64), getattr(xp, "broadcast_tensors", None)
    names = {
        "np": xp,
        "special": sc,
        "psi": sc.digamma,
        "gammaln": sc.gammaln,
        "polygamma": sc.polygamma,
    }
    names |= {name: getattr(xp, name) for name in ("exp", "expm1", "log", "log1p")}
    names["sqrt"] = lambda x: x**0.5
    names["vector"] = lambda *x: xp.stack((broadcast or xp.broadcast_arrays)(*map(array, x)), -1)
    space = globals() | names
    space["symmetric"] = FunctionType(symmetric.__code__, space)
    return FunctionType(function.__code__, space)


def between(low, high):
    return lambda generator, size: generator.uniform(low, high, size)


def counts(low, high):
    return lambda generator, size: generator.integers(low, high + 1, size).astype(float)


def one(value):
    return lambda generator, size: value


def rows(columns):
    return lambda generator, size: generator.uniform(0.2, 2, (max(size, 2 * columns), columns))


REAL, SHARE = between(-3, 3), between(0.05, 0.95)


def vector(*entries):
    return np.stack(np.broadcast_arrays(*entries), -1)


def symmetric(a, b, c):
    return vector(a, b, b, c).reshape(-1, 2, 2)


def student_score(x, df, loc, scale):
    z = (x - loc) / scale
    square = z * z
    weight = (df + 1) / (df + square)
    shape = psi((df + 1) / 2) - psi(df / 2) - log1p(square / df) + (weight * square - 1) / df
    return vector(shape / 2, weight * z / scale, (weight * square - 1) / scale)


def weibull_score(x, k, lam):
    log_z = log(x / lam)
    excess = expm1(k * log_z)
    return vector(1 / k - excess * log_z, k * excess / lam)


def gev_score(x, mu, sigma, xi):
    z = (x - mu) / sigma
    base, log_base = 1 + xi * z, log1p(xi * z)
    t = exp(-log_base / xi)
    slope = (1 + xi - t) / base
    return vector(
        slope / sigma, (z * slope - 1) / sigma, ((1 - t) * log_base / xi - z * slope) / xi
    )


def gev_information(sigma, xi):
    g = special.gamma(2 + xi)
    p, q = (1 + xi) ** 2 * special.gamma(1 + 2 * xi), g * (psi(1 + xi) + (1 + xi) / xi)
    cross, last = (g - p) / (sigma**2 * xi), (p / xi - q) / (sigma * xi)
    mixed = (q - p / xi - 1 + EULER - (1 - g) / xi) / (sigma * xi**2)
    shape = (pi**2 / 6 + (1 - EULER + 1 / xi) ** 2 - 2 * q / xi + p / xi**2) / xi**2
    scale = (1 - 2 * g + p) / (sigma * xi) ** 2
    return vector(p / sigma**2, cross, last, cross, scale, mixed, last, mixed, shape).reshape(
        -1, 3, 3
    )


def beta_information(a, b):
    both = polygamma(1, a + b)
    return symmetric(polygamma(1, a) - both, -both, polygamma(1, b) - both)


def gumbel_observed(x, mu, beta):
    z = (x - mu) / beta
    t, weight = exp(-z), beta**-2
    return symmetric(t * weight, (1 - t + z * t) * weight, (z * (2 + (z - 2) * t) - 1) * weight)


def truncated_normal(mu, c):
    hazard = sqrt(2 / pi) / special.erfcx((c - mu) / sqrt(2))
    return 1 - hazard * (hazard - (c - mu))


def linear_intensity(a, b, T):
    first = log1p(b * T / a) / b
    second = (T - a * first) / b
    return symmetric(first, second, (T * T / 2 - a * second) / b)


def poisson_regression(X, b):
    return (X.T * exp(X @ b)) @ X


def dirichlet_information(a):
    return polygamma(1, a)[..., None] * np.eye(3) - polygamma(1, a.sum(-1))[..., None, None]


def negative_binomial(mu, r):
    x = np.arange(200)[:, None]
    tail = 1 - stats.nbinom.pmf(x, r, r / (r + mu)).cumsum(0)
    return symmetric(r / (mu * (mu + r)), 0, (tail / (r + x) ** 2).sum(0) - mu / (r * (r + mu)))


def skew_normal(a):
    z, weights = special.roots_hermitenorm(100)
    t = np.multiply.outer(a, z)
    return exp(-t * t - special.log_ndtr(t)) @ (weights * z * z) * 2 / (2 * pi) ** 1.5


def _tone():
    return sf.Gaussian(
        mean="A*exp(I*(w*i + phi))", cov="v", complex=True,
        params="A > 0, w, phi", given="v > 0", index="i in 0..N-1",
    )  # fmt: skip


def _line():
    return sf.Gaussian(mean="a + b*x[i]", cov="1", params="a, b", given="x[i]", index="i in 0..N-1")


def _regression():
    return F.poisson().regression({"mu": "exp(X*b)"}, "b in R(k)", given="X in R(N, k)")


_ARMA = "abs(1 + b*exp(-I*w))^2/abs(1 - a*exp(-I*w))^2"
_WAIT = {"pdf": "mu*exp(-mu*y)", "over": "y > 0", "params": "mu > 0"}
_GEV = {"mu": between(-0.5, 0.5), "sigma": between(1, 2), "xi": between(0.1, 0.4)}

CASES = {
    "Weibull information": Case(
        lambda: F.weibull().fisher(),
        lambda k, lam: symmetric(
            ((1 - EULER) ** 2 + pi**2 / 6) / k**2, (EULER - 1) / lam, (k / lam) ** 2
        ),
    ),
    "binomial information": Case(
        lambda: F.binomial().fisher(),
        lambda n, p: n / (p * (1 - p)),
        {"n": counts(1, 50), "p": SHARE},
    ),
    "beta information": Case(lambda: F.beta().fisher(), beta_information),
    "GEV information": Case(lambda: F.gev().fisher(), gev_information, {"xi": _GEV["xi"]}),
    "gamma bound": Case(lambda: F.gamma().crlb("a"), lambda a: a / (a * polygamma(1, a) - 1)),
    "normal score": Case(
        lambda: F.normal().score(),
        lambda x, mu, sigma: vector((z := (x - mu) / sigma) / sigma, (z * z - 1) / sigma),
        {"x": REAL, "mu": REAL},
    ),
    "Poisson score": Case(
        lambda: F.poisson().score(), lambda x, mu: x / mu - 1, {"x": counts(0, 9)}
    ),
    "Weibull score": Case(lambda: F.weibull().score(), weibull_score),
    "Student score": Case(
        lambda: F.t().score(), student_score, {"x": REAL, "loc": REAL, "df": between(2, 10)}
    ),
    "Student score, one law": Case(
        lambda: F.t().score(),
        student_score,
        {"x": REAL, "df": one(5.0), "loc": one(0.3), "scale": one(1.2)},
    ),
    "GEV score": Case(lambda: F.gev().score(), gev_score, {"x": between(-1, 4), **_GEV}),
    "Gumbel observed information": Case(lambda: F.gumbel().observed_information(), gumbel_observed),
    "lognormal log-density": Case(
        lambda: F.lognormal().logpdf(),
        lambda x, mu, sigma: -(((log(x) - mu) / sigma) ** 2) / 2 - log(x * sigma * sqrt(2 * pi)),
        {"mu": REAL},
    ),
    "beta log-density": Case(
        lambda: F.beta().logpdf(),
        lambda x, a, b: (a - 1) * log(x) + (b - 1) * log1p(-x) - special.betaln(a, b),
        {"x": SHARE},
    ),
    "gamma log-density, large shape": Case(
        lambda: F.gamma(scale=1).logpdf(),
        lambda x, a: (a - 1) * log(x) - x - gammaln(a),
        {"x": between(150, 300), "a": between(150, 300)},
    ),
    "gamma cdf": Case(lambda: F.gamma().cdf(), lambda x, a, scale: special.gammainc(a, x / scale)),
    "beta cdf": Case(
        lambda: F.beta().cdf(), lambda x, a, b: special.betainc(a, b, x), {"x": SHARE}, 10**4
    ),
    "Poisson cdf": Case(
        lambda: F.poisson().cdf(), lambda x, mu: special.pdtr(x, mu), {"x": counts(0, 9)}, 10**4
    ),
    "Weibull quantile": Case(
        lambda: F.weibull().quantile("q"),
        lambda q, k, lam: lam * (-log1p(-q)) ** (1 / k),
        {"q": SHARE},
    ),
    "gamma entropy": Case(
        lambda: F.gamma().entropy(), lambda a, scale: a + log(scale) + gammaln(a) + (1 - a) * psi(a)
    ),
    "Poisson divergence": Case(lambda: F.poisson().kl(), lambda mu, mu_2: special.kl_div(mu, mu_2)),
    "survival from a hazard": Case(
        lambda: sf.Model(hazard="a*exp(b*x)", over="x > 0", params="a > 0, b > 0").survival(),
        lambda x, a, b: exp(-a * expm1(b * x) / b),
        {"b": SHARE, "a": SHARE},
    ),
    "exponential family": Case(
        lambda: sf.ExponentialFamily(cumulant="log(1 + exp(s))", params="s").fisher(),
        lambda s: (p := special.expit(s)) * (1 - p),
        {"s": REAL},
    ),
    "truncated normal": Case(
        lambda: F.normal(sigma=1).truncated(lower="c").fisher(),
        truncated_normal,
        {"mu": REAL, "c": REAL},
    ),
    "censored exponential": Case(
        lambda: F.exponential().censored(upper="c").fisher(),
        lambda lam, c: -expm1(-c * lam) / lam**2,
    ),
    "one bit of a normal": Case(
        lambda: F.normal(sigma=1).grouped([0]).fisher(),
        lambda mu: exp(-mu * mu) / (2 * pi * special.ndtr(mu) * special.ndtr(-mu)),
        {"mu": REAL},
    ),
    "first failures": Case(
        lambda: F.exponential().order_statistics("n", first="r").crlb(),
        lambda lam, r: lam**2 / r,
        {"r": counts(1, 20)},
    ),
    "joint experiments": Case(
        lambda: sf.joint(F.poisson(), sf.Model(**_WAIT)).crlb(), lambda mu: mu**2 / (mu + 1)
    ),
    "frequency of a tone": Case(
        lambda: _tone().crlb("w"),
        lambda A, v, N: 6 * v / (A**2 * N * (N**2 - 1)),
        {"N": counts(2, 999)},
    ),
    "Poisson process": Case(
        lambda: sf.PoissonProcess(
            intensity="a + b*t", params="a > 0, b > 0", index="0 < t < T"
        ).fisher(),
        linear_intensity,
    ),
    "ARMA(1, 1)": Case(
        lambda: sf.Stationary(spectrum=_ARMA, params="-1 < a < 1, -1 < b < 1").fisher(),
        lambda a, b: symmetric(1 / (1 - a**2), 1 / (1 + a * b), 1 / (1 - b**2)),
        dict.fromkeys("ab", between(-0.9, 0.9)),
    ),
    "Markov chain": Case(
        lambda: sf.Markov(
            transitions="[[1 - a, a], [b, 1 - b]]", params="0 < a < 1, 0 < b < 1"
        ).fisher(),
        lambda a, b: symmetric(b / (a * (1 - a) * (a + b)), 0, a / (b * (1 - b) * (a + b))),
        dict.fromkeys("ab", SHARE),
    ),
    "segment of covariances": Case(
        lambda: F.gaussian_covariance(2).segment([[0, 1], [1, 0]], sf.identity(2)).fisher(),
        lambda theta: (1 + theta**2) / (1 - theta**2) ** 2,
        {"theta": between(-0.9, 0.9)},
    ),
    "slope, from a sequence": Case(
        lambda: _line().crlb("b"),
        lambda x: 1 / ((d := x - x.mean()) @ d),
        {"x": lambda generator, size: generator.normal(size=max(size, 3))},
    ),
    "Poisson regression": Case(
        lambda: _regression().fisher(),
        poisson_regression,
        {"X": rows(6), "b": one(np.linspace(-0.4, 0.5, 6))},
    ),
    "Dirichlet information": Case(
        lambda: F.dirichlet(3).fisher(), dirichlet_information, {"a": rows(3)}, 10**4
    ),
    "gamma quantile, a root": Case(
        lambda: F.gamma(scale=1).quantile("q"),
        lambda q, a: special.gammaincinv(a, q),
        {"q": SHARE},
        10**4,
    ),
    "negative binomial, a series": Case(
        lambda: F.negative_binomial().fisher(), negative_binomial, {"r": between(2, 5)}, 10**4
    ),
    "skew normal, an integral": Case(
        lambda: F.skewnorm(loc=0, scale=1).fisher(), skew_normal, {"a": between(-2, 2)}, 10**4
    ),
}
