"""Results in matrices say where they hold, and are nan elsewhere."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import symfisher as sf
from symfisher import check
from symfisher.derive.convexity import is_proved_convex

DESIGN = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])


def family(cumulant, params="s in -PD(d)", given=None):
    return sf.ExponentialFamily(cumulant=cumulant, params=params, given=given)


def verdict(formula, thorough=False, **changes):
    run = check.thorough if thorough else check.quick
    return run(replace(formula._claim.result, **changes), formula._claim.reference)


@pytest.fixture(scope="module")
def free():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


@pytest.mark.parametrize("scale", [1e3, 1e9])
def test_a_cumulant_that_is_convex_only_near_zero(scale):
    information = family(f"-logdet(-s) - trace(s*s)/{scale:.0f}").fisher().compile()
    assert information(s=[[-1.0]])[0, 0] == pytest.approx(1 - 2 / scale, rel=1e-12)
    assert np.isnan(information(s=[[-(scale**0.5)]])).all()


def test_a_cumulant_that_is_convex_only_at_small_sizes():
    information = family("s.T*s - (ones(1, d)*s)^2/10", "s in R(d)").fisher().compile()
    assert information(d=3) == pytest.approx(2 * np.eye(3) - 0.2)
    assert np.isnan(information(d=11)).all()


def test_a_factor_of_either_sign():
    softmax = family("c*log(Sum(exp(s[i]), (i, 0, d - 1)))", "s in R(d)", "c").fisher().compile()
    assert softmax(s=[0, 0], c=4) == pytest.approx(np.array([[1, -1], [-1, 1]]))
    assert np.isnan(softmax(s=[0, 0], c=-4)).all()


def test_a_limit_keeps_the_sign_of_a_factor():
    line = family("-p*logdet(-s)", given="p").segment(sf.circulant("d", (0, 1)), -sf.identity("d"))
    found = line.limit().compile()(theta=0, p=[1, -1])
    assert found == pytest.approx([2, np.nan], nan_ok=True)


def test_a_cumulant_that_is_real_only_in_a_cone():
    mean = family("-log(t^2 - s.T*s)", "s in R(d), t < 0").mean().compile()
    assert mean(s=[1, 0], t=-2)[1] == pytest.approx(4 / 3)
    assert np.isnan(mean(s=[3, 0], t=-2)[1])


@pytest.mark.parametrize(
    ("target", "wanted"),
    [("sqrt(mu[0])", 1 / 2), ("asin(mu[0])", 4 / 3), ("Sum(log(mu[i]), (i, 0, d - 1))", 5)],
)
def test_a_target_is_real(free, target, wanted):
    bound = free.crlb(target).compile()
    assert bound(mu=[0.5, 1], C=np.eye(2)) == pytest.approx(wanted)
    assert np.isnan(bound(mu=[-2, 1], C=np.eye(2)))


def test_a_target_that_is_never_real(free):
    with pytest.raises(sf.DeclarationError, match="not a real number"):
        free.crlb("sqrt(-trace(C))")


def test_the_size_that_an_entry_needs():
    model = sf.Gaussian(mean="mu", cov="v", params="mu in R(d), v > 0")
    for formula in (model.crlb("mu[3]"), model.crlb().entry("mu[3]")):
        assert formula.compile()(v=2, d=4) == 2
        assert np.isnan(formula.compile()(v=2, d=3))
    model = sf.Gaussian(mean="b[3]*t", cov="1", params="b in R(k)", given="t in R(N)")
    with pytest.raises(sf.DeclarationError, match="k > 3"):
        model.fix(k=3)


def test_the_size_that_a_rank_needs():
    groups = sf.Gaussian(mean="mu", cov="e*identity(m) + a*ones(m)", params="mu, a > 0, e > 0")
    assert groups.crlb("e").compile()(e=1, m=[1, 2]) == pytest.approx([np.nan, 2], nan_ok=True)
    assert np.isnan(sf.families.dirichlet("K").crlb().compile()(a=[2.0])).all()
    with pytest.raises(sf.SingularInformationError):
        sf.Gaussian(mean="X*b", cov="1", params="b in R(5)", given="X in R(4, 5)").crlb()


def test_designs_that_share_a_column():
    given = "X in R(N, k), Z in R(N, q)"
    model = sf.Gaussian(mean="X*b + Z*g", cov="1", params="b in R(k), g in R(q)", given=given)
    bound = model.crlb("b[0]").compile()
    assert bound(X=DESIGN[:, 1:], Z=DESIGN[:, :1]) == pytest.approx(0.5)
    assert np.isnan(bound(X=0.1 * DESIGN[:, 1:] + 0.3, Z=DESIGN))
    line = sf.Gaussian(mean="a*ones(N, 1) + b*t", cov="1", params="a, b", given="t in R(N)")
    slopes = line.crlb("b").compile()(t=[[0.1] * 3, [2020, 2021, 2022]])
    assert slopes == pytest.approx([np.nan, 0.5], nan_ok=True)


def test_a_matrix_that_the_declaration_inverts():
    model = sf.Gaussian(mean="inv(A)*b", cov="1", params="b in R(N)", given="A in R(N, N)")
    singular = [[0.1, 0.3], [0.2, 0.6]]
    assert np.isnan(model.crlb().compile()(A=singular)).all()
    with pytest.raises(sf.DeclarationError, match="positive_definite"):
        model.fix(A=singular)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.fix(c=0),
        lambda model: model.fix(a="oo"),
        lambda model: model.reparametrize({"c": "0"}, "a > 0"),
        lambda model: model.segment([1, 0], [1, 0]),
    ],
)
def test_a_change_that_leaves_no_density(change):
    model = sf.Gaussian(mean="(a^c - 1)/c*t", cov="1", params="a > 0, c", given="t in R(N)")
    with pytest.raises(sf.DeclarationError):
        change(model)


def test_a_formula_without_a_value_is_marked(free):
    formula = free.crlb("mu[0]")
    expr = formula._claim.result.expr
    assert verdict(formula, expr=1 / (sp.sin(expr) ** 2 + sp.cos(expr) ** 2 - 1)).has_no_value
    assert verdict(formula, expr=sp.log(-expr)).verdict == "disagrees"
    assert not formula.quick_check.has_no_value


def test_the_check_finds_a_formula_that_is_wrong_only_far_out():
    formula = sf.families.wishart("d", "p").crlb("trace(sigma)")
    expr, (sigma,) = formula._claim.result.expr, formula._claim.result.about.params
    wrong = sp.Piecewise((expr, sp.Trace(sigma) < 100), (2 * expr, True))
    assert verdict(formula, True, expr=wrong).verdict == "disagrees"


def test_the_check_tests_both_sides_of_a_condition():
    formula = sf.Gaussian(mean="0", cov="identity(m) + a*ones(m)", params="a").fisher()
    (a,) = formula._claim.result.about.params
    assert formula.verify().ok
    assert verdict(formula, True, conditions=()).verdict == "disagrees"
    assert "exclude a valid point" in verdict(formula, True, conditions=(a > 0,)).detail


@pytest.mark.parametrize("target", ["floor(mu[0])", "sign(trace(C) - 1)"])
def test_a_target_that_moves_in_steps(free, target):
    with pytest.raises(sf.NotRegularError, match="steps"):
        free.crlb(target)


def test_a_target_with_a_corner(free):
    bound = free.crlb("Abs(mu[0])").compile()(mu=[[0, 1], [-1, 1]], C=2 * np.eye(2))
    assert bound == pytest.approx([np.nan, 2], nan_ok=True)


def test_an_implicit_mean_where_a_limit_depends_on_a_vector():
    lorentz = family("-p*log(t^2 - s.T*s)", "s in R(d), t < -sqrt(s.T*s)", "p > 0")
    mean, signs = np.array([0.5, -1, 3]), np.diag([-1, -1, 1])
    found = lorentz.variance_function().compile()(m1=mean[:2], m2=mean[2], p=2)
    assert found == pytest.approx(np.outer(mean, mean) / 2 - (mean @ signs @ mean) * signs / 4)


def test_an_implicit_mean_where_zero_is_no_parameter():
    counts = family("-r*log(1 - Sum(exp(s[i]), (i, 0, K - 1)))", "s in R(K)", "r > 0")
    mean = np.array([0.5, 1, 3])
    found = counts.variance_function().compile()(m=mean, r=2)
    assert found == pytest.approx(np.outer(mean, mean) / 2 + np.diag(mean))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.kl(sf.families.normal()),
        lambda model: model.fix(d=2.5),
        lambda model: model.fix(d=-1),
        lambda model: model.crlb("Integral(exp(-u^2), (u, 0, mu[0]))"),
        lambda model: model.crlb("Sum(mu[0]^u/factorial(u), (u, 0, oo))"),
        lambda model: model.reparametrize({"mu": "u > 0"}, "u"),
    ],
)
def test_arguments_that_are_refused(free, call):
    with pytest.raises((sf.DeclarationError, sf.NoClosedFormError)):
        call(free)


def test_the_matrix_of_ones_is_not_printed_as_a_number():
    line = sf.families.wishart("d", "p").segment(sf.ones("d"), "ar1(d, r)", given="-1 < r < 1")
    assert "ones(d)" in str(line.interval())
    assert "ones(d)" in str(line.fisher().conditions)


@pytest.mark.parametrize(
    ("cumulant", "params", "inside", "first_entry", "outside"),
    [
        ("s.T*s/2 + exp(-(s[0] - 5)^2)", "s in R(d)", [-5, 0], 1, [5, 0]),
        ("s.T*s/2 - Sum(s[i], (i, 0, d - 1))^2/200", "s in R(d)", [1, 1], 0.99, np.ones(120)),
        ("Sum(s[i]^2 - s[i]^4/10^9, (i, 0, K - 1))", "s in R(K)", [0, 1], 2, [1e5, 1]),
        ("-logdet(-s) - trace(s*s)/1e14", "s in -PD(d)", [[-2.0]], 0.25, [[-1e8]]),
        (
            "log(Sum(exp(s[i]), (i, 0, d - 1))) + exp(-100*(s[0] - s[1] - 7)^2)",
            "s in R(d)",
            [0, 0],
            0.25,
            [7, 0],
        ),
    ],
)
def test_a_cumulant_that_is_concave_in_a_remote_place(
    cumulant, params, inside, first_entry, outside
):
    information = family(cumulant, params).fisher().compile()
    assert information(s=inside)[0, 0] == pytest.approx(first_entry)
    assert np.isnan(information(s=outside)).all()


@pytest.mark.parametrize(
    ("cumulant", "params"),
    [
        ("-h.T*inv(s)*h/4 - logdet(-2*s)/2", "h in R(d), s in -PD(d)"),
        ("-h.T*h/(4*t) - d/2*log(-t)", "h in R(d), t < 0"),
        ("-log(t^2 - s.T*s)", "s in R(d), t < 0"),
        ("log(Sum(exp(s[i]), (i, 0, d - 1)))", "s in R(d)"),
        ("Sum(log(1 + exp(s[i])), (i, 0, d - 1))", "s in R(d)"),
        ("log(besseli(d/2 - 1, sqrt(s.T*s))) - (d/2 - 1)*log(sqrt(s.T*s))", "s in R(d)"),
        (
            "Sum(loggamma(s[i]), (i, 0, d - 1)) - loggamma(Sum(s[i], (i, 0, d - 1)))",
            "s in Positive(d)",
        ),
    ],
)
def test_the_usual_cumulants_are_proved_convex(cumulant, params):
    state = family(cumulant, params)._source.state
    assert is_proved_convex(state.family)
    assert not is_proved_convex(state.family, divisor=sp.S.NegativeOne)


@pytest.mark.parametrize(
    ("target", "corner", "bound"),
    [
        ("Sum(abs(mu[i]), (i, 0, d - 1))", [0, 1], 2),
        ("Sum(sqrt(mu[i]^2), (i, 0, d - 1))", [1, 0], 2),
        ("sqrt(mu.T*mu)", [0, 0], 1),
        ("sqrt((mu[0] - 1)^2 + mu[1]^2)", [1, 0], 1),
    ],
)
def test_a_target_has_no_bound_at_a_corner(target, corner, bound):
    found = sf.Gaussian(mean="mu", cov="1", params="mu in R(d)").crlb(target).compile()
    assert found(mu=[corner, [3, -4]]) == pytest.approx([np.nan, bound], nan_ok=True)


def test_a_length_in_scalar_parameters_has_a_corner():
    found = sf.Gaussian(mean="[a, b]", cov="1", params="a, b").crlb("sqrt(a^2 + b^2)").compile()
    assert found(a=[0, 3], b=0) == pytest.approx([np.nan, 1], nan_ok=True)


def test_a_root_that_is_never_zero_needs_no_condition(free):
    bound = free.crlb("sqrt(C[0, 0]) + sqrt(trace(C)) + sqrt(1 + mu.T*mu)")
    assert not sp.Tuple(*bound.conditions).has(sp.Ne)
