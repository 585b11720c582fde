"""Complex symbols, conjugates, and vectors by their general entry."""

import cmath

import pytest
import sympy as sp

from symfisher import DeclarationError
from symfisher.declare import read_scope
from symfisher.declare.imaginary import read_complex

SCOPE = read_scope("c in C, w", given="n in 1..oo, t > 0")
C, W, N = -0.7 + 1.3j, 0.4, 3
POINT = dict(zip(map(SCOPE.symbol, ["c_re", "c_im", "w", "n"]), [-0.7, 1.3, W, N], strict=True))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("c*exp(I*w*n)", C * cmath.exp(1j * W * N)),
        ("conj(c)^2/(1 + c)", C.conjugate() ** 2 / (1 + C)),
        ("c^n + c^-2 + c^11", C**N + C**-2 + C**11),
        ("sqrt(c) + log(c) + 2^c + c^c", cmath.sqrt(C) + cmath.log(C) + 2**C + C**C),
        ("cos(c) + tanh(I*w + c)", cmath.cos(C) + cmath.tanh(1j * W + C)),
        ("re(c^2) + I*im(1/c)", (C**2).real + 1j * (1 / C).imag),
        ("|c*exp(I*w + c)| + arg(c)", abs(C * cmath.exp(C)) + cmath.phase(C)),
        ("erf(c*conj(c))", sp.erf(abs(C) ** 2)),
        ("Sum(exp(I*w*k), (k, 1, 2))", cmath.exp(1j * W) + cmath.exp(2j * W)),
        ("[c, 1].H*[I, c]", C.conjugate() * 1j + C),
        ("det([[2, c], [conj(c), 3]])", 6 - abs(C) ** 2),
        ("vector(c^j, (j, 2, 4))[1]", C**3),
        (
            r"\begin{pmatrix} c \\ 1 \end{pmatrix}^H \begin{pmatrix} 1 \\ 1 \end{pmatrix}",
            0.3 - 1.3j,
        ),
        (sp.conjugate(sp.Symbol("c")) * sp.I, C.conjugate() * 1j),
        (2 - 0.5j, 2 - 0.5j),
    ],
)
def test_both_parts_are_real_and_right(text, value):
    parts = read_complex(SCOPE, text, "mean")
    assert not sp.Tuple(*parts).has(sp.I, sp.re, sp.im)
    assert complex(*(float(x.subs(POINT).doit()) for x in parts)) == pytest.approx(complex(value))


def test_a_complex_name_is_a_pair_in_its_place():
    scope = read_scope("a, c in C, |c| < 1, b in C(k)")
    assert [p.name for p in scope.params] == ["a", "c_re", "c_im", "b_re", "b_im"]
    assert str(scope.domain.constraints) == "(c_im**2 + c_re**2 < 1,)"


def test_a_real_expression_may_be_written_in_complex_ones():
    assert SCOPE.read("c*conj(c)", "g") == SCOPE.read("c_re^2 + c_im^2", "g")


def test_the_end_of_a_vector_is_a_size():
    text = "vector(w*j, (j, -K, K))"
    scope = read_scope("w", sources=[text])
    vector, size = scope.read(text, "mean"), scope.symbol("K")
    assert vector.shape == (2 * size + 1, 1)
    assert vector[0, 0] == -scope.symbol("w") * size


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("c + 1", "not a real number"),
        ("c > 0", "no order"),
        ("re(gamma(c))", "cannot be split"),
        ("t^H", "declare H"),
        ("sqrt(-1)", "not a real number"),
        ("vector(w, (j, 3, 1))", "no size"),
        ("vector(w, 3)", r"vector\(entry"),
    ],
)
def test_faulty_expressions(text, words):
    with pytest.raises(DeclarationError, match=words):
        SCOPE.read(text, "g")


@pytest.mark.parametrize(
    ("params", "given", "words"),
    [("c in C", "c", "Declare it once"), ("c in C, c > 0", None, "not a real number")],
)
def test_faulty_clauses(params, given, words):
    with pytest.raises(DeclarationError, match=words):
        read_scope(params, given)
