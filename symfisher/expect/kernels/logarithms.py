"""Terms with a power of one logarithm, over a line: polylogarithms and Lerch's function."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length
from symfisher.expect.ends import between_ends
from symfisher.expect.kernels.gamma import gamma_series
from symfisher.expect.kernels.lerch import lerch, polylogarithm
from symfisher.expect.terms import Extent, TermShape


class _Polylog(sp.Function):
    """It stands in while its argument changes, since SymPy simplifies that of each new one."""

    @classmethod
    def eval(cls, order: sp.Integer, z: sp.Expr) -> sp.Expr | None:
        return z if z == 0 else None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        order, z = self.args
        return (-sp.log(1 - z) if order == 2 else _Polylog(order - 1, z)) / z


def mellin_of_line(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate u**(s - 1) * log(u)**j * (u + c)**p for u > 0, which is a beta function."""
    if term.exponent or term.others or over.ends != (0, sp.oo) or set(term.logs) - {0}:
        return None
    (root, power), *more = term.apart_from(0).items() or [(sp.S.Zero, sp.S.One)]
    if more or sign_of(root, over.outer) != -1 or (power.is_Integer and power > 0):
        return None
    s, logs = term.power_at(0) + 1, term.log_at(0)
    first = gamma_series(s, logs + 1, rate=-1 / root)
    second = gamma_series(normal(-power - s, over.outer), logs + 1)
    value = sp.Add(*(sp.S(-1) ** n * first[logs - n] * second[n] for n in range(-1, logs + 2)))
    return term.constant * sp.factorial(logs) * (-root) ** power * value / sp.gamma(-power)


def over_a_pole(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate t**(a - 1) * log(t)**j/(v - r), where t is linear in v."""
    v, inside = over.symbol, over.domain
    logs = {(over.side_of(r) or 1) * (v - r): n for r, n in term.logs.items()}
    constant = term.constant
    for base, power in term.others.items():
        sign, log = base.as_coeff_Mul()
        if not (isinstance(log, sp.log) and as_linear(log.args[0], v) and power.is_Integer):
            return None
        logs[log.args[0]], constant = int(power), constant * sign**power
    poles = [root for root, power in term.distances.items() if power == -1]
    if term.exponent or len(poles) != 1 or len(logs) > 1 or len(term.distances) > 2:
        return None
    [pole], a, j = poles, sp.S.One, sum(logs.values())
    for root, power in term.apart_from(pole).items():
        a = power + 1
        logs.setdefault((over.side_of(root) or 1) * (v - root), 0)
    if len(logs) != 1 or j < 0 or (a != 1 and a.is_Integer):
        return None
    [t] = logs
    start = normal(t.xreplace({v: pole}), over.outer)
    is_dilogarithm = (a, j) == (1, 1) and sign_of(start, over.outer) == 1
    if not (over.avoids(pole) or (is_dilogarithm and start == 1)):
        return None
    ratio = normal(t / (start or 1), inside)
    if start == 0:
        antiderivative = sp.log(t) ** (j + 1) / (j + 1)
    elif is_dilogarithm and not over.is_endless:
        # This form holds on both sides of the pole, and across it where the logarithm vanishes.
        level = sp.log(start) * sp.log(abs(v - pole)) if start != 1 else 0
        antiderivative = level - _Polylog(2, 1 - ratio)
    elif not over.is_endless and sign_of(1 - ratio, inside) == 1:
        antiderivative = -(t**a) / start * _series(ratio, a, sp.log(t), j, -1)
    elif sign_of(1 - 1 / ratio, inside) != 1 or 0 in (t.xreplace({v: end}) for end in over.ends):
        return None
    elif a == 1:
        rest = _series(1 / ratio, a, sp.log(t), j, 1) / ratio
        antiderivative = sp.log(t) ** (j + 1) / (j + 1) - rest
    else:
        antiderivative = -(t ** (a - 1)) * _series(1 / ratio, 1 - a, sp.log(t), j, 1)
    if (value := between_ends(antiderivative, over)) is None:
        return None
    value = value.replace(sp.lerchphi, lambda z, s, a: lerch(z, s, a, over.outer))
    value = value.replace(_Polylog, lambda s, z: _shortest(s, z, over.outer))
    return constant * (over.side_of(pole) or 1) * value


def _series(z: sp.Expr, a: sp.Expr, log: sp.Expr, j: int, sign: int) -> sp.Expr:
    """What j integrations by parts make of each term of a geometric series."""

    def function(s: int) -> sp.Expr:
        if a != 1:
            return sp.lerchphi(z, s, a)
        return (-sp.log(1 - z) if s == 1 else _Polylog(s, z)) / z

    return sp.Add(*(sign**m * sp.ff(j, m) * log ** (j - m) * function(m + 1) for m in range(j + 1)))


def _shortest(order: sp.Integer, z: sp.Expr, domain: Domain) -> sp.Expr:
    """A dilogarithm takes the shortest argument that its functional equations reach."""
    z = normal(z, domain)
    if order != 2 or z in (0, 1):
        return polylogarithm(order, z)
    found, waiting = {z: (1, sp.S.Zero)}, [z]
    while waiting:
        sign, rest = found[x := waiting.pop()]
        # Each image, with the sum of its dilogarithm and that of x.
        images = {x / (x - 1): -(sp.log(1 - x) ** 2) / 2}
        if (side := sign_of(x, domain)) == 1:
            images[1 - x] = sp.pi**2 / 6 - sp.log(x) * sp.log(1 - x)
        elif side == -1:
            images[1 / x] = -(sp.pi**2) / 6 - sp.log(-x) ** 2 / 2
        for image, total in images.items():
            if (image := normal(image, domain)) not in found and len(found) < 6:
                found[image] = -sign, rest + sign * total
                waiting.append(image)
    best = min(sp.ordered(found), key=length)
    return found[best][0] * polylogarithm(2, best) + found[best][1]
