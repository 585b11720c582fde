"""Matrix sets and matrix expressions, checked against NumPy."""

import numpy as np
import pytest
import sympy as sp

from symfisher.algebra.matrix import structured
from symfisher.declare import read_cumulant, read_scope
from symfisher.errors import DeclarationError

SCOPE = read_scope("m in R(2), S in PD(2), r", given="C in R(2, 3), d in 3..oo", over="x in R(2)")
m, x, r = np.array([0.5, -1.0]), np.array([2.0, 0.25]), 0.25
S, C = np.array([[2.0, 0.5], [0.5, 1.0]]), np.arange(6.0).reshape(2, 3)
R = np.array([[1, r], [r, 1]])
inv = np.linalg.inv


@pytest.mark.parametrize(
    ("text", "shape", "within", "total"),
    [
        ("R(k)", "(k, 1)", "R", "None"),
        ("R(n, k)", "(n, k)", "R", "None"),
        ("Positive(K)", "(K, 1)", "Positive", "None"),
        ("Simplex(3)", "(3, 1)", "Simplex", "None"),
        ("Counts(n, K)", "(K, 1)", "Counts", "n"),
        *((f"{name}(d)", "(d, d)", name, "None") for name in ("Sym", "PD", "-PD", "PSD")),
    ],
)
def test_set(text, shape, within, total):
    scope = read_scope("t", over=f"X in {text}")
    (matrix,) = scope.support.matrices
    assert (str(matrix.symbol.shape), matrix.within, str(matrix.total)) == (shape, within, total)
    for size in sp.Tuple(*matrix.symbol.shape, matrix.total or 1).free_symbols:
        assert size == scope.symbol(size.name) == sp.Symbol(size.name, integer=True, positive=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S*C", S @ C),
        ("C.T*S^-1/2", C.T @ inv(S) / 2),
        ("Cᵀ*x", C.T @ x),
        ("S^2 - S^-2", S @ S - inv(S @ S)),
        ("1 + (x - m).T*inv(S)*(x - m)", 1 + (x - m) @ inv(S) @ (x - m)),
        ("exp(-x.T*x)", np.exp(-x @ x)),
        ("x.T*m*C.T", (x @ m) * C.T),
        ("logdet(S) + det(-S) + trace(S*S)", np.log(1.75) + 1.75 + np.trace(S @ S)),
        ("m[1]*C[1, 2]", m[1] * C[1, 2]),
        ("Sum(x[i]^2, (i, 0, 1))", x @ x),
        ("[r, 1].T*inv([[1, r], [r, 1]])*[r, 1]", np.array([r, 1]) @ inv(R) @ np.array([r, 1])),
        ("inv([[1, r, 0], [2, 3, 1], [0, 5, r]])", inv([[1, r, 0], [2, 3, 1], [0, 5, r]])),
        ("det([[1, r], [r, 1]])", np.linalg.det(R)),
        ("[[1, r], [r, 1]]^-2*x", inv(R @ R) @ x),
        ("outer(m) + r*identity(2) + ones(2)", np.outer(m, m) + r * np.eye(2) + 1),
        ("kron(S, C)", np.kron(S, C)),
    ],
)
def test_value(text, expected):
    value = SCOPE.read(text, "mean")
    assert SCOPE.read(value, "mean") == value
    point = {"m": m, "x": x, "S": S, "C": C}
    values = {SCOPE.symbol(name): sp.ImmutableMatrix(array) for name, array in point.items()}
    number = value.subs(SCOPE.symbol("r"), r).xreplace(values).doit()
    found = number.as_explicit().tolist() if number.is_Matrix else number
    np.testing.assert_allclose(np.array(found, dtype=float).squeeze(), expected, atol=1e-14)


def test_structured_matrices():
    d, rho = SCOPE.symbol("d"), SCOPE.symbol("r")
    assert SCOPE.read("circulant(d, bands=(0, 1))", "base") == structured.circulant(d, (0, 1))
    assert SCOPE.read("tridiagonal(d, [1, r])", "base") == structured.tridiagonal(d, (1, rho))
    matrix = structured.ar1(d, rho)
    assert SCOPE.read("ar1(d, r)", "base") == SCOPE.read(matrix, "base") == matrix


def test_logdet_is_left_as_written():
    cumulant, scope = read_cumulant("-p*logdet(-s)", "s in -PD(d)", "p > 0")
    s, p = scope.symbol("s"), scope.symbol("p")
    assert cumulant.function == -p * sp.log(sp.Determinant(-s))


@pytest.mark.parametrize("given", [None, "N", "N > 0"])
def test_size_in_an_expression_is_a_positive_integer(given):
    scope = read_scope("t", given, sources=["t*identity(N)"])
    size = sp.Symbol("N", integer=True, positive=True)
    assert scope.read("t*identity(N)", "cov").shape == (size, size)


def test_own_matrix_symbol():
    own = sp.MatrixSymbol("s", sp.Symbol("d"), sp.Symbol("d"))
    cumulant, scope = read_cumulant(sp.Trace(own**2), "s in Sym(d)")
    assert cumulant.function == sp.Trace(scope.symbol("s") ** 2)
    assert scope.own_symbols == {scope.symbol("s"): own, scope.symbol("d"): own.rows}


def test_inequality_on_an_entry_is_a_constraint():
    scope = read_scope("b in R(2), b[0] > 0")
    assert scope.domain.constraints == (sp.Gt(scope.symbol("b")[0, 0], 0, evaluate=False),)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("C*S", "C (2 × 3) and S (2 × 2) cannot be multiplied"),
        ("S + C", "S (2 × 2) and C (2 × 3) cannot be added"),
        ("S + 1", "identity(d)"),
        ("inv(C)", "C (2 × 3) is not square"),
        ("exp(S)", "where a scalar is needed"),
        ("x/S", "inv()"),
        ("S^(1/2)", "whole powers"),
        ("x^T", "A.T"),
        ("x'*x", "A.T"),
        ("S[0]", "two indices"),
        ("m[2]", "0..1"),
        ("m[r]", "no index"),
        ("inv([[1, 1], [1, 1]])", "singular"),
        ("identity(r)", "is no size"),
        ("tridiagonal(d, bands=(1, 2, 3))", "two bands"),
        ("circulant(d)", "takes 2 arguments"),
        (sp.MatrixSymbol("S", 3, 3), "S is 3 × 3 here"),
    ],
)
def test_refusal(source, words):
    with pytest.raises(DeclarationError) as caught:
        SCOPE.read(source, "cov")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ("b in R(0)", "no size"),
        ("b in PD(2, 3)", "no known set"),
        ("b in R(2), b in PD(2)", "two sets"),
    ],
)
def test_set_is_refused(params, words):
    with pytest.raises(DeclarationError, match=words):
        read_scope(params)


def test_an_object_is_read_as_its_text_is():
    scope = read_scope("a", given="d in 1..oo, S in PD(d)")
    for text in ("a*circulant(d, (a, 1)) + inv(S)", "kron([[1, a], [a, 2]], ar1(d, a))"):
        value = scope.read(text, "cov")
        assert scope.read(value, "cov") == value
