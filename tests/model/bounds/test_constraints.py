"""Bounds under equalities, against the null-space formula in NumPy."""

import pickle

import numpy as np
import pytest
import sympy as sp
from export.runners import run
from scipy import linalg, special
from support import assert_close, assert_reads

import symfisher as sf
from symfisher.derive.constraints import Constraints

F = sf.families
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}
GROUPS = np.array([[1.0, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 1], [1, 0, 1]])  # of rank 2
SPHERE = "a^2 + b^2 + c^2 = 1"


def constrained(information, slopes):
    free = linalg.null_space(np.atleast_2d(slopes))
    return free @ np.linalg.inv(free.T @ information @ free) @ free.T


def at(formula, **point):
    assert formula.quick_check.ok
    assert formula.latex()
    assert formula.steps.latex()
    return formula.compile()(**point)


def point():
    return sf.Gaussian(mean="[a, b, c]", cov="v", params="a, b, c", given="v > 0")


def vector():
    return sf.Gaussian(mean="m", cov="v", params="m in R(d)", given="v > 0")


@pytest.mark.parametrize("place", [(2 / 7, 3 / 7, 6 / 7), (0, 1, 0), (-(3**-0.5),) * 3])
def test_a_sphere_has_no_special_point(place):
    found = at(point().crlb(constraints=SPHERE), **dict(zip("abc", place, strict=True)), v=2)
    assert_close(found, constrained(np.eye(3) / 2, place))


def test_a_sphere_in_many_scalars():
    names, place = list("abcdfg"), np.array([0, 0.5, 0.5, -0.5, -0.5, 0])
    model = sf.Gaussian(mean=names, cov="1", params=", ".join(names))
    bound = model.crlb(constraints=f"{'^2 + '.join(names)}^2 = 1, {' + '.join(names)} = 0")
    found = at(bound, **dict(zip(names, place, strict=True)))
    assert_close(found, constrained(np.eye(6), [place, np.ones(6)]))


def test_it_holds_only_where_the_constraints_do(tmp_path):
    bound = point().crlb("a", constraints=SPHERE)
    points = {"a": [0.6, 0.6 + 1e-12, 0.6001], "b": [0.8] * 3, "c": [0.0] * 3, "v": [1.0] * 3}
    points = {name: np.array(x) for name, x in points.items()}
    assert_close(at(bound, **points), [0.64, 0.64, np.nan])
    for language in ("python", "c"):
        [found] = run(language, tmp_path, [(bound.code(language, "f"), "f", points)])
        assert_close(found, [0.64, 0.64, np.nan])
    assert float(bound.subs(a=3**-0.5, b=3**-0.5, c=3**-0.5, v=3)) == pytest.approx(2)
    with pytest.raises(sf.DeclarationError, match="never holds"):
        bound.subs(a=1, b=1, c=1)


def test_it_serves_as_any_formula():
    bound = point().crlb(constraints=SPHERE)
    assert bound.verify().ok
    assert bound["a"].check("v*(b^2 + c^2)")
    assert at(pickle.loads(pickle.dumps(bound)).trace(), a=0, b=0.6, c=0.8, v=1) == pytest.approx(2)
    assert "constraints" in sf.report(bound)


@pytest.mark.parametrize(
    "typed",
    [
        "a + b + c = 0, a = 2*b",
        "a + b + c == 0 and a == 2*b",
        ["a + b = -c", r"\frac{a}{2} = b"],
        [sp.Eq(sum(sp.symbols("a b c")), 0), "a = 2b"],
        "[a + b + c, a - 2*b] = 0",
    ],
)
def test_spellings_of_several_equalities(typed):
    found = at(point().crlb(["a", "b*c"], n="n", constraints=typed), a=2, b=1, c=-3, v=2, n=5)
    outer = np.array([[1, 0, 0], [0, -3, 1]])
    assert_close(found, outer @ constrained(np.eye(3) * 2.5, [[1, 1, 1], [1, -2, 0]]) @ outer.T)


def test_poisson_counts_with_a_known_total_are_multinomial():
    cells = [F.poisson().reparametrize({"mu": name}, f"{name} > 0") for name in "abc"]
    bound = sf.joint(*cells).crlb(constraints="a + b + c = 1")
    assert_reads(bound["a", "c"], "-a*c")
    assert_reads(bound["b"], "b*(1 - b)")


def test_a_gamma_law_with_a_known_mean():
    bound = F.gamma_rate().crlb(constraints="alpha/beta = m", given="m > 0")
    information = np.array([[special.polygamma(1, 3), -1 / 2], [-1 / 2, 3 / 4]])
    assert_close(at(bound, alpha=3, beta=2, m=1.5), constrained(information, [1, -1.5]))


def test_named_parts_have_no_pole_where_a_slope_vanishes():
    mean, index = "a*cos(w*z[i]) + b*sin(w*z[i])", "i in 0..N-1"
    tone = sf.Gaussian(mean=mean, cov="1", params="a, b, w", given="z[i]", index=index)
    bound, z = tone.crlb(constraints="a^2 + b^2 = 1"), np.arange(6.0)
    slopes = np.array([np.cos(z), np.sin(z), -z * np.sin(z)])
    assert_close(at(bound, a=1, b=0, w=1, z=z), constrained(slopes @ slopes.T, [1, 0, 0]))
    slopes[2] = z * np.cos(z)
    assert_close(at(bound, a=0, b=1, w=1, z=z), constrained(slopes @ slopes.T, [0, 1, 0]))


def test_the_remedy_for_a_singular_information():
    model = sf.Gaussian(mean="[m + a, m + b]", cov="1", params="m, a, b")
    with pytest.raises(sf.SingularInformationError, match=r"crlb\(constraints=\.\.\.\)"):
        model.crlb()
    slopes = np.array([[1, 1, 0], [1, 0, 1]])
    assert_close(at(model.crlb(constraints="a + b = 0")), constrained(slopes.T @ slopes, [0, 1, 1]))
    with pytest.raises(sf.SingularInformationError, match="under these constraints"):
        model.crlb(constraints="a = b")
    assert_reads(model.crlb("m + a", constraints="a = b"), "1/2")


def test_constraints_make_up_for_few_observations():
    line = sf.Gaussian(mean="a + b*i", cov="1", params="a, b", index="i in 1..N")
    assert at(line.crlb("a", constraints="a = b"), N=1) == pytest.approx(1 / 4)


def test_vectors_with_a_known_sum_and_length():
    m = np.array([0.5, 0.5, -0.5, -0.5])
    bound = vector().crlb(constraints="m.T*m = 1, Sum(m[i], (i, 0, d - 1)) = 0")
    assert_close(at(bound, m=m, v=2), constrained(np.eye(4) / 2, [m, np.ones(4)]))
    assert np.isnan(bound.compile()(m=abs(m), v=2)).all()


def test_effects_that_add_up_to_zero():
    model = sf.Gaussian(mean="m + a*ones(d, 1)", cov="1", params="a, m in R(d)")
    with pytest.raises(sf.SingularInformationError, match="constraints="):
        model.crlb()
    slopes = np.c_[np.ones(3), np.eye(3)]
    found = at(model.crlb(constraints="ones(1, d)*m = 0"), d=3)
    assert_close(found, constrained(slopes.T @ slopes, [0, 1, 1, 1]))
    with pytest.raises(sf.SingularInformationError, match="even under these constraints"):
        model.crlb(constraints="m[0] = m[1]")


def test_a_design_of_lower_rank():
    linear = sf.Gaussian(mean="X*b", cov="1", **DESIGN)
    bound = linear.crlb(constraints="A*b = c", given="A in R(r, k), c in R(r)")
    assert_close(at(bound, X=GROUPS, A=[[0, 1, 1]]), constrained(GROUPS.T @ GROUPS, [0, 1, 1]))
    counts, b = F.poisson().regression({"mu": "exp(X*b)"}, **DESIGN), np.array([1, 0.5, -0.5])
    information = GROUPS.T * np.exp(GROUPS @ b) @ GROUPS
    found = at(counts.crlb(constraints="b[1] + b[2] = 0"), X=GROUPS, b=b)
    assert_close(found, constrained(information, [0, 1, 1]))


def test_a_covariance_of_known_trace():
    model = sf.Gaussian(mean="0", cov="C", params="C in PD(d)")
    cov, spread = np.array([[0.7, 0.1], [0.1, 0.3]]), np.eye(3)[[0, 1, 1, 2]]
    information = spread.T @ np.linalg.inv(np.kron(cov, cov)) @ spread / 2
    found = at(model.crlb(constraints="trace(C) = 1", coordinates="vech"), C=cov)
    assert_close(found, constrained(information, [1, 0, 1]))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("a + b = 0, 2*a + 2*b = 0", "dependent"),
        ("(a - b)^2 = 0", "dependent"),
        ("a = 0, b = 0, c = 0, a + b = c", "dependent"),
        ("a + b = 0, a + b = 1", "empty set"),
        ("a^2 = -1", "empty set"),
        ("v = 1", "free of the parameters"),
        ([], "is empty"),
        ("", "takes equalities"),
        ("a + b", "takes equalities"),
        ("a <= b", "inequality"),
        ("a = q", "q is not declared"),
        ("[a, b] = [1, 2, 3]", "one length"),
    ],
)
def test_bad_constraints(typed, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        point().crlb(constraints=typed)


def test_a_constraint_outside_the_parameter_space():
    with pytest.raises(sf.DeclarationError, match="empty set"):
        F.normal().crlb(constraints="sigma = -1")


def test_the_check_catches_wrong_directions(monkeypatch):
    monkeypatch.setattr(Constraints, "tangents", lambda self: [sp.Matrix([1, 1, 0])])
    with pytest.raises(sf.CheckFailedError):
        point().crlb(constraints=SPHERE)


@pytest.mark.parametrize("typed", ["xi = -0.7", "exp(xi) = 0.3"])
def test_a_constraint_where_the_information_is_infinite(typed):
    with pytest.raises(sf.NotRegularError, match="needs xi > -1/2"):
        F.gpd().crlb(constraints=typed)


def test_a_known_value_that_makes_constraints_dependent_is_ruled_out():
    bound = point().crlb(constraints="a + q*b = 0, a + b = 0", given="q")
    assert_close(at(bound, a=0, b=0, q=2, v=1), constrained(np.eye(3), [[1, 2, 0], [1, 1, 0]]))
    assert np.isnan(at(bound, a=1, b=-1, q=1, v=1)).all()
    means = sf.Gaussian(mean="m", cov="1", params="m in R(d)")
    assert "Ne(q, 0)" in str(means.crlb(constraints="q*ones(1, d)*m = 0", given="q").conditions)


@pytest.mark.parametrize(
    ("typed", "place", "slopes"),
    [
        ("a^2 + b^2 + c^2 = 6371000^2", 6371000 * np.array([0.6, 0, 0.8]), [3, 0, 4]),
        ("exp(a) = 1e-30", [np.log(1e-30), 0, 0], [1, 0, 0]),
        ("exp(a) = 1e30", [np.log(1e30), 0, 0], [1, 0, 0]),
    ],
)
def test_a_surface_that_is_far_off(typed, place, slopes):
    bound, values = point().crlb(constraints=typed), dict(zip("abc", place, strict=True))
    assert bound.quick_check.ok
    assert_close(at(bound, v=1, **values), constrained(np.eye(3), slopes))


def test_a_derivative_has_to_follow_the_constraint():
    bound = F.gamma().crlb("a", constraints="a*scale = 1")
    with pytest.raises(sf.ArgumentError, match="a cannot move alone"):
        bound.diff("a")
    slope = -(special.polygamma(2, 2) + 1 / 4) / (special.polygamma(1, 2) - 1 / 2) ** 2
    assert_close(at(bound.subs(scale="1/a").diff("a"), a=2), slope)
