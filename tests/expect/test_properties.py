"""Laws that hold for every model, on seeded draws of models, transforms and parameters."""

import math
import random

import numpy as np
import pytest
import sympy as sp
from support import assert_close, assert_formula

import symfisher as sf

x, y, a, b = sp.symbols("x y a b", positive=True)

POSITIVE_LAWS = [
    a / b * (x / b) ** (a - 1) * sp.exp(-((x / b) ** a)),
    b**a * x ** (a - 1) * sp.exp(-b * x) / sp.gamma(a),
    a / b * (1 + x / b) ** (-a - 1),
    a / b * (x / b) ** (a - 1) / (1 + (x / b) ** a) ** 2,
    a * b * x ** (a - 1) / (1 + x**a) ** (b + 1),
    sp.exp(-(sp.log(x / b) ** 2) / (2 * a**2)) / (a * x * sp.sqrt(2 * sp.pi)),
    a * b * sp.exp(-b * x) * (1 - sp.exp(-b * x)) ** (a - 1),
]
# The old observation as a monotone function of the new one, and the new one's range.
TRANSFORMS = [
    (lambda y: y**3, "y > 0"),
    (lambda y: 1 / y, "y > 0"),
    (sp.sqrt, "y > 0"),
    (sp.exp, "y"),
    (lambda y: sp.exp(-2 * y + 1), "y"),
    (lambda y: -sp.log(y), "0 < y < 1"),
    (lambda y: y / (1 - y), "0 < y < 1"),
    (lambda y: sp.log(1 + y), "y > 0"),
    (lambda y: sp.exp(y) - 1, "y > 0"),
    (lambda y: 3 - 2 * y, "y < 3/2"),
    (lambda y: (y - 1) / (4 - y), "1 < y < 4"),
]
MAPS = ["exp(t)", "t*u", "t + u", "t/u", "t^2", "1/t", "sqrt(t*u)"]


def positive_model(density):
    return sf.Model(pdf=density, over="x > 0", params="a > 0, b > 0")


@pytest.mark.parametrize("seed", range(30))
def test_a_monotone_transform_keeps_the_information(seed):
    draws = random.Random(seed)
    density, (old, over) = draws.choice(POSITIVE_LAWS), TRANSFORMS[seed % len(TRANSFORMS)]
    new = sp.Symbol("y", real=True)
    slope = old(new).diff(new)
    slope *= sp.sign(slope.subs(new, sp.Rational(5, 4) if "4" in over else sp.Rational(1, 2)))
    moved = sf.Model(
        pdf=density.subs(x, old(new)) * slope, over=over, params="a > 0, b > 0"
    ).fisher()
    point = {"a": draws.uniform(0.4, 4), "b": draws.uniform(0.4, 4)}
    assert moved.is_closed_form
    assert_close(
        moved.compile()(**point), positive_model(density).fisher().compile()(**point), 1e-10
    )


@pytest.mark.parametrize("seed", range(12))
def test_new_parameters_follow_the_pullback(seed):
    """The submodel is typed out afresh, so its derivation knows nothing of the parent's."""
    draws = random.Random(seed)
    density = draws.choice(POSITIVE_LAWS)
    t, u = sp.symbols("t u", positive=True)
    images = sp.Matrix([sp.sympify(draws.choice(MAPS), locals={"t": t, "u": u}), u])
    at = {t: draws.uniform(0.6, 1.5), u: draws.uniform(0.6, 2)}
    slopes, old = (np.array(m.subs(at), dtype=float) for m in (images.jacobian([t, u]), images))
    parent = positive_model(density)
    want = slopes.T @ parent.fisher().compile()(a=old[0, 0], b=old[1, 0]) @ slopes
    typed = sf.Model(pdf=density.subs({a: images[0], b: u}), over="x > 0", params="t > 0, u > 0")
    mapped = parent.reparametrize({"a": images[0], "b": u}, params="t > 0, u > 0")
    for model in (typed, mapped):
        assert_close(model.fisher().compile()(t=at[t], u=at[u]), want, 1e-10)


@pytest.mark.parametrize("density", POSITIVE_LAWS)
def test_information_is_positive_semidefinite(density):
    a_values, b_values = 10 ** np.random.default_rng(0).uniform(-1.5, 1.5, size=(2, 200))
    matrices = positive_model(density).fisher().compile()(a=a_values, b=b_values)
    scale = np.sqrt(np.einsum("...ii->...i", matrices))
    assert (np.linalg.eigvalsh(matrices / scale[:, :, None] / scale[:, None, :]) > -1e-12).all()


@pytest.mark.parametrize(("scale", "lower", "upper"), [(1, 0.25, 3), (2, 0.25, 3), (2, 1, 13)])
def test_a_logistic_law_between_two_numbers_closes(scale, lower, upper):
    """Its score is linear in its distribution function, which is uniform between the ends."""
    model = sf.Model(cdf=f"1/(1 + exp(-(x - q)/{scale}))", over="x", params="q")
    info = model.truncated(lower=lower, upper=upper).fisher()
    first, last = (1 / (1 + math.exp(-(end - 0.7) / scale)) for end in (lower, upper))
    assert info.is_closed_form
    assert_formula(info, (last - first) ** 2 / (3 * scale**2), q=0.7)
