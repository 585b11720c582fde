"""New models from old: the arguments of reparametrize, fix and segment, read and applied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.calculus import coordinates_of
from symfisher.algebra.matrix.nodes import Data, difference
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.sequences import size_of
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope, names
from symfisher.declare.imaginary import by_parts, names_of_parts
from symfisher.derive.shapes import as_matrix
from symfisher.errors import DeclarationError
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input, parameter, scalar
from symfisher.model.reading.entrywise import name_and_index, read_entrywise
from symfisher.model.sources.base import Source
from symfisher.result import Result


def reparametrize(
    source: Source, mapping: Mapping[Input, Input], params: Input, given: Input
) -> Source:
    """Old parameters that neither `mapping` nor `params` mentions stay, ahead of the new ones."""
    if not isinstance(mapping, Mapping):
        raise DeclarationError(
            'Give each old parameter by the new ones, as in {"sigma": "exp(t)"}.'
        )
    old = source.scope
    mapping = by_parts(old, mapping)
    indices = {parameter(old, name): index for name, index in map(name_and_index, mapping)}
    texts = {parameter(old, name_and_index(key)[0]): text for key, text in mapping.items()}
    declared = {symbol.name for symbol in old.with_params(params, given).symbols}
    if clashing := sorted(declared & set(indices.values())):
        raise DeclarationError(f"{clashing[0]} is declared, so it cannot be an index. Rename it.")
    new = old.with_params(params, given, list(texts.values()))
    # The end of a sum is taken for a new size, but an index is none.
    domain = new.domain.without([s for s in new.symbols if s.name in indices.values()])
    taken = [symbol.name for symbol in domain.symbols]
    kept = tuple(p for p in old.params if p not in texts and not names.find(p.name, taken))
    front = old.domain.without([s for s in old.domain.symbols if s not in kept])
    new = replace(new, domain=replace(front, constraints=()) + domain, params=kept + new.params)
    own = {s: own for s, own in old.own_symbols.items() if s in new.symbols}
    new = replace(new, own_symbols=own | new.own_symbols)
    read = {p: read_entrywise(new, texts.get(p, p.name), p, indices.get(p)) for p in old.params}
    values = {p: reading.fitted(x, f"value for {p}", p, False, new) for p, x in read.items()}
    if unused := [p for p in new.params if not sp.Tuple(*values.values()).has(p)]:
        raise DeclarationError(
            f"No old parameter depends on {unused[0]}. "
            "Use it in the mapping, or drop it from params."
        )
    return source.changed(new, values)


def fix(source: Source, known: Sequence[Input], given: Mapping[str, Input]) -> Source:
    """As `with_values`, but a parameter has to be left."""
    scope = source.scope
    leaving = (part for name in (*known, *given) for part in names_of_parts(scope, name))
    if set(scope.params) <= set(map(scope.symbol, leaving)):
        raise DeclarationError(
            "That would fix every parameter. To get a value, pass them to the compiled formula."
        )
    return with_values(source, known, given)


def with_values(source: Source, known: Sequence[Input], given: Mapping[str, Input]) -> Source:
    """The `known` parameters become known symbols, and the symbols in `given` take values."""
    scope = source.scope
    known, given = (
        [x for name in known for x in names_of_parts(scope, name)],
        by_parts(scope, given),
    )
    leaving = {scope.symbol(name) for name in (*known, *given)}
    if observed := leaving & set(scope.support.symbols):
        raise DeclarationError(
            f"{min(observed, key=str)} is observed, so it cannot be fixed. "
            "Name a parameter or a known symbol."
        )
    params = tuple(param for param in scope.params if param not in leaving)
    scope, given = _with_listed(scope, given)
    # The scalars go first and together, since a limit may need them all, and arrays settle sizes.
    matrices = [name for name in given if scope.symbol(name).is_Matrix]
    scalars = {name: x for name, x in given.items() if name not in matrices}
    scope = scope.including(*scalars.values())
    values = {scope.symbol(name): scalar(scope, x, name) for name, x in scalars.items()}
    _require_free_of_each_other(values)
    source = source.fixed(replace(scope, params=params), values)
    for name in matrices:
        source, scope, (value,) = _read_like(source, None, name, {f"value for {name}": given[name]})
        _require_free_of_each_other(values := {scope.symbol(name): value})
        source = source.fixed(scope, values)
    return source


def _with_listed(scope: Scope, given: Mapping[str, Input]) -> tuple[Scope, dict[str, Input]]:
    """The scope with the lists that are given for sequences, and the other values."""
    listed, rest = dict(scope.listed), {}
    for name, source in given.items():
        symbol = scope.symbol(name)
        value = reading.read_value(source, name, scope) if symbol in scope.sequences else None
        if value is None or not value.is_Matrix:
            rest[name] = source
        elif value.cols != 1 or value.free_symbols:
            raise DeclarationError(f"{name} takes a list of numbers, one for each observation.")
        else:
            listed[symbol.name] = value
    if scope.index is not None and listed:
        size = size_of(scope.index)
        size = size.xreplace({scope.symbol(n): scalar(scope, x, n) for n, x in rest.items()})
        lengths = {value.rows for value in listed.values()}
        if len(lengths | ({size} if size.is_number else set())) > 1:
            found = ", ".join(f"{name} has {value.rows}" for name, value in listed.items())
            raise DeclarationError(f"Each sequence needs {size} values, but {found}.")
    return replace(scope, listed=listed), rest


def _require_free_of_each_other(values: Mapping[sp.Basic, sp.Basic]) -> None:
    for symbol, value in values.items():
        if value.has(*values):
            raise DeclarationError(
                f"{symbol} cannot be fixed at {value}. "
                "Give it a number, or an expression in the symbols that remain."
            )
        if symbol.is_integer and value.is_integer is False:
            raise DeclarationError(f"{symbol} is an integer, so it cannot be {value}.")


def segment(
    source: Source, first: Input, base: Input, param: Input, given: Input, is_between: bool
) -> tuple[Source, list[tuple[sp.Basic, sp.Basic]]]:
    """The source along a line, and each parameter's direction and base.

    With `is_between`, the first argument is the point at 1, and no direction.
    """
    old = source.scope
    roles = ("end at 1", "end at 0") if is_between else ("direction", "base")
    scope = replace(old, domain=old.domain.without(old.params), params=()).with_given(given)
    if any(p.is_Matrix for p in old.params):
        line = []
        for p, ends in zip(old.params, _by_parameter(old.params, first, base), strict=True):
            suffix = f" for {p}" * bool(old.params[1:])
            parts = {role + suffix: end for role, end in zip(roles, ends, strict=True)}
            source, scope, (one, zero) = _read_like(source, scope, p.name, parts)
            line.append((one, zero))
    else:
        scope = scope.including(first, base)
        points = (
            _point(scope, *pair, old.params) for pair in ((first, roles[0]), (base, roles[1]))
        )
        line = list(zip(*points, strict=True))
    if used := [p for p in old.params if names.find(p.name, [s.name for s in scope.symbols])]:
        raise DeclarationError(
            f"{used[0]} is the parameter, so it cannot be in its segment. Choose another name."
        )
    line = [(_difference(one, zero) if is_between else one, zero) for one, zero in line]
    reading.require_moving([direction for direction, _ in line], scope)
    scope, theta = scope.introduce(param, "param")
    return source.along(replace(scope, params=(theta,)), line), line


def _by_parameter(params: Sequence[sp.Basic], *ends: Input) -> list[tuple[Input, ...]]:
    """With one matrix as the parameter, a long list holds its entries."""
    lists = [
        x if isinstance(x, list | tuple) and (params[1:] or _is_one_part(x)) else [x] for x in ends
    ]
    if any(len(parts) != len(params) for parts in lists):
        raise DeclarationError(
            "The direction and the base each need one part for each of "
            f"{', '.join(map(str, params))}."
        )
    return list(zip(*lists, strict=True))


def _is_one_part(parts: Sequence[Input]) -> bool:
    return len(parts) == 1 and not (isinstance(parts[0], list | tuple) and len(parts[0]) == 1)


def _point(scope: Scope, source: Input, what: str, params: Sequence[sp.Basic]) -> list[sp.Expr]:
    value = scope.read(source, what, observations=False)
    if not isinstance(value, sp.Expr):
        raise DeclarationError(f"The {what} takes numbers or known symbols, not a condition.")
    entries = as_matrix(value)
    if sorted(entries.shape) != [1, len(params)]:
        raise DeclarationError(
            f"The {what} needs one entry for each of {', '.join(map(str, params))}, "
            f"but has {len(entries)}."
        )
    return list(entries)


def _read_like(
    source: Source, scope: Scope | None, name: str, parts: Mapping[str, Input]
) -> tuple[Source, Scope, list[sp.Basic]]:
    """Values, by their roles, that are shaped like a symbol. Numbers settle a symbolic size."""
    (like,) = coordinates_of([source.scope.symbol(name)], source.scope.domain)
    wider = scope or source.scope
    for part in parts.values():
        wider = reading.declaring(wider, part, like.symbol, MatrixSet.narrowest(like.symmetric))
    values = {role: reading.read_value(part, role, wider) for role, part in parts.items()}
    if sizes := reading.settled_sizes(like.symbol, values.values()):
        smaller = scope and reading.with_values(scope, sizes)
        parts = replace_symbols(dict(parts), sizes)
        return _read_like(source.fixed(source.scope, sizes), smaller, name, parts)
    fitted = (reading.fitted(x, r, like.symbol, like.symmetric, wider) for r, x in values.items())
    return source, wider, list(fitted)


def _difference(one: sp.Basic, zero: sp.Basic) -> sp.Basic:
    if not any(isinstance(end, Data) for end in (one, zero)):
        return one - zero if not one.has(sp.MatrixSymbol) else difference(one, zero)
    if one.free_symbols or zero.free_symbols:
        raise DeclarationError("An array as one end needs numbers as the other. Or use segment().")
    arrays = [
        end.values if isinstance(end, Data) else evaluate.compile_result(Result(end, Domain()))()
        for end in (one, zero)
    ]
    return Data((arrays[0] - arrays[1].reshape(arrays[0].shape)).reshape(*map(int, one.shape)))
