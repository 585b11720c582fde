"""Formulas in matrices and sequences as short code on whole arrays."""

from functools import cache

import numpy as np
import pytest
from evaluate.matrix_cases import linear, logistic, normal, segment, softmax, state_space, trend
from evaluate.oracle import scale_of
from evaluate.test_quick import FORMULAS, curve, draw, regression
from export.runners import Whole, like, run

import symfisher as sf
from symfisher.evaluate.standalone import inputs_of

F = sf.families
every_language = pytest.mark.parametrize("language", ["python", "r", "octave"])
_PLAIN = FORMULAS | {
    "wishart": (lambda: F.wishart("d", "p").fisher(coordinates="vech"), "sigma p"),
    "noncentral": (lambda: F.noncentral_wishart("d", "p", "C").variance_function(), "m C p"),
    "softmax": (lambda: softmax().fisher(), "z"),
    "segment": (lambda: segment().fisher(), "C D theta"),
    "state_space": (lambda: state_space().fisher(), "a q r N"),
}
_SHORT = {name: FORMULAS[name] for name in ("logit", "logit_bound", "whitened", "ar1", "wave")} | {
    "contrast": (lambda: linear().crlb("b[1] - 2*b[0]"), "X"),
    "prior": (lambda: logistic().jeffreys(), "X b"),
    "line": (lambda: curve("r + v*t[i]", "r, v").crlb(), "t"),
    "decay": (lambda: curve("v*exp(-r*t[i])", "v, r").crlb("r"), "t r v"),
    "dose": (lambda: dose().fisher(), "t r v"),
}
_PLAIN, _SHORT = ({n: (cache(f), x) for n, (f, x) in t.items()} for t in (_PLAIN, _SHORT))


def dose():
    return F.bernoulli().regression({"p": "sigmoid(r + v*t)"}, "r, v", given="t in R(N)")


def call(formula, language, name, point, plain=False):
    """The arguments go in order, and the sizes that arrays imply come last."""
    order = [x.name for x in inputs_of(formula._result, list)]
    order = order[: 1 + max(map(order.index, point))]
    values = {key: point.get(key, np.nan) for key in order}
    values = {key: Whole(x) if np.ndim(x) else x for key, x in values.items()}
    return formula.code(language, name, plain=plain), name, values


def compare(language, folder, cases, tolerance):
    """Each case is a call and the right value."""
    found = run(language, folder, [made for made, _ in cases])
    for flat, (made, expected) in zip(found, cases, strict=True):
        value = like(language, flat, np.asarray(expected)[None])[0]
        assert np.all(abs(value - expected) <= tolerance * scale_of(expected)), made[1]


@every_language
def test_plain_code(language, tmp_path):
    random, cases = np.random.default_rng(0), []
    square = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]])
    others = {"sigma": square, "m": square, "D": square, "z": square[1], "p": 4.0, "theta": 0.1}
    for name, (make, names) in _PLAIN.items():
        own = {"a": 0.6, "q": 1.5, "r": 0.5, "N": 5} if name == "state_space" else {}
        point = {key: others[key] for key in names.split() if key in others} | own
        point |= draw(random, " ".join(key for key in names.split() if key not in point), 0)
        made = call(formula := make(), language, f"{name}_of", point, plain=True)
        assert len(made[0].splitlines()) < 150, name
        cases.append((made, formula.compile()(**point)))
    compare(language, tmp_path, cases, 1e-10)


@every_language
def test_short_code(language, tmp_path):
    random, cases = np.random.default_rng(0), []
    for name, (make, names) in _SHORT.items():
        made = call(formula := make(), language, f"{name}_of", point := draw(random, names, 0.5))
        assert len(made[0].splitlines()) < 140, name
        cases.append((made, formula.compile()(**point)))
    compare(language, tmp_path, cases, 1e-12)


@every_language
def test_scalars_broadcast(language, tmp_path):
    """A sequence is summed at all points at once, and a matrix formula loops over them."""
    t, r = np.array([0.5, 1, 3]), np.array([0.2, 2, -0.4, 0])
    decay = curve("exp(-r*t[i])", "-1 < r < 1").fisher()
    bound = trend("ar1(N, r)", "-1 < r < 1").crlb("b")
    calls = [call(f, language, n, {"t": t, "r": 0}, True) for f, n in ((decay, "f"), (bound, "g"))]
    found = run(language, tmp_path, [(*made[:2], made[2] | {"r": r}) for made in calls])
    design, lags = np.c_[t**0, t], abs(np.subtract.outer(range(3), range(3)))
    bounds = [np.linalg.inv(design.T @ np.linalg.solve(x**lags, design))[1, 1] for x in r]
    expected = np.where(r < 1, [np.exp(-2 * np.outer(r, t)) @ t**2, bounds], np.nan)
    np.testing.assert_allclose(found, expected, 1e-12)


@every_language
def test_nan_outside_the_conditions(language, tmp_path):
    entropy, line = normal().entropy(), curve("r + v*t[i]", "r, v").crlb("v")
    matrices = (np.diag([1.0, -1, -1]), np.tri(3), np.diag([1, np.nan, 1]))
    calls = [call(entropy, language, "f", {"C": c}, True) for c in matrices]
    calls += [call(line, language, "g", {"t": t}) for t in ([0.1] * 70, [1.0], [0, 1, np.nan])]
    assert np.isnan(run(language, tmp_path, calls)).all()


@pytest.mark.parametrize("name", _SHORT)
def test_short_code_loses_no_more_than_its_data_do(name):
    make, names = _SHORT[name]
    formula, random = make(), np.random.default_rng(5)
    exec(formula.code("python", "f"), namespace := {})
    function = formula.compile()

    def nudged(at):
        return {k: x + random.integers(-4, 5, np.shape(x)) * np.spacing(x) for k, x in at.items()}

    for hardness in (1, 2, 3, 5):
        at = draw(random, names, hardness)
        at |= {"t": at["t"] % 50} if name == "decay" else {}  # so that no weight overflows
        expected = function(**at)
        changes = [abs(function(**nudged(at)) - expected) for _ in range(3)]
        allowed = np.max([*changes, 1e-12 * scale_of(expected) + 1e-250], axis=0)
        assert np.all(abs(namespace["f"](**at) - expected) <= allowed), at


def test_a_regression_reads_as_a_person_writes_it():
    source = regression(F.poisson(), mu="exp(X*b)").fisher().code("python")
    assert "    z = X @ b\n    w = np.exp(z)\n    return (X.T * w) @ X\n" in source


def test_a_matrix_of_numbers():
    exec(
        sf.Gaussian(mean="mu", cov="1", params="mu in R(40)").fisher().code("python", "f"),
        found := {},
    )
    np.testing.assert_array_equal(found["f"](), np.eye(40))


def test_sizes_must_agree():
    exec(regression(F.poisson(), mu="exp(X*b)").fisher().code("python", "f"), namespace := {})
    for sizes in ({"b": [0, 0, 0]}, {"b": [0, 0], "k": 3}):
        with pytest.raises(ValueError, match="size k"):
            namespace["f"](X=np.eye(2), **sizes)
    with pytest.raises(ValueError, match="one value"):
        namespace["f"](X=np.eye(2), b=np.eye(2))


@pytest.mark.parametrize("name", ["ma1", "power", "divergence", "dirichlet"])
def test_guarded_python_tries_whole_arrays_first(name):
    make, names = FORMULAS[name]
    formula, point = make(), draw(np.random.default_rng(0), names, 0)
    exec(formula.code("python", "f"), namespace := {})
    expected = formula.compile()(**point)
    first = next(iter(point))
    assert np.isnan(namespace["f"](**point | {first: point[first] * np.nan})).all()
    namespace["_f_evaluate"] = None
    np.testing.assert_allclose(namespace["f"](**point), expected, 1e-11)
