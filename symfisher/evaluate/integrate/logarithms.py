"""Products whose factors overflow although they do not, as exponentials of sums."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symfisher.program.rewrites import as_gammas


def in_logarithms(
    expr: sp.Basic, is_positive: Callable[[sp.Expr], bool] = lambda base: not base.is_negative
) -> sp.Basic:
    """Gathers the exponentials, powers and gamma functions of each product.

    The result is nan wherever a base that `is_positive` lets through is not.
    """

    def logarithm(factor: sp.Expr) -> sp.Expr | None:
        base, power = factor.as_base_exp()
        if (gammas := as_gammas(base)) and all(is_positive(a) for a, _ in gammas):
            return sp.Add(*(k * power * sp.loggamma(a, evaluate=False) for a, k in gammas))
        is_steep = not power.is_Rational or abs(power) >= 20
        return power * sp.log(base) if is_steep and is_positive(base) else None

    def rewritten(part: sp.Basic) -> sp.Basic:
        if part.is_Atom or isinstance(part, sp.Integral | sp.Sum):
            return part
        if isinstance(part, sp.log) and as_gammas(part.args[0]):
            return logarithm(part.args[0]) or part
        if isinstance(part, sp.Expr):
            factors = sp.Mul.make_args(part)
            logs = {f: found for f in factors if (found := logarithm(f)) is not None}
            if len(logs) > 1 or any(len(as_gammas(f)) > 1 for f in logs):
                # SymPy would take a logarithm with a factor out of the exponent again.
                merged = sp.exp(sp.Add(*map(rewritten, logs.values())), evaluate=False)
                return sp.Mul(*(rewritten(f) for f in factors if f not in logs), merged)
        args = tuple(map(rewritten, part.args))
        return part if args == part.args else part.func(*args)

    return rewritten(expr)
