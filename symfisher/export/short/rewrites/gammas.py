"""The gamma function's logarithm and its derivatives, where their leading terms cancel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import permutations

import sympy as sp

from symfisher.evaluate.accuracy.remainders import with_remainders
from symfisher.export.short.rewrites.logarithms import merged, with_first_term_out
from symfisher.export.short.rewrites.sums import collected

_gap, _digamma_rest, _loggamma_rest, _trigamma_rest = map(
    sp.Function, ("digamma_gap", "digamma_rest", "loggamma_rest", "trigamma_rest")
)


_held_loggamma = sp.Function("loggamma")


def _loggamma(x: sp.Expr) -> sp.Expr:
    """SymPy would write it as log(gamma(x)) for a whole number."""
    return _held_loggamma(x) if x.is_integer else sp.loggamma(x)


def _calls(expr: sp.Expr) -> list[sp.Expr]:
    return [
        call
        for call in sp.ordered(expr.atoms(sp.polygamma, sp.loggamma, _held_loggamma))
        if call.free_symbols
    ]


def with_loggammas(expr: sp.Expr) -> sp.Expr:
    """The logarithm of a product of gamma functions as a sum, since they overflow from 172 on."""

    def logarithm(x: sp.Expr) -> sp.Expr:
        gammas, others = sp.sift(sp.Mul.make_args(_in_gammas(x)), _is_gamma, binary=True)
        return _log_of(gammas) + sp.log(sp.Mul(*others)) if gammas else sp.log(x)

    return expr.replace(sp.log, logarithm)


def _in_gammas(expr: sp.Expr) -> sp.Expr:
    kinds = (sp.beta, sp.binomial, sp.factorial)
    return expr.replace(lambda e: isinstance(e, kinds), lambda e: e.rewrite(sp.gamma))


def _is_gamma(factor: sp.Expr) -> bool:
    call = factor.as_base_exp()[0]
    return isinstance(call, sp.gamma) and bool(call.free_symbols)


def _log_of(gammas: Iterable[sp.Expr]) -> sp.Expr:
    powers = (factor.as_base_exp() for factor in gammas)
    return sp.Add(*(n * _loggamma(*call.args) for call, n in powers))


def with_gaps(expr: sp.Expr) -> Iterator[sp.Expr]:
    """digamma(x + h) - digamma(x) as one call. Euler's constant counts as -digamma(1)."""
    values = {call.args[1]: call for call in _calls(expr) if call.args[:-1] == (0,)}
    values |= {sp.S.One: -sp.EulerGamma} if expr.has(sp.EulerGamma) else {}
    for x, y in permutations(values, 2):
        if x.free_symbols <= y.free_symbols and y != 1 and not (y - x).is_nonpositive:
            found = collected(expr.xreplace({values[y]: values[x] + _gap(x, y - x)}))
            if x == 1 or not found.has(values[x]):
                yield found
    yield from with_remainders([expr]) or ()


def for_small_arguments(expr: sp.Expr) -> Iterator[sp.Expr]:
    """With the poles at 0 taken out by the recurrence."""
    stepped = {}
    for call in (call for call in _calls(expr) if isinstance(call, sp.polygamma)):
        n, x = call.args
        if not (x.as_coeff_Add()[0] > 0):
            stepped[call] = sp.polygamma(n, x + 1) + sp.factorial(n) / (-x) ** (n + 1)
    if stepped:
        yield collected(expr.xreplace(stepped))


def for_large_arguments(expr: sp.Expr) -> Iterator[sp.Expr]:
    """With the first terms of Stirling's series taken out."""
    series = {}
    for call in _calls(expr):
        x = call.args[-1]
        stirling = (x - sp.S.Half) * sp.log(x) - x + sp.log(2 * sp.pi) / 2
        series[call] = {
            (): stirling + _loggamma_rest(x),
            (0,): sp.log(x) - 1 / (2 * x) - _digamma_rest(x),
            (1,): 1 / x + 1 / (2 * x**2) + _trigamma_rest(x),
        }.get(call.args[:-1], call)
    if series:
        stirlings = collected(expr.xreplace(series))
        yield (found := merged(stirlings))
        yield from (merged(stirlings, as_deviances=True), *with_first_term_out(found))


def by_logarithms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """A quotient of gamma functions from Stirling's series, since each of them overflows."""

    def joined(product: sp.Expr) -> sp.Expr:
        gammas, others = sp.sift(product.args, _is_gamma, binary=True)
        total = next(for_large_arguments(_log_of(gammas)), _log_of(gammas))
        return sp.Mul(*others, sp.exp(total, evaluate=False))

    yield _in_gammas(expr).replace(lambda e: e.is_Mul and sum(map(_is_gamma, e.args)) > 1, joined)
