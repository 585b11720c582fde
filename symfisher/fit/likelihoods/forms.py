"""A log-likelihood rewritten so that doubles keep its digits."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import sympy as sp

from symfisher.algebra.scalar.switches import switches
from symfisher.result import Alias

_GAMMA_RATIOS = (sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial, sp.FallingFactorial)


class loggamma(sp.Function):
    """SymPy's own turns back into log(gamma(n)) at an integer."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.polygamma(0, self.args[0])


def stable(log_likelihood: sp.Expr) -> sp.Expr:
    """Without overflowing gamma functions, and with 1 - 1/(1 + t) as t/(1 + t)."""
    # Split apart, the tiny terms of an endless series would be differences of large ones.
    series = {total: sp.Dummy() for total in log_likelihood.atoms(sp.Sum) if total.has(sp.oo)}
    split = log_likelihood.xreplace(series).replace(sp.log, _logarithm)
    return split.xreplace({mask: total for total, mask in series.items()})


def _logarithm(argument: sp.Expr) -> sp.Expr:
    if argument.is_Add and any(sp.denom(term).is_Add for term in argument.args):
        top, bottom = sp.fraction(sp.together(argument))
        if not top.has(sp.Add) or isinstance(top, sp.exp):
            argument = top / bottom
    argument = argument.replace(lambda node: isinstance(node, _GAMMA_RATIOS), _with_gammas)
    split, rest = [], []
    for factor in sp.Mul.make_args(argument):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sp.gamma) and not (base.args[0].is_extended_nonpositive):
            split.append(exponent * loggamma(base.args[0]))
        elif base == sp.E:
            split.append(exponent)
        else:
            rest.append(factor)
    base, exponent = sp.Mul(*rest).as_base_exp()
    last = exponent * sp.log(base) if base.is_positive else sp.log(sp.Mul(*rest))
    return sp.Add(*split, last)


def _with_gammas(ratio: sp.Expr) -> sp.Expr:
    """SymPy's own rewriting branches on signs, or reflects."""
    a, *others = ratio.args
    if isinstance(ratio, sp.factorial):
        return sp.gamma(a + 1)
    [b] = others
    if isinstance(ratio, sp.beta):
        return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
    if isinstance(ratio, sp.RisingFactorial):
        return sp.gamma(a + b) / sp.gamma(a)
    falling = sp.gamma(a + 1) / sp.gamma(a - b + 1)
    return falling / sp.gamma(b + 1) if isinstance(ratio, sp.binomial) else falling


def outside_zero_pieces(density: sp.Expr) -> list[sp.Basic]:
    """The conditions for being in no piece where the density is 0, which its logarithm omits."""
    conditions = []
    for factor in sp.Mul.make_args(density):
        earlier: list[sp.Basic] = []
        for value, case in factor.args if isinstance(factor, sp.Piecewise) else ():
            needs = outside_zero_pieces(value) if value else [sp.false]
            conditions += [sp.to_nnf(sp.Or(*earlier, ~case, need), False) for need in needs]
            earlier.append(case)
    return conditions


def with_zeros(expr: sp.Expr, zeros: Collection[sp.Basic], params: Sequence[sp.Basic]) -> sp.Expr:
    """With 0**b = 0 and 0*log(0) = 0 spelled out, for the columns `zeros` that hold a 0."""

    def vanishing(part: sp.Expr) -> list[sp.Basic]:
        return [z for z in zeros if part.has(z) and part.xreplace({z: sp.S.Zero}) == 0]

    def spelled_out(node: sp.Expr) -> sp.Expr:
        causes = []
        if node.is_Pow and node.exp.has(*params):
            causes = [sp.Eq(z, 0) & sp.Gt(node.exp, 0) for z in vanishing(node.base)]
        elif node.is_Mul:
            logs, others = sp.sift(node.args, lambda f: isinstance(f, sp.log), binary=True)
            if any(vanishing(log.args[0]) for log in logs):
                causes = [sp.Eq(z, 0) for z in vanishing(sp.Mul(*others))]
        return sp.Piecewise((0, sp.Or(*causes)), (node, True)) if causes else node

    return expr.replace(lambda node: node.is_Pow or node.is_Mul, spelled_out) if zeros else expr


def with_predictors(
    expr: sp.Expr, params: Sequence[sp.Basic], known: Collection[sp.Basic]
) -> tuple[sp.Expr, list[Alias]]:
    """The expression with a symbol for each sum such as b0 + b1*x, and what each stands for.

    The chain rule through such a sum is a matrix product, which can be taken in a basis where
    nothing cancels, however far the covariates are from 0.
    """
    names: dict[sp.Expr, sp.Symbol] = {}

    def named(total: sp.Expr) -> sp.Expr:
        plain = [term for term in total.args if term.free_symbols <= {*known, *params}]
        linear = [term for term in plain if term.as_independent(*params)[1] in params]
        if len(linear) < 2 or not sp.Tuple(*linear).has(*known):
            return total
        predictor = sp.Add(*linear, *(term for term in plain if not term.has(*params)))
        sign = -1 if predictor.could_extract_minus_sign() else 1
        name = names.setdefault(sign * predictor, sp.Dummy("eta", real=True))
        return sign * name + sp.Add(*(term for term in total.args if term not in predictor.args))

    shortened = expr.replace(lambda node: node.is_Add, named)
    return shortened, [Alias(name, predictor) for predictor, name in names.items()]


def has_kinks(expr: sp.Expr, params: Sequence[sp.Basic]) -> bool:
    """Whether a parameter moves a point at which the expression changes its form."""
    return any(switch.free_symbols - set(params) for switch in switches(expr, *params))
