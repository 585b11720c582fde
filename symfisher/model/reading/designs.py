"""The arguments of `optimal_design`: the box, the values of the other symbols, and the targets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import Scope, names
from symfisher.declare.syntax.clauses import read_clauses
from symfisher.designs.design import Design
from symfisher.designs.information import Factor, Information
from symfisher.errors import ArgumentError, DataError, DeclarationError
from symfisher.evaluate.domain import symbols_taken
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import DataTable, by_symbol, named
from symfisher.fit.parameters import Parameters
from symfisher.fit.shapes import read_matrices
from symfisher.fit.tables import listed
from symfisher.fit.targets import TargetReader
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import Input
from symfisher.model.reading.values import with_lists


def optimal_design(
    scope: Scope, formula: Formula, region: Input, at: Any, criterion: str, target: Input
) -> Design:
    if not isinstance(criterion, str) or criterion.upper() not in ("D", "A"):
        raise ArgumentError(
            f'criterion= is "D" or "A", not {criterion!r}. For a c-optimal or a Ds-optimal '
            "design, name what is of interest in target=."
        )
    result = (formula._quicker or formula)._result
    symbols, needed = symbols_taken(result)
    at = with_lists(scope, named(at, "at"))
    declared = [symbol.name for symbol in (*symbols, *scope.symbols)]
    extra = {k: x for k, x in at.items() if target is not None and not names.find(k, declared)}
    unused = {*extra, *scope.listed} - set(map(str, symbols))
    own = {key: x for key, x in at.items() if key not in unused}
    values = _values(by_symbol(own, symbols, "at"), result.domain)
    factors = list(_factors(region, scope, symbols, values))
    chosen = [factor.symbol for factor in factors]
    if needed.isdisjoint(chosen):
        raise DeclarationError(
            f"The information does not depend on {listed([f.name for f in factors], ' or ')}, so "
            "every design is as good as any other."
        )
    # Arrays imply their sizes, and the shape of a parameter may need its value.
    sizes = sp.Tuple(*(size for x in chosen if x.is_Matrix for size in x.shape)).free_symbols
    if result.index and any(isinstance(symbol, sp.IndexedBase) for symbol in (*values, *chosen)):
        sizes |= result.index.upper.free_symbols
    needed |= {
        param
        for param in scope.params
        if sp.Tuple(*getattr(param, "shape", ())).free_symbols - set(values)
    }
    _require(
        [s for s in symbols if s in needed and s not in (*values, *chosen, *sizes)], "information"
    )
    factors = [f if f.symbol in needed else _at_one_value(f) for f in factors]
    parameters = Parameters(scope.params, scope.domain, values)
    if target is None:
        labels, gradients = parameters.names, np.eye(parameters.size)
    else:
        labels, gradients = _targets(scope, parameters, values, target, extra, factors)
    information = Information(result, factors, values)
    return Design(
        information, criterion.upper(), labels, gradients, target is not None, formula._caveat
    )


def _values(given: dict[sp.Basic, Any], domain: Domain) -> Values:
    """Numbers, and matrices with their sizes."""
    table = DataTable({symbol.name: value for symbol, value in given.items()}, 1, "at=")
    values = {symbol: table.numbers(symbol.name) for symbol in given}
    values |= read_matrices(table, [m for m in domain.matrices if m.symbol in given])
    for symbol, value in values.items():
        if value.ndim != (2 if symbol.is_Matrix else isinstance(symbol, sp.IndexedBase)):
            raise DataError(
                f"at= takes one value for {symbol}, and it has the shape {value.shape}."
            )
    return values


def _require(missing: Sequence[sp.Basic], what: str) -> None:
    if missing:
        raise DataError(
            f"The {what} depends on {listed(list(map(str, missing)))}, and at= has no value for "
            f'{missing[0]}. Pass each by name, as in at={{"{missing[0]}": ...}}.'
        )


def _factors(
    region: Input, scope: Scope, symbols: Sequence[sp.Basic], values: Values
) -> Iterator[Factor]:
    """The region's limits may use the scalars among `values`."""
    declared = {symbol.name: symbol for symbol in symbols}
    numbers = {s.name: sp.Float(x, 17) for s, x in values.items() if s.is_Symbol and not x.ndim}
    fixed = Domain(tuple(Variable(sp.Symbol(name, real=True)) for name in numbers))
    parts = region if isinstance(region, list | tuple) else [region]
    is_readable = all(isinstance(part, str | sp.Basic) for part in parts)
    if not is_readable or not (clauses := read_clauses(region, "given", "region")):
        raise DeclarationError('The region is a box of known symbols, such as "0 <= t <= 150".')
    params = [param.name for param in scope.params]
    for named_here in ([name for name in c.names if name in declared] for c in clauses):
        free = [name for name in named_here if name not in map(str, values)]
        for name in (name for name in free or named_here if name in params):
            raise DeclarationError(f"{name} is a parameter, so it belongs in at=. {_known(scope)}")
        if named_here and not free:
            raise DataError(f"{named_here[0]} is in both the region and at=. Keep one.")
        if free[1:]:
            raise _no_box(f"it ties {free[0]} to {free[1]}")
    box = Scope(fixed)._declaring(clauses, []).domain
    chosen = box.without(fixed.symbols).symbols

    def number(end: sp.Expr) -> sp.Expr:
        return end.xreplace({s: numbers[s.name] for s in end.free_symbols if s.name in numbers})

    for stray in (s for s in chosen if not names.find(s.name, declared)):
        hint = names.suggestion(stray.name, declared)
        raise DeclarationError(f"The model has no known symbol {stray}.{hint} {_known(scope)}")
    for odd in (
        *(m.symbol for m in box.matrices),
        *(c for c in box.constraints if not isinstance(c, sp.Or)),
    ):
        if odd.has(*chosen):
            raise _no_box(f"{present.text_of(odd)} is no range of a scalar")
        if number(odd) == sp.false:
            raise DeclarationError(f"The region is empty, since {present.text_of(odd)} fails.")
    for variable in map(box.variable, chosen):
        symbol = declared[names.find(variable.symbol.name, declared) or ""]
        yield _factor(symbol, variable, box, scope, number)


def _factor(
    symbol: sp.Basic,
    variable: Variable,
    box: Domain,
    scope: Scope,
    number: Callable[[sp.Expr], sp.Expr],
) -> Factor:
    """A side on which the region has no limit ends where the model's own domain does."""
    if symbol.is_Matrix and not (symbol.cols == 1 and symbol.rows.is_Symbol):
        raise DeclarationError(
            f"{symbol} is a matrix, and a design chooses scalars. Write the predictor in "
            'those, as in reparametrize({"mu": "b0 + b1*t"}, "b0, b1", given="t").'
        )

    own = next((v for v in scope.domain.variables if v.symbol.name == symbol.name), None)
    if own and scope.index and own.symbol == scope.index.symbol:
        raise DeclarationError(f"{symbol} is the index, so it has no one value.")
    own = own or Variable(variable.symbol)
    integer, ends, excluded = variable.integer or own.integer, [], []
    for side, inwards in (("lower", 1), ("upper", -1)):
        is_left_open = getattr(variable, side).is_infinite
        limits = own if is_left_open and number(getattr(own, side)).is_number else variable
        end, is_closed = float(number(getattr(limits, side))), getattr(limits, f"{side}_closed")
        if integer:
            end = inwards * (np.ceil(inwards * end) if is_closed else np.floor(inwards * end) + 1)
        ends.append(end + 0.0)
        excluded += [] if is_closed or integer else [end]
    if ends[0] > ends[1]:
        raise DeclarationError(f"The region has no value of {symbol} that the model allows.")
    cases = [c for c in (*box.constraints, *scope.domain.constraints) if isinstance(c, sp.Or)]
    sets = [
        {float(x.rhs) for x in c.args}
        for c in cases
        if all(isinstance(x, sp.Eq) and str(x.lhs) == symbol.name for x in c.args)
    ]
    levels = sorted(x for x in (sets[0] if sets else ()) if ends[0] <= x <= ends[1])
    return Factor(symbol, ends[0], ends[1], integer, tuple(levels), tuple(excluded))


def _known(scope: Scope) -> str:
    known = [symbol.name for symbol in scope.domain.symbols if symbol not in scope.params]
    if not known:
        return "A design chooses known symbols, so declare one in given=."
    return f"The region gives limits for known symbols: here {listed(known, ' or ')}."


def _no_box(reason: str) -> DeclarationError:
    return DeclarationError(
        f"The region must be a box, but {reason}. For another shape, write the model in factors "
        "that range over a box, as polar coordinates do."
    )


def _at_one_value(factor: Factor) -> Factor:
    """Where a factor does not matter, the middle of its range serves, or any value inside it."""
    ends = np.array([factor.lower, factor.upper])
    if np.isinf(ends).any():
        ends = ends.clip(min(-1, factor.upper - 2), max(1, factor.lower + 2))
    value = float(factor.nearest(ends.mean()))
    return replace(factor, lower=value, upper=value, levels=(value,))


def _targets(
    scope: Scope,
    parameters: Parameters,
    values: Values,
    target: Input,
    extra: dict[str, Any],
    factors: Sequence[Factor],
) -> tuple[list[str], Array]:
    """The name and the gradient of each. `extra` has the symbols that only a target uses."""
    if isinstance(target, list | tuple) and not target:
        raise DeclarationError("target= is an empty list. Leave it out, or name a parameter.")
    # A symbol without a value gets any, and must then drop out of the gradient.
    blanks = {s: np.float64(1) for s in scope.domain.symbols if s not in values and not s.is_Matrix}
    blanks |= {p.symbol: np.ones(p.shape) for p in parameters.pieces if p.symbol not in values}
    reader = TargetReader(parameters, scope.domain, values | blanks, scope.abbreviations)
    function = reader.read(target, extra)
    used = sp.Tuple(*map(function._change, function._exprs)).free_symbols
    for factor in (factor for factor in factors if factor.name in map(str, used)):
        raise DeclarationError(
            f"The target depends on {factor.name}, which the design chooses. Put the value of "
            f"interest in its place, as subs({factor.name}=...) does in a formula."
        )
    _require([symbol for symbol in blanks if symbol in used], "target's gradient")
    labels, _, gradients = function.linear(parameters.point(values | blanks))
    return labels, gradients
