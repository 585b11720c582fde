"""A formula in matrices or sequences as short code on whole arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher.algebra.matrix.nodes import Vec
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.arguments import is_array, result_shape, shape_of
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import from_zero, valid_conditions
from symfisher.evaluate.matrices.arrays import nodes
from symfisher.evaluate.matrices.arrays.nodes import Operation, rank_of
from symfisher.evaluate.matrices.arrays.vectorising import as_symbol, vectorised
from symfisher.evaluate.matrices.problem import typical_sizes
from symfisher.evaluate.portable.lowering import code_of
from symfisher.evaluate.portable.source import block
from symfisher.export.interface import Interface, sides_of
from symfisher.export.matrices.arranging import ArrayForm, arranged
from symfisher.export.readable.naming import entry_names
from symfisher.export.readable.source import portable_source
from symfisher.export.short.form import ShortForm
from symfisher.result import Result

_PLAIN_NOTE = (
    "This is the formula as it is written. It loses digits where its terms cancel, and where a "
    "matrix that it inverts is nearly singular."
)
_BROADCASTING = (nodes.total, nodes.at_all_rows, nodes.vector, nodes.rows, nodes.row)


def as_one_array(result: Result) -> Result:
    """A tuple is returned as one vector."""
    if not isinstance(result.expr, sp.Tuple):
        return result
    parts = (Vec(x) if x.is_Matrix else sp.ImmutableMatrix([x]) for x in result.expr)
    return replace(result, expr=sp.BlockMatrix([[part] for part in parts]))


def on_whole_arrays(
    result: Result,
    inputs: list[Input],
    plain: bool,
    reserved: Collection[str],
    constants: Collection[str],
) -> Interface | None:
    """None if the formula has no such form, or none that is accurate unless it is `plain`."""
    arrays = [x for x in inputs if x.is_needed and is_array(x.symbol)]
    if (result.index and not arrays) or any(
        x.symbol.is_Matrix and x.symbol.rows == 1 for x in arrays
    ):
        return None
    sizes, implied = size_lines(result, inputs, arrays)
    # An array that is not needed is not read, and a size is whole if an array gives it.
    known = [x for x in inputs if x in arrays or not is_array(x.symbol)]
    try:
        form = _as_written(result, known, implied)
        form = form if plain else arranged(form, result, known)
    except NotPortableError:
        return None
    arguments = [replace(x, is_needed=False) if x.symbol in implied else x for x in inputs]
    given = [x.name for x in known if x.symbol in implied]
    known = [replace(x, symbol=as_symbol(x.symbol)) for x in known]
    interface = Interface("", arguments, 0, is_short=True, has_poles=form.has_poles, on_arrays=True)
    interface = replace(interface, notes=form.notes, sizes=given)
    printed = partial(portable_source, reserved=reserved, constants=constants, sizes=given)
    if result.index and all(isinstance(x, _BROADCASTING) for x in form.atoms(Operation)):
        return _over_points(interface, result, form, known, sizes, printed)
    return _at_one_point(interface, result, form, known, sizes, printed)


def _as_written(
    result: Result, inputs: Sequence[Input], implied: Collection[sp.Basic]
) -> ArrayForm:
    symbols, floor = [x.symbol for x in inputs], sp.Function("floor")
    on_arrays, on_scalars = valid_conditions(result, symbols)
    conditions = [c for c in (*on_scalars, *on_arrays) if not any(c.has(floor(n)) for n in implied)]
    sizes = typical_sizes(result.domain, result.written)
    (value, *tests), where = vectorised(
        result, [*from_zero([result.expr], result), *conditions], sizes
    )
    symmetric = (x for x in result.domain.symmetric if x in symbols)
    tests[:0] = (sp.Gt(nodes.is_symmetric(as_symbol(x)), 0, evaluate=False) for x in symmetric)
    return ArrayForm(value, tuple(map(_at_every_row, tests)), tuple(where), notes=[_PLAIN_NOTE])


def _at_every_row(test: sp.Basic) -> sp.Basic:
    """Restores a condition on the data alone that was written as one on its failures."""
    if isinstance(test, sp.Eq) and test.rhs == 0 and isinstance(test.lhs, nodes.total):
        (failures,) = test.lhs.args
        if isinstance(failures, sp.Piecewise) and all(map(rank_of, failures.free_symbols)):
            return sp.Gt(nodes.at_all_rows(failures.args[0].cond), 0, evaluate=False)
    return test


def size_lines(
    result: Result, inputs: Sequence[Input], arrays: Sequence[Input], test: str = "size_of"
) -> tuple[list[str], set[sp.Basic]]:
    """Gives lines that imply and check the sizes of arrays, and the symbols that they imply."""
    scalars = {x.symbol: x for x in inputs if not is_array(x.symbol)}
    counts: dict[sp.Expr, list[str]] = defaultdict(list)
    for x in arrays:
        measures = ["rows_of", "columns_of"] if x.kind == "matrix" else ["length"]
        for count, size, symbol, value in sides_of(x, result, measures):
            counts[symbol if symbol in scalars else size].append(
                value if symbol in scalars else count
            )
    implied = [size for size in counts if size in scalars]
    lines = []
    for size in implied:
        name = scalars[size].name
        need = "one entry for each observation" if result.index else f"the same size {name}"
        lines.append(f"{name} = {test}('{need}', {name}, {', '.join(counts[size])})")
    for size in (size for size in counts if size not in implied):
        stated = code_of(size, list(scalars.values()))
        differs = " | ".join(f"({count} != {stated})" for count in counts[size])
        lines += block(
            f"if some({differs}):", ["refuse('an array needs the size that the formula states')"]
        )
    return lines, set(implied)


def _over_points(
    interface: Interface,
    result: Result,
    form: ArrayForm,
    inputs: list[Input],
    first: list[str],
    printed: Callable[..., str],
) -> Interface:
    """Sums over sequences broadcast against the scalars, as a formula in scalars does."""
    meanings = {d.symbol: d.expr for d in form.where}
    inside = {s for x in form.atoms(nodes.total) for s in _symbols_in(x, meanings)}
    scalars = [
        x
        for x in inputs
        if x.symbol in inside and not (rank_of(x.symbol) or x.name in interface.sizes)
    ]
    sequences = [x for x in inputs if rank_of(x.symbol)]
    if scalars:
        names = ", ".join(x.name for x in scalars)
        first = [*first, *(f"{x.name} = along({x.name}, {names})" for x in sequences)]
        count = shape_of(sp.IndexedBase("x"), result.index)[0]
        form = form.changed(
            lambda x: x.replace(nodes.total, lambda t: nodes.summed_along(t, count))
        )
    matrix = form.value
    if isinstance(matrix, nodes.rows | nodes.vector):
        matrix = sp.ImmutableMatrix(
            [x.args if isinstance(x, nodes.row) else [x] for x in matrix.args]
        )
    elif result.expr.is_Matrix:
        matrix = sp.ImmutableMatrix([matrix])
    cells = Cells.of(matrix)
    source = printed(
        ShortForm(cells.entries, form.where),
        inputs,
        form.conditions,
        entries=entry_names(result.about, cells),
        columns=cells.columns,
        first=first,
    )
    return replace(
        interface, source=source, rank=len(cells.shape), columns=cells.columns, shape=cells.shape
    )


def _symbols_in(expr: sp.Basic, meanings: dict[sp.Basic, sp.Basic]) -> Iterator[sp.Basic]:
    for symbol in expr.free_symbols:
        yield from _symbols_in(meanings[symbol], meanings) if symbol in meanings else [symbol]


def _at_one_point(
    interface: Interface,
    result: Result,
    form: ArrayForm,
    inputs: list[Input],
    first: list[str],
    printed: Callable[..., str],
) -> Interface:
    """The function returns as soon as it finds that a condition fails."""
    shape = result_shape(result.expr)
    value = form.value
    if rank_of(value) < len(shape):  # a matrix with one row
        value = nodes.as_row(value) if rank_of(value) else nodes.rows(nodes.row(value))
    source = printed(
        ShortForm([value], form.where), inputs, form.conditions, entries=["result"], first=first
    )
    scalars = [x for x in inputs if not rank_of(x.symbol)]
    sizes = ", ".join(code_of(sp.S(size), scalars) for size in shape)
    failure = ("nan", f"repeated(nan, {sizes})", f"filled(nan, {sizes})")[len(shape)]
    lines = source.splitlines()
    after = 1 + next(k for k, line in enumerate(lines) if line.startswith("    valid = "))
    lines[after:after] = [f"    if is_false(valid): return {failure}"]
    name, _, last = lines[-2].strip().partition(" = ")
    if lines[-1].strip() == f"return (valid, {name})":
        lines[-2:] = [f"    return (valid, {last})"]
    return replace(interface, source="\n".join(lines), rank=len(shape))
