"""Reading the arguments that ask for new parameters: reparametrize, fix and segment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixSet
from symfisher.algebra.matrix.bindings import substituted, with_sizes
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.algebra.matrix.nodes import Data, difference, scaled
from symfisher.declare import Scope, names
from symfisher.derive.matrix import family as derive
from symfisher.derive.matrix.segments.line import Line
from symfisher.errors import DeclarationError
from symfisher.evaluate.matrices.compiled import compile_matrix_result
from symfisher.matrix import reading
from symfisher.matrix.ranks import is_met
from symfisher.matrix.simplex_entries import in_normal_form, name_and_index, read_entrywise
from symfisher.matrix.state import State, without_params
from symfisher.model.changes import parameter, remaining
from symfisher.present import text_of
from symfisher.result import Result


def same_shapes(first: Sequence[Coordinate], second: Sequence[Coordinate]) -> bool:
    shapes = [
        [(getattr(c.symbol, "shape", ()), c.symmetric) for c in side] for side in (first, second)
    ]
    return shapes[0] == shapes[1]


def reparametrized(state: State, mapping: Mapping[Any, Any], params: Any, given: Any) -> State:
    """Old parameters that neither `mapping` nor `params` mentions stay, ahead of the new ones."""
    if not isinstance(mapping, Mapping):
        raise DeclarationError(
            'Give each old parameter by the new ones, as in {"s": "-inv(sigma)"}.'
        )
    old = state.scope
    indices = {parameter(old, name): index for name, index in map(name_and_index, mapping)}
    sources = {parameter(old, name_and_index(key)[0]): source for key, source in mapping.items()}
    new = old.with_params(params, given, list(sources.values()))
    declared = {symbol.name for symbol in old.with_params(params, given, []).symbols}
    if clashing := sorted(declared & set(indices.values())):
        raise DeclarationError(f"{clashing[0]} is declared, so it cannot be an index. Rename it.")
    # The end of a sum is taken for a new size, but an index is none.
    new = without_params(new, [s for s in new.symbols if s.name in indices.values()])
    taken = [symbol.name for symbol in new.symbols]
    kept = tuple(p for p in old.params if p not in sources and not names.find(p.name, taken))
    front = Domain(
        tuple(v for v in old.domain.variables if v.symbol in kept),
        matrices=tuple(m for m in old.domain.matrices if m.symbol in kept),
    )
    new = replace(new, domain=new.domain + front, params=kept + new.params)
    read = {p: read_entrywise(new, sources.get(p, p.name), p, indices.get(p)) for p in old.params}
    typed = [reading.fitted(value, f"value for {p}", p, False, new) for p, value in read.items()]
    values = [in_normal_form(value, new) for value in typed]
    if unused := [p for p in new.params if not sp.Tuple(*values).has(p)]:
        raise DeclarationError(
            f"No old parameter depends on {unused[0]}. "
            "Use it in the mapping, or drop it from params."
        )
    state = _changed(state, new, values)
    *earlier, last = state.family.charts
    last = replace(last, typed=state.bindings.general(tuple(typed)))
    return replace(state, family=replace(state.family, charts=(*earlier, last)))


def fixed(state: State, known: Sequence[Any], sources: Mapping[str, Any]) -> State:
    """The `known` parameters become givens; symbols in `sources` take a value."""
    if (params := remaining(state.scope, known, sources)) != state.scope.params:
        state = _changed(state, replace(state.scope, params=params), state.scope.params)
    for name, source in sources.items():
        state, scope, value = _read_known(state, name, source)
        state = state.within(scope).knowing(scope.symbol(name), value)
    return _with_usable_numbers(state)


def _with_usable_numbers(state: State) -> State:
    """The derivation knows a matrix of numbers only by name, so its entries are tested here."""
    family, values = state.family, state.bindings.values
    typed = sp.Tuple(family.cumulant.function, *(x for c in family.charts for x in c.values))
    divisors = (x.base for x in typed.atoms(sp.Pow) if x.exp.is_negative)
    needs = [*family.conditions, *(sp.Ne(x, 0, evaluate=False) for x in sp.ordered(divisors))]
    for condition in map(with_sizes, needs):
        if condition.has(*values) and is_met(condition, values) is False:
            raise DeclarationError(
                f"The model needs {text_of(condition)}, which fails for the values that were given."
            )
    return state


def _read_known(state: State, name: str, source: Any) -> tuple[State, Scope, sp.Basic]:
    state, scope, (value,) = read_like(
        state, state.scope, state.scope.symbol(name).name, [source], [f"value for {name}"]
    )
    if value.has(*scope.params, scope.symbol(name)):
        raise DeclarationError(f"{name} cannot be fixed at {value}. Use numbers and known symbols.")
    return state, scope, value


def fixed_on_line(state: State, line: Line, sources: Mapping[str, Any]) -> tuple[State, Line]:
    """The segment that `along_line` gave, with values for some of its known symbols."""
    pair = with_sizes((line.direction, line.base))
    for name, source in sources.items():
        sizes = getattr(state.scope.symbol(name), "shape", ())
        state, scope, value = _read_known(state, name, source)
        symbol = scope.symbol(name)
        # A matrix of numbers has settled its symbolic sizes.
        settled = zip(sizes, getattr(symbol, "shape", ()), strict=True)
        pair = substituted(pair, {old: new for old, new in settled if old.is_Symbol})
        state = replace(state, scope=scope).knowing(symbol, value)
        if symbol not in state.bindings.values:
            pair = substituted(pair, {symbol: value})
    return _on_line(state.with_room_for(sp.Tuple(*pair)), *pair)


def along_line(
    state: State, first: Any, base: Any, param: Any, given: Any, is_between: bool
) -> tuple[State, Line]:
    """A segment of a single matrix parameter. The state's family is still the parent."""
    roles = ["end at 1", "end at 0"] if is_between else ["direction", "base"]
    scope = without_params(state.scope, state.scope.params).with_given(given)
    state, scope, values = read_like(state, scope, state.scope.params[0].name, [first, base], roles)
    if names.find(name := state.scope.params[0].name, [symbol.name for symbol in scope.symbols]):
        raise DeclarationError(
            f"{name} is the parameter, so it cannot be a part of its segment. Choose another name."
        )
    direction = _difference(values[0], values[1], scope) if is_between else values[0]
    _require_moving([direction], scope)
    symmetric = state.family.coordinates[0].symmetric
    state, scope, direction = state.naming(direction, "C A", symmetric, scope)
    state, scope, base = state.naming(values[1], "D B", symmetric, scope)
    scope, theta = scope.introduce(param, "param")
    return _on_line(replace(state, scope=replace(scope, params=(theta,))), direction, base)


def _on_line(state: State, direction: sp.Basic, base: sp.Basic) -> tuple[State, Line]:
    state, scope, (theta,) = state.admitting(direction, base), state.scope, state.scope.params
    domain, direction, base = state.bindings.general((scope.domain, direction, base))
    parent = state.family.within(domain)
    line = Line(
        replace(parent, domain=state.family.domain), domain, theta, direction, base, state.bindings
    )
    if line.spectrum:
        _require_moving([space.value(line.slope) for space in line.spectrum], scope)
    return state, line


def along_lists(
    state: State, first: Any, base: Any, param: Any, given: Any, is_between: bool
) -> State:
    """A segment of several parameters, with a direction and a base for each."""
    params = state.scope.params
    is_vector = len(params) == 1 and params[0].is_Matrix  # then a long list holds its entries
    lists = [
        x if isinstance(x, list | tuple) and not (is_vector and len(x) > 1) else [x]
        for x in (first, base)
    ]
    if any(len(sources) != len(params) for sources in lists):
        raise DeclarationError(
            f"The direction and the base each need one part for each of "
            f"{', '.join(map(str, params))}."
        )
    scope, lines = without_params(state.scope, params).with_given(given), []
    for symbol, sources in zip(params, zip(*lists, strict=True), strict=True):
        roles = [f"{role} for {symbol}" for role in ("direction", "base")]
        state, scope, (one, zero) = read_like(state, scope, symbol.name, sources, roles)
        lines.append((_difference(one, zero, scope) if is_between else one, zero))
    _require_moving([direction for direction, _ in lines], scope)
    scope, theta = scope.introduce(param, "param")
    # Whether entries are positive and add up to 1 cannot be seen once they have a name.
    listed = {
        m.symbol.name for m in state.scope.domain.matrices if m.within in ("Simplex", "Positive")
    }
    values = []
    for coordinate, (direction, zero) in zip(state.family.coordinates, lines, strict=True):
        if (
            isinstance(direction, sp.MatrixBase)
            and isinstance(zero, sp.MatrixBase)
            and coordinate.symbol.name in listed
        ):
            values.append(theta * direction + zero)
            continue
        state, scope, direction = state.naming(direction, "C A", coordinate.symmetric, scope)
        state, scope, zero = state.naming(zero, "D B", coordinate.symmetric, scope)
        values.append(difference(scaled(theta, direction), scaled(-1, zero)))
    return _changed(state, replace(scope, params=(theta,)), values)


def read_like(
    state: State,
    scope: Scope,
    name: str,
    sources: Sequence[Any],
    roles: Sequence[str],
    symmetric: bool | None = None,
) -> tuple[State, Scope, list[sp.Basic]]:
    """Values shaped like a symbol of the state. A matrix of numbers settles a symbolic size."""
    (like,) = coordinates_of([state.scope.symbol(name)], state.scope.domain)
    within: MatrixSet = "Sym" if like.symmetric else "R"
    for source in sources:
        scope = reading.declaring(scope, source, like.symbol, within)
    values = [
        reading.read_value(source, role, scope) for source, role in zip(sources, roles, strict=True)
    ]
    for value in values:
        pairs = (
            zip(like.symbol.shape, value.shape, strict=True)
            if like.symbol.is_Matrix and value.is_Matrix
            else ()
        )
        for size, count in pairs:
            if size.is_Symbol and sp.S(count).is_Integer:
                settled = replace(state, scope=scope).knowing(size, sp.S(count)).scope
                again = [substituted(x, {size: sp.S(count)}) for x in sources]
                return read_like(
                    state.knowing(size, sp.S(count)), settled, name, again, roles, symmetric
                )
    wanted = like.symmetric if symmetric is None else symmetric
    return (
        state,
        scope,
        [
            reading.fitted(x, role, like.symbol, wanted, scope)
            for x, role in zip(values, roles, strict=True)
        ],
    )


def _changed(state: State, scope: Scope, values: Sequence[sp.Basic]) -> State:
    state = state.admitting(*values)
    general = state.bindings.general((tuple(values), scope.params, scope.domain))
    return replace(state, scope=scope, family=derive.reparametrized(state.family, *general))


def _difference(one: sp.Basic, zero: sp.Basic, scope: Scope) -> sp.Basic:
    if not any(isinstance(end, Data) for end in (one, zero)):
        return one - zero if not one.has(sp.MatrixSymbol) else difference(one, zero)
    if one.free_symbols or zero.free_symbols:
        raise DeclarationError("An array as one end needs numbers as the other. Or use segment().")
    arrays = [
        end.values if isinstance(end, Data) else compile_matrix_result(Result(end, Domain()))()
        for end in (one, zero)
    ]
    return Data((arrays[0] - arrays[1].reshape(arrays[0].shape)).reshape(*map(int, one.shape)))


def _require_moving(directions: Sequence[sp.Basic], scope: Scope) -> None:
    if all(reading.is_zero(direction, scope) for direction in directions):
        raise DeclarationError(
            "The direction of the segment is zero, so no parameter is left to estimate."
        )
