"""The symbols of several experiments, matched by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.records import replace_symbols
from symfisher.declare import Scope
from symfisher.errors import DeclarationError
from symfisher.model import changes
from symfisher.model.claims import Claim
from symfisher.model.experiments.words import scope_in_vectors
from symfisher.model.formulas.operands import Workspace
from symfisher.model.reading.values import is_written, settled_sizes
from symfisher.model.sources.base import Source, Values
from symfisher.result import Result

_KNOWN_OR_NOT = ("known", "a parameter")


def with_common_sizes(parts: Sequence[Source]) -> list[Source]:
    """A parameter's size is a number in all the experiments if it is one in any."""
    found = []
    for part in parts:
        sizes: dict[sp.Basic, sp.Basic] = {}
        for param in part.scope.params:
            same = (p for other in parts for p in other.scope.params if p.name == param.name)
            sizes |= settled_sizes(param, same)
        named = {size.name: value for size, value in sizes.items()}
        found.append(changes.with_values(part, (), named) if sizes else part)
    return found


def common_scope(parts: Sequence[Source], outer: Scope | None = None) -> Scope:
    """The parameters come in the order of their first appearance, in `outer` and in the parts.

    A matrix of numbers belongs to its experiment alone. Sequences stay such if they share an index.
    """
    scopes = [replace(p.scope, domain=p.scope.domain.without(list(p.arrays))) for p in parts]
    _require_one_meaning(scopes)
    indices = {scope.index for scope in scopes} - {None}
    if len(indices) > 1 or any(part.scope.domain.matrices for part in parts):
        scopes = list(map(scope_in_vectors, scopes))
    scopes = [outer, *scopes] if outer else scopes
    blanks = (Result(sp.S.Zero, scope.domain) for scope in scopes)
    try:
        domain = Workspace([Claim.as_stated(blank) for blank in blanks]).domain
    except DeclarationError as error:
        raise DeclarationError(str(error).replace("formula", "experiment")) from None
    named = {symbol.name: symbol for symbol in domain.symbols}
    params, sequences = (
        tuple(dict.fromkeys(named[x.name] for symbols in lists for x in symbols))
        for lists in ([s.params for s in scopes], [s.sequences for s in scopes])
    )
    own = (pair for scope in scopes for pair in scope.own_symbols.items())
    return Scope(
        domain,
        params,
        own_symbols={named[s.name]: x for s, x in own if s.name in named},
        index=next((scope.index for scope in scopes if scope.index), None),
        sequences=sequences,
        listed={name: x for scope in scopes for name, x in scope.listed.items()},
        is_exact=all(scope.is_exact for scope in scopes),
        is_rate=any(scope.is_rate for scope in scopes),
    )


def _require_one_meaning(scopes: Sequence[Scope]) -> None:
    roles: dict[str, str] = {}
    lists: dict[str, sp.Basic | None] = {}
    for scope in scopes:
        for symbol in scope.domain.symbols:
            name, role = symbol.name, _role(symbol, scope)
            if roles.setdefault(name, role) != role:
                first, second = sorted((roles[name], role), reverse=True)
                both = ", or make it a parameter of both" * ((first, second) == _KNOWN_OR_NOT)
                raise DeclarationError(
                    f"{name} is {first} in one experiment and {second} of another. Rename it{both}."
                )
            if lists.setdefault(name, scope.listed.get(name)) != scope.listed.get(name):
                raise DeclarationError(
                    f"{name} has other values in each experiment. Give each sequence its own name."
                )


def _role(symbol: sp.Basic, scope: Scope) -> str:
    if symbol in scope.sequences:
        return "a sequence"
    if scope.index and symbol == scope.index.symbol:
        return "an index"
    return _KNOWN_OR_NOT[symbol in scope.params]


def for_part(part: Source, scope: Scope, values: Values, is_new: bool) -> tuple[Scope, Values]:
    """A change of the whole, in the symbols of one part. With `is_new`, its parameters are new."""
    old = part.scope
    own = {s.name: s for s in old.domain.symbols if s not in part.arrays}
    values = {own[s.name]: x for s, x in values.items() if s.name in own}
    lists = {s.name: x for s, x in values.items() if s in old.sequences and is_written(x)}
    lists |= {name: x for name, x in scope.listed.items() if name in own}
    domain = old.domain.without(old.params) if is_new else old.domain
    kept = {s.name: s for s in domain.symbols}
    same = {s: kept[s.name] for s in scope.domain.symbols if s.name in kept}
    values = {s: replace_symbols(x, same) for s, x in values.items() if s.name not in lists}
    used = sp.Tuple(*values.values()).free_symbols
    used |= sp.Tuple(*(n for s in used if s.is_Matrix for n in s.shape)).free_symbols
    added = scope.domain.without([s for s in scope.domain.symbols if s not in used])
    added = replace_symbols(added.split([s for s in added.symbols if s not in same])[0], same)
    domain += added
    named = {symbol.name: symbol for symbol in domain.symbols}
    params = tuple(named[p.name] for p in scope.params if p.name in named)
    return replace(old, domain=domain, params=params, listed=old.listed | lists), values
