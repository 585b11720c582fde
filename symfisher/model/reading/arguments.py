"""Sample sizes, parameters by name, targets, and the names that a method brings in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.signs import sign_of
from symfisher.declare import Scope, names
from symfisher.declare.complex_numbers import complex_names, real_values
from symfisher.declare.sources import readable_trees, tree_of
from symfisher.declare.syntax.clauses import bare_name
from symfisher.declare.syntax.tokens import UserInput
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError

Input = Any  # a string, a SymPy object, a formula, a number, or a list of those


@dataclass(frozen=True)
class Targets:
    """Functions of the parameters, and the bias of the estimator of each, if there is one.

    Without `stated`, they are the parameters themselves. Those meet the `constraints`.
    """

    exprs: tuple[sp.Basic, ...]
    stated: bool = True
    biases: tuple[sp.Basic, ...] = ()
    constraints: tuple[sp.Eq, ...] = ()

    @property
    def shown(self) -> sp.Basic:
        return together(self.exprs)


def read_targets(scope: Scope, target: Input, bias: Input = None) -> Targets:
    exprs = scope.params if target is None else _parts(scope, target, "target")
    return Targets(exprs, target is not None, _parts(scope, bias, "bias"))


def with_symbols_of(scope: Scope, targets: Sequence[Input]) -> Scope:
    """A formula that is a target brings its own scalars, and takes an observation as known."""
    for target in (target for target in targets if hasattr(target, "_result")):
        used, observed = sp.sympify(target).free_symbols, scope.support.symbols
        own = [v for v in target._result.domain.variables if v.symbol.name in map(str, used)]
        if scope.index is None and (moved := [x for x in observed if x.name in map(str, used)]):
            scope = replace(scope, support=scope.support.without(moved))
        taken = {symbol.name: symbol for symbol in scope.symbols}
        same = {s: taken[s.name] for s in target._result.domain.symbols if s.name in taken}
        new = (v.substituted(same) for v in own if v.symbol.name not in taken)
        scope = replace(scope, domain=scope.domain.extended(*new))
    return scope


def column_of(scope: Scope, source: Input, what: str) -> sp.ImmutableMatrix:
    """Scalar functions of the parameters, which by default are the parameters."""
    return column(scope.params if source is None else _parts(scope, source, what))


def column(parts: Sequence[sp.Basic]) -> sp.ImmutableMatrix:
    """The entries of scalars and written matrices, row by row."""
    return sp.ImmutableMatrix([entry for part in parts for entry in as_matrix(part)])


def together(parts: Sequence[sp.Basic]) -> sp.Basic:
    """One part as itself, several scalars as a column, and anything else as a tuple."""
    if any(part.is_Matrix and not isinstance(part, sp.MatrixBase) for part in parts):
        return sp.Tuple(*parts) if parts[1:] else parts[0]
    return squeeze(column(parts))


def parts_of(whole: sp.Basic) -> tuple[sp.Basic, ...]:
    """What `together` was given."""
    is_list = isinstance(whole, sp.Tuple) or (isinstance(whole, sp.MatrixBase) and whole.cols == 1)
    return tuple(whole) if is_list else (whole,)


def _parts(scope: Scope, source: Input, what: str) -> tuple[sp.Basic, ...]:
    """A column that is written out counts as a list, and a complex value as its two parts."""
    imaginary = bool(complex_names([symbol.name for symbol in scope.symbols]))
    values = [scope.read(x, what, observations=False, imaginary=imaginary) for x in listed(source)]
    if not all(isinstance(value, sp.Expr) for value in values):
        raise DeclarationError(f"{what}= takes functions of the parameters, not a condition.")
    if source is not None and not values:
        raise DeclarationError(f"{what}= is an empty list. Leave it out, or name a parameter.")
    is_list = len(values) == 1 and isinstance(values[0], sp.MatrixBase) and values[0].cols == 1
    with UserInput(what).reporting():
        return tuple(x for value in (values[0] if is_list else values) for x in real_values(value))


def listed(source: Input) -> list[Input]:
    return [] if source is None else list(source) if isinstance(source, list | tuple) else [source]


def parameter(scope: Scope, name: Input) -> sp.Basic:
    if (symbol := scope.symbol(name)) not in scope.params:
        raise DeclarationError(
            f"{symbol} is not a parameter; those are {', '.join(map(str, scope.params))}."
        )
    return symbol


def scalar(scope: Scope, source: Input, what: str) -> sp.Expr:
    value = scope.read(source, what, observations=False)
    if value.is_Matrix or not isinstance(value, sp.Expr):
        raise DeclarationError(f"{what} is a scalar, so it cannot be {value}.")
    return value


def sample_size(scope: Scope, n: Input) -> tuple[Scope, sp.Expr]:
    """A number, an expression in known symbols, or a new name, which joins the scope."""
    if isinstance(n, sp.Symbol) or (isinstance(n, str) and bare_name(tree_of(n, "n")[0])):
        return scope.introduce(n, "n", lower=sp.S.Zero, integer=True)
    return known_size(scope, n)


def known_size(scope: Scope, n: Input) -> tuple[Scope, sp.Expr]:
    """A size in known symbols, and the scope in which it is positive."""
    size = scope.read(n, "n", observations=False)
    unusable = size.is_Matrix or not isinstance(size, sp.Expr) or size.has(*scope.params, sp.oo)
    if unusable or sign_of(size, scope.domain) in (0, -1):
        raise DeclarationError(
            f"n is the number of observations, so it cannot be {size}. "
            'Pass a positive number, or a new name such as n="N".'
        )
    needs = essential([positive(size, scope.domain)], scope.domain)
    return replace(scope, domain=narrow(scope.domain, *needs)), size


def number_or_name(scope: Scope, source: Input, what: str, **limits: Any) -> tuple[Scope, sp.Expr]:
    """A scalar in the scope's symbols, or a new name, which joins it within these limits."""
    is_text = isinstance(source, str | sp.Symbol)
    name = next((bare_name(tree) for tree in readable_trees(source)), None) if is_text else None
    known = [*(symbol.name for symbol in scope.domain.symbols), *scope.abbreviations]
    if name and name not in names.CONSTANTS and not names.find(name, known):
        return scope.introduce(source, what, **limits)
    return scope, scalar(scope, source, what)


def names_of_means(name: Input, count: int) -> list[Input]:
    """By default m, or m1, m2 and so on."""
    chosen = list(name) if isinstance(name, list | tuple) else numbered(name or "m", count)
    if len(chosen) != count:
        raise DeclarationError(f"name= takes one name, or a list of {count}.")
    return chosen


def numbered(stem: Input, count: int) -> list[Input]:
    return [stem] if count == 1 else [f"{stem}{i + 1}" for i in range(count)]


def second_parameters(scope: Scope, suffix: str) -> tuple[Scope, dict[sp.Basic, sp.Basic]]:
    """The scope with a second copy of the parameters, and the copy of each."""
    first = scope.domain
    second: dict[sp.Basic, sp.Basic] = {}
    for variable in (v for v in first.variables if v.symbol in scope.params):
        moved = variable.substituted(second)
        scope, second[variable.symbol] = scope.introduce(
            variable.symbol.name + suffix,
            "suffix",
            lower=moved.lower,
            upper=moved.upper,
            lower_closed=moved.lower_closed,
            upper_closed=moved.upper_closed,
            integer=moved.integer,
        )
    tied, plain = sp.sift(first.conditions, lambda c: c.has(sp.MatrixExpr), binary=True)
    conditions = carried([c for c in plain if c.has(*second)], second, scope.domain)
    scope = replace(scope, domain=narrow(scope.domain, *conditions))
    for matrix in (m for m in first.matrices if m.symbol in scope.params):
        scope, second[matrix.symbol] = scope.introduce(
            matrix.symbol.name + suffix, "suffix", shape=matrix.symbol.shape, within=matrix.within
        )
    copies = replace_symbols(tuple(c for c in tied if c.has(*second)), second)
    return replace(scope, domain=scope.domain + Domain(constraints=copies)), second
