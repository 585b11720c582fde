"""A formula in sums, sequences or matrices, at one value of each array."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from symfisher.evaluate.accuracy.variants import Input, listed
from symfisher.evaluate.arguments import is_array, result_shape
from symfisher.evaluate.autodiff.branches import differentiable
from symfisher.evaluate.domain import is_whole
from symfisher.evaluate.matrices.evaluator import problem_of
from symfisher.evaluate.matrices.problem import Problem, typical_sizes
from symfisher.evaluate.portable.lowering import code_of, without_aliases
from symfisher.evaluate.portable.source import block
from symfisher.export.autodiff.centring import centred
from symfisher.export.autodiff.lines import TensorLowering, as_arrays, computed, validity
from symfisher.export.autodiff.numbers import SIZE
from symfisher.export.autodiff.terms import with_short_terms
from symfisher.export.autodiff.vectors import OnVectors
from symfisher.export.interface import Interface, sides_of
from symfisher.export.matrices.readable import as_one_array
from symfisher.result import Alias, Result

_SHAPED = {"matrix": "one_matrix"}


def in_arrays(
    result: Result, inputs: list[Input], reserved: Collection[str], plain: bool
) -> Interface:
    result = as_one_array(result)
    result = result if plain else centred(with_short_terms(result))
    used = [x for x in inputs if x.is_needed or x.kind == "scalar"]
    typical = typical_sizes(result.domain, result.written)
    problem, conditions = problem_of(result, [x.symbol for x in used], typical)
    reserved = {*reserved, *(x.name for x in inputs)}
    formula = _Lines(problem, result, used, reserved, may_check=not plain)
    on_arrays = _Lines(replace(problem, exprs=problem.conditions), result, used, reserved)

    arrays = [x for x in used if x.kind != "scalar"]
    implied = _implied_sizes(result, arrays, used)
    fixed = {*implied, *formula.sizes, *on_arrays.sizes}
    sizes = [x for x in used if x.name in fixed]
    scalars = [x for x in used if x.kind == "scalar" and x not in sizes]
    moving = [x for x in (*scalars, *arrays) if x.is_needed]
    stand_in = [] if moving else scalars[:1] or [replace(used[0], name="one")]  # for the type

    whole = [is_whole(x.symbol) for x in sizes]
    conditions = [c for c in without_aliases(conditions, result.where) if c not in whole]
    *lines, test = validity([*scalars, *sizes], conditions, reserved, sizes)
    symmetric = result.domain.symmetric
    tests = [f"all_finite({x.name})" for x in arrays]
    tests += [f"symmetric({x.name})" for x in arrays if x.symbol in symmetric]
    tests = [test.removeprefix("valid = "), *tests, *on_arrays.codes]
    lines += [
        *on_arrays.lines,
        f"valid = {' & '.join(f'({x})' for x in tests if x != 'True') or True}",
    ]
    lines += [f"{x.name} = only(valid, {x.name})" for x in moving]

    own = [
        f"{x.name} = ({x.name} + transposed({x.name})) / 2" for x in arrays if x.symbol in symmetric
    ]
    own, (code,), functions = own + formula.lines, formula.codes, []
    if own and own[-1].startswith(f"{code} = "):
        code = own.pop().removeprefix(f"{code} = ")
    if formula.is_rough:
        counts = [x for x in moving if x.kind == "scalar" and x.symbol.is_integer]
        real = [x for x in moving if x not in counts] or stand_in
        functions += _function("formula", real + counts, sizes, [*own, f"return {code}"], "rough")
        own, code = [], f"checked(function(formula), {_tuple(real)}, {_tuple(counts + sizes)})"
    elif not plain:
        code = f"finite({code})"
    rank = len(result_shape(result.expr))
    code = f"flattened({code})" if rank == 1 else code
    lines += [*own, f"result = {code}", "return where(valid, result, nan)"]
    if scalars:
        functions += _function("at_point", [*scalars, *arrays], sizes, lines)
        passed = f"{_tuple(scalars)}, {_tuple([*arrays, *sizes])}"
        lines = [f"return at_each_point(function(at_point), {passed})"]

    first = [as_arrays([*scalars, *arrays])]
    first += [f"{x.name} = {_SHAPED.get(x.kind, 'column')}({x.name})" for x in arrays]
    first += [f"{x.name} = size({', '.join([x.name, *implied.get(x.name, ())])})" for x in sizes]
    first += implied.get("", [])
    source = "\n".join([*block(f"def evaluate({listed(inputs)}):", first + lines), *functions])
    optional = [replace(x, is_needed=False) if x.name in implied else x for x in inputs]
    notes = [f"The size {x.name} takes one plain number." for x in sizes if x.name not in implied]
    return Interface(source, optional, rank, is_short=True, notes=notes)


def _tuple(inputs: Sequence[Input]) -> str:
    return f"({''.join(f'{x.name}, ' for x in inputs)})"


def _function(
    name: str, arrays: Sequence[Input], sizes: Sequence[Input], lines: list[str], *first: str
) -> list[str]:
    numbers = [f"{x}: {SIZE}" for x in (*first, *(x.name for x in sizes))]
    names = [*numbers[: len(first)], *(x.name for x in arrays), *numbers[len(first) :]]
    return block(f"def {name}({', '.join(names)}):", lines)


def _implied_sizes(
    result: Result, arrays: Sequence[Input], inputs: Sequence[Input]
) -> dict[str, list[str]]:
    """The code that gives each size from the arrays; and under "", lines that check the others."""
    names, found = {x.symbol: x.name for x in inputs}, dict[str, list[str]]()
    for x in arrays:
        measures = ["rows_of", "columns_of"][: 1 + (x.kind == "matrix")]
        for count, size, symbol, value in sides_of(x, result, measures):
            if symbol in names:
                found.setdefault(names[symbol], []).append(value)
            else:
                found.setdefault("", []).append(f"size({code_of(size, inputs)}, {count})")
    return found


class _Lines:
    """The `lines` and the `codes` of a problem's expressions, and the names of its `sizes`."""

    def __init__(
        self,
        problem: Problem,
        result: Result,
        inputs: Sequence[Input],
        reserved: Collection[str],
        may_check: bool = False,
    ) -> None:
        is_formula = problem.exprs is not problem.conditions
        lowering = problem.lowering(TensorLowering)
        program = lowering.program().only(range(len(problem.exprs)))
        real = [k for k, x in enumerate(inputs) if is_array(x.symbol) or not x.symbol.is_integer]
        program, places = differentiable(program, real if is_formula else ())
        vectors = OnVectors(program, inputs, result.index, may_check)
        aliases: dict[Any, str] = {
            vectors.places.get(places.get(lowering.places.get(d.symbol, -1), -1)): d.symbol.name
            for d in reversed(problem.where)
            if isinstance(d, Alias)
        }
        names = ["value" if is_formula else "holds"] * len(problem.exprs)
        self.lines, self.codes = computed(vectors.program, inputs, reserved, aliases, names)
        self.sizes, self.is_rough = [inputs[k].name for k in vectors.sizes], vectors.is_rough
