"""A law in its own location, scale and shapes, where the user's parameters enter through them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable, assumptions_of_sign
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import BINDERS
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import length
from symfisher.declare import Law
from symfisher.derive import likelihood
from symfisher.derive.pullback import Change, pullback
from symfisher.errors import SymfisherError
from symfisher.result import Result

# The limits that decide signs and moments most often.
_LIMITS = tuple(map(sp.Rational, ("-1", "-1/2", "0", "1/2", "1", "2")))


def information(law: Law) -> Result:
    """What stays open as it was spelt is derived again in the law's own parameters."""
    found = likelihood.information(law)
    if likelihood.is_open(found.expr) and (own := _in_own_parameters(law)):
        with suppress(SymfisherError):
            plain = likelihood.information(own[0])
            if not likelihood.is_open(plain.expr):
                return pullback(plain, own[1])
    return found


def _in_own_parameters(declared: Law) -> tuple[Law, Change] | None:
    """Give a name to each expression through which alone some parameter enters."""
    law = replace(declared, cdf=None, uncensored_cdf=None)
    values: dict[sp.Basic, sp.Expr] = {}
    for param in declared.params:
        whole = sp.Tuple(
            law.density, *(e for v in law.support.variables for e in (v.lower, v.upper))
        )
        parts = (
            part
            for part in sp.preorder_traversal(whole)
            if part.has(param) and not part.is_Atom and isinstance(part, sp.Expr)
            if not part.has(*law.support.symbols, *values, *SWITCHES, *BINDERS)
        )
        for part in sorted(dict.fromkeys(parts), key=length, reverse=True):
            name = unused_name(f"{param}_own", (law.domain + law.support).symbols)
            new = _named(name, part, declared.domain)
            names = {part: new.symbol}
            if part.is_Pow and part.base == param and param.is_positive and part.exp.is_Rational:
                names = {param: new.symbol ** (1 / part.exp)}
            elif isinstance(part, sp.exp) and part.exp == param:
                names = {param: sp.log(new.symbol)}
            is_plainer = length(moved := whole.xreplace(names)) < length(whole)
            if is_plainer and not moved.has(param):
                variables = tuple(v.substituted(names) for v in law.support.variables)
                law = replace(
                    law,
                    density=moved[0],
                    support=replace(law.support, variables=variables),
                    params=tuple(new.symbol if p == param else p for p in law.params),
                    domain=law.domain.without([param]).extended(new),
                )
                values[new.symbol] = part
                break
    change = Change(law.params, values, declared.params, declared.domain)
    return (law, change) if values and law.recorded is None else None


def _named(name: str, part: sp.Expr, domain: Domain) -> Variable:
    """A variable whose range holds every value of the part."""
    lower = max((b for b in _LIMITS if sign_of(part - b, domain) == 1), default=-sp.oo)
    upper = min((b for b in _LIMITS if sign_of(part - b, domain) == -1), default=sp.oo)
    return Variable(sp.Symbol(name, **assumptions_of_sign(sign_of(part, domain))), lower, upper)
