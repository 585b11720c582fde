"""Rewrites that reduce SymPy's many functions to the few operations of a program."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from types import MappingProxyType

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair


def _held(name: str) -> Callable[..., sp.Expr]:
    """An operation of the program that SymPy lacks, or would rewrite."""
    return sp.Function(name)


same, log1p, expm1 = _held("same"), _held("log1p"), _held("expm1")
_gamma, _erfc, _floor = _held("gamma"), _held("erfc"), _held("floor")
_loggamma = _held("loggamma")
_WITH_PARTNERS = (sp.exp, sp.erf, sp.erfc, sp.tanh, sp.lowergamma)


def _reciprocal_gamma(x: sp.Expr) -> sp.Expr:
    return same(1 / _gamma(x), _held("rgamma")(x))


def _rising(a: sp.Expr, n: sp.Expr) -> sp.Expr:
    return same(_gamma(a + n) / _gamma(a), _held("rf")(a, n))


def cases(*branches: tuple[sp.Expr, sp.Basic]) -> sp.Expr:
    """SymPy's constructor would solve a condition that has cases of its own, at any cost."""
    pairs = (sp.Basic.__new__(ExprCondPair, *branch) for branch in branches)
    return sp.Expr.__new__(sp.Piecewise, *pairs)


def _extreme(order: type) -> Callable[..., sp.Expr]:
    def pick(a: sp.Expr, b: sp.Expr) -> sp.Expr:
        return cases((a, order(a, b, evaluate=False)), (b, sp.true))

    return lambda *arguments: reduce(pick, arguments)


def _steps(x: sp.Expr, below: sp.Expr | int, at: sp.Expr | int) -> sp.Expr:
    positive, negative = sp.Gt(x, 0, evaluate=False), sp.Lt(x, 0, evaluate=False)
    return cases((sp.S.One, positive), (sp.S(below), negative), (sp.S(at), sp.true))


def _polygamma(order: sp.Expr, x: sp.Expr) -> sp.Expr:
    if order in (0, 1):
        return _held("trigamma" if order == 1 else "digamma")(x)
    return _held("polygamma")(order, x)


def _harmonic(n: sp.Expr, power: sp.Expr = sp.S.One) -> sp.Expr:
    if power == 1:
        return _polygamma(sp.S.Zero, n + 1) + sp.EulerGamma
    return _held("zeta")(power) - _held("zeta")(power, n + 1)


def _incomplete_beta(a: sp.Expr, b: sp.Expr, start: sp.Expr, end: sp.Expr) -> sp.Expr:
    lower = _held("beta_lower")
    return lower(a, b, end) - (0 if start == 0 else lower(a, b, start))


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return _gamma(a) * _gamma(b) * _reciprocal_gamma(a + b)


def _erfinv(x: sp.Expr) -> sp.Expr:
    """From the distance to ±1, if that is how the argument is written."""
    end, rest = x.as_coeff_Add()
    return end * _held("erfcinv")(-end * rest) if abs(end) == 1 else _held("erfinv")(x)


def _hyper(upper: sp.Tuple, lower: sp.Tuple, z: sp.Expr) -> sp.Expr:
    is_repeated = len(set(upper)) == len(set(lower)) == 1 and len(upper) == len(lower) <= 4
    if is_repeated and sp.expand(lower[0] - upper[0]) == 1:
        return _held("repeated_hyper")(upper[0], len(upper), z)
    return _held("hyper")(len(upper), *upper, *lower, z)


def _polylog(s: sp.Expr, z: sp.Expr) -> sp.Expr:
    if s == 2:
        return _held("dilog")(z)
    call = _held("polylog")(s, z)
    return same(z * _held("lerchphi")(z, s, 1), call) if s.is_positive else call


_DEFINITIONS: MappingProxyType[type, Callable[..., sp.Expr]] = MappingProxyType(
    {
        sp.factorial: lambda n: _gamma(n + 1),
        sp.RisingFactorial: _rising,
        sp.FallingFactorial: lambda a, n: _rising(a - n + 1, n),
        sp.binomial: lambda n, k: _rising(n - k + 1, k) * _reciprocal_gamma(k + 1),
        sp.beta: _beta,
        sp.betainc: _incomplete_beta,
        sp.betainc_regularized: lambda a, b, *ends: _incomplete_beta(a, b, *ends) / _beta(a, b),
        sp.polygamma: _polygamma,
        sp.harmonic: _harmonic,
        sp.expint: lambda n, x: _held("exp1")(x) if n == 1 else _held("expint")(n, x),
        sp.Ei: lambda x: -_held("exp1")(-x) if x.is_negative else _held("Ei")(x),
        sp.LambertW: lambda *args: _held("lambertw_branch" if args[1:] else "LambertW")(*args),
        sp.erfinv: _erfinv,
        sp.erfcinv: lambda x: _erfinv(1 - x),
        sp.hyper: _hyper,
        sp.polylog: _polylog,
        sp.cot: lambda x: 1 / _held("tan")(x),
        sp.sec: lambda x: 1 / _held("cos")(x),
        sp.csc: lambda x: 1 / _held("sin")(x),
        sp.coth: lambda x: 1 / _held("tanh")(x),
        sp.sech: lambda x: 1 / _held("cosh")(x),
        sp.csch: lambda x: 1 / _held("sinh")(x),
        sp.acot: lambda x: _held("atan")(1 / x),
        sp.acoth: lambda x: _held("atanh")(1 / x),
        sp.asec: lambda x: _held("acos")(1 / x),
        sp.acsc: lambda x: _held("asin")(1 / x),
        sp.asech: lambda x: _held("acosh")(1 / x),
        sp.acsch: lambda x: _held("asinh")(1 / x),
        sp.exp_polar: sp.exp,
        sp.conjugate: lambda z: 2 * _held("re")(z) - z,
        sp.ceiling: lambda x: -_floor(-x),
        sp.frac: lambda x: x - _floor(x),
        sp.Mod: lambda a, b: a - b * _floor(a / b),
        sp.Min: _extreme(sp.Lt),
        sp.Max: _extreme(sp.Gt),
        sp.sign: lambda x: _steps(x, -1, 0),
        sp.Heaviside: lambda x, at=sp.S.Half: _steps(x, 0, at),
        sp.DiracDelta: lambda x, *_: cases((sp.S.Zero, sp.Ne(x, 0, evaluate=False))),
        sp.KroneckerDelta: lambda i, j, *_: cases(
            (sp.S.One, sp.Eq(i, j, evaluate=False)), (sp.S.Zero, sp.true)
        ),
    }
)


def by_definition(expr: sp.Basic) -> sp.Basic:
    """Writes the outermost function in the operations that a program has."""
    return _DEFINITIONS[type(expr)](*expr.args) if type(expr) in _DEFINITIONS else expr


def stable_form(expr: sp.Basic) -> sp.Basic:
    """Rewrites the outermost operation so that it loses fewer digits in floating point."""
    if isinstance(expr, sp.log) and _is_one_plus(expr.args[0]):
        return _logarithm(expr.args[0])
    if isinstance(expr, sp.log) and (found := _log_of_normal_probability(expr.args[0])):
        return found
    if isinstance(expr, sp.log) and (found := _log_of_gammas(expr.args[0])):
        return found
    if expr.is_Pow and _is_real_power(expr) and _is_one_plus(expr.base):
        return same(_held("exp")(expr.exp * _logarithm(expr.base)), _held("pow")(*expr.args))
    if expr.is_Add and (factored := _as_conjugates(expr)) != expr:
        return factored
    return _without_cancellation(expr) if expr.is_Add else expr


def _as_conjugates(total: sp.Add) -> sp.Expr:
    """1 - r**2 as (1 - r)*(1 + r), in which nothing that was rounded cancels."""
    constant, rest = total.as_coeff_Add()
    scale, square = rest.as_coeff_Mul()
    if square.is_Pow and square.base.is_Symbol and square.exp == 2:
        root = sp.sqrt(-constant / scale)
        if root.is_Rational and root:
            return scale * (square.base - root) * (square.base + root)
    return total


def _is_one_plus(expr: sp.Expr) -> bool:
    return expr.is_Add and expr.as_coeff_Add()[0] == 1


def _log_of_normal_probability(x: sp.Expr) -> sp.Expr | None:
    """If x is a power of erfc(t)/2, however that is written: its logarithm, from either tail."""
    scale, rest = x.as_coeff_Mul()
    base, power = rest.as_base_exp()
    constant, term = base.as_coeff_Add()
    weight, call = term.as_coeff_Mul()
    if not isinstance(call, sp.erf | sp.erfc):
        return None
    middle, slope = (constant, weight) if isinstance(call, sp.erf) else (constant + weight, -weight)
    if middle != abs(slope) or scale * (2 * middle) ** power != 1:
        return None
    t = -sp.sign(slope) * call.args[0]
    is_small = sp.Gt(t, -sp.S.Half, evaluate=False)
    return power * cases((_held("log")(_erfc(t) / 2), is_small), (log1p(-_erfc(-t) / 2), sp.true))


def as_gammas(call: sp.Expr) -> list[tuple[sp.Expr, int]]:
    """The arguments of the gamma functions of which this is a product, with their powers."""
    match call.func, call.args:
        case sp.gamma, [a]:
            return [(a, 1)]
        case sp.factorial, [n]:
            return [(n + 1, 1)]
        case sp.binomial, [n, k]:
            return [(n + 1, 1), (k + 1, -1), (n - k + 1, -1)]
        case sp.beta, [a, b]:
            return [(a, 1), (b, 1), (a + b, -1)]
        case sp.RisingFactorial, [a, n]:
            return [(a + n, 1), (a, -1)]
    return []


def _log_of_gammas(x: sp.Expr) -> sp.Expr | None:
    """For a gamma function or a quotient of them: its logarithm, which does not overflow."""
    if isinstance(x, sp.binomial):
        is_real = x.args[0].is_nonnegative and all(n.is_integer for n in x.args)
    elif isinstance(x, sp.factorial):
        is_real = x.args[0].is_nonnegative
    else:
        is_real = isinstance(x, sp.gamma | sp.beta) and all(a.is_positive for a in x.args)
    return sp.Add(*(k * _loggamma(a) for a, k in as_gammas(x))) if is_real else None


def _logarithm(x: sp.Expr) -> sp.Expr:
    if found := _log_of_normal_probability(x):
        return found
    if not _is_one_plus(x):
        return _held("log")(x)
    if _without_cancellation(x) == x:
        return log1p(x - 1)
    # Such as 1 - exp(t), which has one accurate form near 0 and another near 1.
    is_small = sp.Lt(x, sp.S.Half, evaluate=False)
    return cases((_held("log")(x), is_small), (log1p(x - 1), sp.true))


def _is_real_power(power: sp.Pow) -> bool:
    return not power.exp.is_Rational and not power.exp.is_integer


def _without_cancellation(total: sp.Add) -> sp.Expr:
    """Merge c - c exp(t), c - c b**y, c ± c erf(t) and c erf(s) - c erf(t) into one term."""
    terms = list(total.args)
    for term in terms:
        for factor in sp.Mul.make_args(term):
            if not (isinstance(factor, _WITH_PARTNERS) or factor.is_Pow):
                continue
            for partner, merged in _partners(factor, total):
                weight = sp.Mul(*(other for other in sp.Mul.make_args(term) if other is not factor))
                if weight * partner in terms and weight * partner != term:
                    rest = (other for other in terms if other not in (term, weight * partner))
                    return sp.Add(*rest, weight * merged)
    return total


def _partners(factor: sp.Expr, total: sp.Add) -> list[tuple[sp.Expr | int, sp.Expr]]:
    """Terms that can cancel against `factor`, each with a stable form of the sum."""
    t = factor.args[0]
    if isinstance(factor, sp.exp):
        return [(-1, expm1(t))]
    if isinstance(t, sp.erf) and factor == t**2:
        return [(-1, -_erfc(t.args[0]) * _erfc(-t.args[0]))]
    if isinstance(factor, sp.erfc):
        return [(-2, -_erfc(-t))]
    if isinstance(factor, sp.lowergamma):
        wholes = (sp.gamma(t, evaluate=False), sp.factorial(t - 1, evaluate=False))
        return [(-whole, -_held("uppergamma")(*factor.args)) for whole in wholes]
    if isinstance(factor, sp.tanh):
        return [(side, 2 * side / (1 + sp.exp(-2 * side * t))) for side in (1, -1)]
    if isinstance(factor, sp.erf):
        others = (term.as_coeff_Mul()[1] for term in total.args)
        return [(1, _erfc(-t)), (-1, -_erfc(t))] + [
            (side * other, _erf_difference(t, -side * other.args[0]))
            for other in others
            if isinstance(other, sp.erf) and other != factor
            for side in (1, -1)
        ]
    if _is_real_power(factor):
        return [(-1, expm1(factor.exp * _logarithm(t)))]
    return []


def _erf_difference(s: sp.Expr, t: sp.Expr) -> sp.Expr:
    """erf(s) - erf(t), from the tail that is nearer."""
    plain = _held("erf")(s) - _held("erf")(t)
    right, left = sp.Gt(t, 1, evaluate=False), sp.Lt(t, -1, evaluate=False)
    return cases((_erfc(t) - _erfc(s), right), (_erfc(-s) - _erfc(-t), left), (plain, sp.true))
