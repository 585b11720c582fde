"""Reading the arguments that ask for new parameters: reparametrize, fix and segment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import Scope, names
from symfisher.derive.pullback import Change
from symfisher.derive.segments import with_limits
from symfisher.derive.shapes import as_matrix
from symfisher.errors import DeclarationError


def reparametrized(
    scope: Scope, mapping: Mapping[Any, Any], params: Any, given: Any
) -> tuple[Scope, Change]:
    """Old parameters that neither `mapping` nor `params` mentions stay, ahead of the new ones."""
    if not isinstance(mapping, Mapping):
        raise DeclarationError(
            'Give each old parameter by the new ones, as in {"sigma": "exp(t)"}.'
        )
    sources = {parameter(scope, old): source for old, source in mapping.items()}
    declared = scope.with_params(params, given, list(sources.values()))
    _require_scalars(declared)
    new_names = [symbol.name for symbol in declared.domain.symbols]
    kept = tuple(p for p in scope.params if p not in sources and not names.find(p.name, new_names))
    front = without(
        scope.domain, [s for s in scope.domain.symbols if s not in kept], keep_constraints=False
    )
    new = replace(declared, domain=front + declared.domain, params=kept + declared.params)
    values = {
        old: scalar(new, sources[old], str(old)) if old in sources else new.symbol(old)
        for old in scope.params
    }
    if unused := [p for p in new.params if not sp.Tuple(*values.values()).has(p)]:
        raise DeclarationError(
            f"No old parameter depends on {unused[0]}. "
            "Use it in the mapping, or drop it from params."
        )
    own = {s: own for s, own in scope.own_symbols.items() if s in new.symbols}
    return _changed(scope, replace(new, own_symbols=own | new.own_symbols), values)


def fixed(scope: Scope, known: Sequence[Any], sources: Mapping[str, Any]) -> tuple[Scope, Change]:
    """The `known` parameters become givens; those in `sources`, and givens there, take a value."""
    values = {scope.symbol(name): scalar(scope, source, name) for name, source in sources.items()}
    for symbol, value in values.items():
        if symbol in scope.support.symbols or value.has(*values):
            raise DeclarationError(
                f"{symbol} cannot be fixed at {value}. "
                "Give a parameter a number, or an expression in the symbols that remain."
            )
        if symbol.is_integer and value.is_integer is False:
            raise DeclarationError(f"{symbol} is an integer, so it cannot be {value}.")
    params = remaining(scope, known, sources)
    return _changed(
        scope, replace(scope, domain=without(scope.domain, list(values)), params=params), values
    )


def remaining(
    scope: Scope, known: Sequence[Any], sources: Mapping[str, Any]
) -> tuple[sp.Basic, ...]:
    """The parameters that are neither `known` nor given a value. There must be one."""
    leaving = {*(parameter(scope, name) for name in known), *map(scope.symbol, sources)}
    if params := tuple(param for param in scope.params if param not in leaving):
        return params
    raise DeclarationError(
        "That would fix every parameter. To get a value, pass them to the compiled formula."
    )


def along_segment(
    scope: Scope, direction: Any, base: Any, param: Any, given: Any, is_between: bool
) -> tuple[Scope, Change]:
    """With `is_between`, the first argument is the point at 1, and no direction."""
    scope.introduce(param, "param")  # refuses the name of an old parameter too
    known = replace(scope.with_given(given, [direction, base]), params=())
    _require_scalars(known)
    known = replace(known, domain=without(known.domain, scope.params))
    first, origin = (
        _point(known, source, what, scope.params)
        for source, what in ((direction, "direction"), (base, "base"))
    )
    step = first - origin if is_between else first
    if step.is_zero_matrix:
        raise DeclarationError(
            "The direction of the segment is zero, so no parameter is left to estimate."
        )
    new, theta = known.introduce(param, "param")
    values = dict(zip(scope.params, theta * step + origin, strict=True))
    new, change = _changed(scope, replace(new, params=(theta,)), values)
    domain = with_limits(change.domain, theta)
    return replace(new, domain=domain), replace(change, domain=domain)


def _require_scalars(scope: Scope) -> None:
    for matrix in scope.domain.matrices:
        raise DeclarationError(
            f"This model takes only scalar symbols, and {matrix.symbol} is a vector or a matrix. "
            'Write its entries as symbols of their own, as in "b0 + b1*z".'
        )


def _changed(old: Scope, new: Scope, values: dict[sp.Basic, sp.Expr]) -> tuple[Scope, Change]:
    new = new.substituted(values)
    change = Change.between(
        old.substituted(values).domain, old.params, values, new.params, new.domain
    )
    variables = tuple(variable.substituted(values) for variable in old.support.variables)
    return replace(new, domain=change.domain, support=Domain(variables)), change


def parameter(scope: Scope, name: Any) -> sp.Basic:
    if (symbol := scope.symbol(name)) not in scope.params:
        raise DeclarationError(
            f"{symbol} is not a parameter; those are {', '.join(map(str, scope.params))}."
        )
    return symbol


def scalar(scope: Scope, source: Any, what: str) -> sp.Expr:
    value = scope.read(source, what, observations=False)
    if value.is_Matrix or not isinstance(value, sp.Expr):
        raise DeclarationError(f"{what} is a scalar, so it cannot be {value}.")
    return value


def entries(scope: Scope, source: Any, what: str) -> sp.Basic:
    """A function of the parameters, or a matrix of them."""
    value = scope.read(source, what, observations=False)
    if not (value.is_Matrix or isinstance(value, sp.Expr)):
        raise DeclarationError(f"{what}= takes functions of the parameters, not a condition.")
    return value


def _point(scope: Scope, source: Any, what: str, params: Sequence[sp.Basic]) -> sp.ImmutableMatrix:
    column = as_matrix(entries(scope, source, what))
    if sorted(column.shape) != [1, len(params)]:
        raise DeclarationError(
            f"The {what} needs one entry for each of {', '.join(map(str, params))}, "
            f"but has {len(column)}."
        )
    return column.reshape(len(params), 1)


def without(domain: Domain, symbols: Sequence[sp.Basic], keep_constraints: bool = True) -> Domain:
    """The domain without these symbols, and without the limits that mention them."""

    def freed(variable: Variable) -> Variable:
        lower = -sp.oo if variable.lower.has(*symbols) else variable.lower
        upper = sp.oo if variable.upper.has(*symbols) else variable.upper
        return replace(variable, lower=lower, upper=upper)

    return Domain(
        tuple(freed(v) for v in domain.variables if v.symbol not in symbols),
        tuple(c for c in domain.constraints if keep_constraints and not c.has(*symbols)),
    )
