"""Equations solved by undoing one function at a time. Unlike SymPy's `solve`, this always ends."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import substitute, with_exponentials
from symfisher.algebra.scalar.field import (
    Field,
    Polynomial,
    base_and_exponent,
    by_power,
    collect,
    irreducibles,
)
from symfisher.algebra.scalar.normal import logarithm, normal, with_normal_atoms
from symfisher.algebra.scalar.probe import SAME, probes, value_at

_INVERSES = {
    sp.log: sp.exp,
    sp.tan: sp.atan,
    sp.atan: sp.tan,
    sp.asin: sp.sin,
    sp.acos: sp.cos,
    sp.asinh: sp.sinh,
    sp.acosh: sp.cosh,
    sp.atanh: sp.tanh,
    sp.erf: sp.erfinv,
    sp.erfc: sp.erfcinv,
}


class _UnsolvedError(Exception):
    pass


def solutions(expr: sp.Expr, symbol: sp.Symbol, domain: Domain) -> list[sp.Expr] | None:
    """Return candidates for the zeros of `expr`, or None if it cannot be solved.

    Some may be spurious or complex, and tan is inverted on its principal branch only.
    """
    try:
        found = list(dict.fromkeys(_zeros(with_exponentials(expr, symbol), symbol, domain)))
    except _UnsolvedError:
        return None
    return [root for root in found if not root.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)]


def system_solutions(
    equations: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], domain: Domain
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Yield candidates for the common zeros, by eliminating the simplest unknown first."""
    if not symbols:
        yield {}
        return
    options = [
        (roots, place, symbol)
        for place, equation in enumerate(equations)
        for symbol in symbols
        if equation.has(symbol) and (roots := solutions(equation, symbol, domain))
    ]
    if not options:
        return
    roots, place, symbol = min(options, key=lambda o: sum(sp.count_ops(r) + 5 for r in o[0]))
    for root in roots:
        rest = [substitute(e, {symbol: root}) for i, e in enumerate(equations) if i != place]
        for others in system_solutions(rest, [s for s in symbols if s != symbol], domain):
            yield {**others, symbol: substitute(root, others)}


def inverse_map(
    images: Mapping[Variable, sp.Expr], symbols: Sequence[sp.Symbol], domain: Domain
) -> dict[sp.Symbol, sp.Expr] | None:
    """Return the symbols by their images, on the branch that leads back to them."""
    forward = {image.symbol: value for image, value in images.items()}
    equations = [value - symbol for symbol, value in forward.items()]
    for solution in system_solutions(equations, symbols, domain.extended(*images)):
        if all(
            math.isclose(value_at(substitute(root, forward), point), point[symbol], rel_tol=SAME)
            for point in probes(domain, 6)
            for symbol, root in solution.items()
        ):
            return solution
    return None


def _zeros(expr: sp.Expr, symbol: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    sines = {s: sp.tan(*s.args) * sp.cos(*s.args) for s in expr.atoms(sp.sin) if s.has(symbol)}
    expr = with_normal_atoms(expr.xreplace(sines), domain)
    field = Field(expr)
    for polynomial, _ in irreducibles(field(expr).top)[1]:
        places = [i for i in field.places(symbol) if polynomial.degrees()[i]]
        if len(places) == 1:
            for value in _polynomial_roots(polynomial, places[0], field):
                yield from _undone(field.generators[places[0]], value, symbol, domain)
        elif places:
            yield from _zeros(
                _with_fewer_atoms(polynomial, places, field, symbol, domain), symbol, domain
            )


def _polynomial_roots(polynomial: Polynomial, place: int, field: Field) -> list[sp.Expr]:
    terms = {n: field.expanded(c) for (n,), c in collect(polynomial, [place]).items()}
    stride = int(sp.gcd(list(terms)))
    c, b, a = (terms.get(n * stride, sp.S.Zero) for n in range(3))
    if max(terms) > 2 * stride:
        raise _UnsolvedError
    if a == 0:
        values = [-c / b]
    else:
        values = [(side * sp.sqrt(b**2 - 4 * a * c) - b) / (2 * a) for side in (1, -1)]
    if stride == 1:
        return values
    order = sp.Rational(1, stride)
    return [root for v in values for root in (v**order, -((v if stride % 2 == 0 else -v) ** order))]


def _undone(atom: sp.Expr, value: sp.Expr, symbol: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    if atom == symbol:
        yield value
    elif atom.func in _INVERSES:
        yield from _zeros(atom.args[0] - _INVERSES[atom.func](value), symbol, domain)
    elif atom.is_Pow or isinstance(atom, sp.exp):
        base, exponent = base_and_exponent(atom)
        value = normal(value, domain)
        if base.has(symbol) and exponent.has(symbol):
            raise _UnsolvedError
        if value.is_negative or (value == 0 and exponent.has(symbol)):
            return
        if exponent.has(symbol):
            yield from _zeros(exponent - sp.log(value) / sp.log(base), symbol, domain)
        elif value == 0:
            yield from _zeros(base, symbol, domain)
        else:
            unknown = sp.Dummy()  # keeps a power of the value from being taken apart
            roots = _zeros(base - unknown, symbol, domain)
            yield from (root.xreplace({unknown: value ** (1 / exponent)}) for root in roots)
    else:
        raise _UnsolvedError


def _with_fewer_atoms(
    polynomial: Polynomial, places: list[int], field: Field, symbol: sp.Symbol, domain: Domain
) -> sp.Expr:
    """An equation with the same zeros, or more, after squaring or taking a log or an exp."""
    atoms = [field.generators[i] for i in places]
    for place, atom in zip(places, atoms, strict=True):
        if atom.is_Pow and atom.exp == sp.S.Half and polynomial.degrees()[place] == 1:
            rest, factor = map(field.expanded, by_power(polynomial, place))
            return rest**2 - factor**2 * atom.base
    terms = {key: field.expanded(c) for key, c in collect(polynomial, places).items()}
    if len(terms) == 2 and all(
        atom.is_Symbol or atom.is_Pow or isinstance(atom, sp.exp) for atom in atoms
    ):
        first, second = (c * field.monomial(key, places) for key, c in terms.items())
        logs = logarithm(-first / second, domain)
        if len(Field(logs).places(symbol)) == 1:
            return logs
    constant = terms.pop((0,) * len(places), sp.S.Zero)
    if all(isinstance(atom, sp.log) for atom in atoms) and all(sum(key) == 1 for key in terms):
        scale = next(iter(terms.values()))
        shares = {atoms[key.index(1)]: normal(c / scale, domain) for key, c in terms.items()}
        if all(share.is_Integer for share in shares.values()):
            inner = sp.Mul(*(atom.args[0] ** share for atom, share in shares.items()))
            return inner - sp.exp(-constant / scale)
    raise _UnsolvedError
