"""The checker and compiled code share one table of functions, so each entry is held to mpmath."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import acb, arb, arb_mat, ctx

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.structured import AR1, AR1Slope, circulant, tridiagonal
from symfisher.check.effort import Budget, Effort
from symfisher.check.numbers.functions import named
from symfisher.check.numbers.lowering import field
from symfisher.declare.functions import FUNCTIONS as DECLARABLE
from symfisher.program.operations import FUNCTIONS

mp = mpmath.MPContext()
mp.dps = 50
EFFORT = Effort(100, 160, False, Budget(np.inf))
SPELLINGS = {
    "pow": mp.power,
    "trigamma": lambda x: mp.polygamma(1, x),
    "erfcinv": lambda x: mp.erfinv(1 - x),
    "uppergamma": mp.gammainc,
    "lowergamma": lambda a, x: mp.gammainc(a, 0, x),
    "exp1": mp.e1,
    "Ei": mp.ei,
    "Si": mp.si,
    "Ci": mp.ci,
    "dilog": lambda x: mp.polylog(2, x),
    "airyaiprime": lambda x: mp.airyai(x, derivative=1),
    "airybiprime": lambda x: mp.airybi(x, derivative=1),
    "beta_lower": lambda a, b, x: mp.betainc(a, b, 0, x),
    "hyper": lambda count, a, b, c, z: mp.hyp2f1(a, b, c, z),
    "repeated_hyper": lambda a, n, z: mp.hyper([a] * int(n), [a + 1] * int(n), z),
    "far_moment": lambda x, n, a: mp.quad(
        lambda t: mp.log(t) ** (n - 1) * t ** (a - 1) * mp.exp(x - x * t) / mp.gamma(n),
        [1, 1.1, 2, mp.inf],
    ),
    "LambertW": mp.lambertw,
    "lambertw_branch": lambda x, k: mp.lambertw(x, int(k)),
}
ARGUMENTS = {
    **dict.fromkeys(("pow", "atan2", "rf", "uppergamma", "lowergamma", "expint"), (1.75, 0.625)),
    **dict.fromkeys(("besseli", "besselj", "bessely", "zeta", "polylog"), (2.25, 0.625)),
    "besselk": (2.25, 40.5),
    "acosh": (1.75,),
    "polygamma": (3, 0.625),
    "beta_lower": (1.75, 2.5, 0.625),
    "lerchphi": (0.375, 2.25, 0.625),
    "hyper": (2, 0.5, 1.25, 2.5, -3.5),
    "repeated_hyper": (0.75, 3, -40.5),
    "far_moment": (140.5, 2, -1),
    "lambertw_branch": (-0.25, -1),
}


def is_close(ball, wanted):
    return abs(mp.mpf(ball.real.mid()) - wanted) <= 1e-35 * abs(wanted) and ball.rad() < 1e-30


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_of_the_table(name):
    arguments = ARGUMENTS.get(name, (0.625,))
    wanted = (SPELLINGS.get(name) or getattr(mp, name))(*map(mp.mpf, arguments))
    with ctx.workprec(EFFORT.precision):
        assert is_close(FUNCTIONS[name].ball(*map(acb, arguments)), wanted)
        assert is_close(named(name)(*map(arb, arguments)), wanted)


SPECIAL_ARGUMENTS = {
    **dict.fromkeys(("acosh", "acoth", "asec", "acsc", "floor", "ceiling"), (1.75,)),
    **dict.fromkeys(("betainc", "betainc_regularized"), (1.75, 2.5, 0.25, 0.625)),
    **dict.fromkeys(("Min", "Max", "Mod"), (1.75, -0.625, 0.375)),
    "erfcinv": None,  # SymPy does not evaluate it, and the table has it
    "factorial2": (7,),
    "polygamma": (3, 0.625),
}


@pytest.mark.parametrize("name", [x for x in DECLARABLE if SPECIAL_ARGUMENTS.get(x, 1)])
def test_a_function_that_can_be_declared(name):
    function = DECLARABLE[name]
    values = SPECIAL_ARGUMENTS.get(name, (0.625, 0.375, 2.25))[: function.arity[-1]]
    values = values[:1] if name == "LambertW" else values
    symbols = sp.symbols(f"x:{len(values)}", real=True)
    expr = function.build(*symbols)
    wanted = expr.subs(dict(zip(symbols, map(sp.Rational, values), strict=True))).evalf(45)
    with ctx.workprec(EFFORT.precision):
        found = field(expr)({str(x): arb(v) for x, v in zip(symbols, values, strict=True)}, EFFORT)
        assert is_close(found[0, 0], mp.mpf(str(wanted)))


d, r = sp.Symbol("d", integer=True, positive=True), sp.Symbol("r", real=True)
X = sp.MatrixSymbol("X", d, d)
VALUE = sp.Matrix([[5, 1, 0, 2], [1, 6, 1, 0], [3, -1, 7, 1], [0, 2, 1, 4]])


@pytest.mark.parametrize(
    "expr",
    [
        sp.KroneckerProduct(X, X.T),
        nodes.Commutation(d, d) * nodes.Vec(X),
        nodes.Symmetrizer(d) * nodes.Vec(X),
        nodes.Duplication(d) * nodes.DuplicationInverse(d) * nodes.Vec(X),
        sp.BlockMatrix([[X, sp.ZeroMatrix(d, 1)], [sp.OneMatrix(1, d), sp.Identity(1)]]),
        X**-2 * sp.Determinant(X) / sp.Trace(X),
        AR1(d, r) + AR1Slope(d, r, sp.Integer(2)),
        tridiagonal(d, (r, 2)) * circulant(d, (1, r)),
    ],
    ids=str,
)
def test_a_matrix_is_as_sympy_writes_it_out(expr):
    numbers = {X: sp.ImmutableMatrix(VALUE), d: sp.Integer(4), r: sp.Rational(-1, 2)}
    wanted = expr.xreplace(numbers).doit().as_explicit()
    point = {"d": arb(4), "r": arb(-0.5), "X": arb_mat(np.array(VALUE, dtype=int).tolist())}
    assert field(expr)(point, EFFORT).astype(float) == pytest.approx(np.array(wanted, dtype=float))


def test_a_choice_between_cases_is_lowered_as_it_stands():
    """SymPy would solve the comparison, which takes minutes with this many cosines."""
    waves = sp.Add(*(sp.cos(r * k) / (k + sp.sin(r)) for k in range(2, 7)))
    cases = sp.Piecewise((waves, waves > 0), (1, True))
    found = field(sp.Min(cases, 2 * cases, evaluate=False))({"r": arb(0.125)}, EFFORT)
    assert float(found[0, 0]) == pytest.approx(float(waves.subs(r, 0.125)))


def test_the_imaginary_unit_is_no_obstacle_to_a_real_value():
    found = field(sp.Add(sp.exp(sp.I * r), sp.exp(-sp.I * r)))({"r": arb(0.5)}, EFFORT)
    assert float(found[0, 0]) == pytest.approx(2 * np.cos(0.5))
