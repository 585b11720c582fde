"""What an exported function takes and gives, and the portable source that computes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.matrix.nodes import Vec
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import TOLERANCE, Input, listed
from symfisher.evaluate.arguments import ASYMMETRY, is_array, result_shape, shape_of
from symfisher.evaluate.domain import testable_conditions
from symfisher.evaluate.matrices.evaluator import problem_of
from symfisher.evaluate.matrices.problem import Problem, last_resort, typical_sizes
from symfisher.evaluate.portable.lowering import code_of, validity_of
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.evaluate.portable.source import FLAG, REAL, Function, block, function_source
from symfisher.evaluate.standalone import LAST_TOLERANCE, Naming, Standalone, inputs_of
from symfisher.result import Result


@dataclass(frozen=True)
class Interface:
    """`source` defines the function `evaluate`, which takes `arguments`.

    It takes vectors of points and returns entries, of which cell j holds number columns[j]. If
    `columns` is None, it takes one point and returns the whole result, which has `rank` axes.
    """

    source: str
    arguments: list[Input]
    rank: int
    columns: list[int] | None = None
    shape: tuple[int, ...] = ()

    @property
    def scalars(self) -> list[Input]:
        return [x for x in self.arguments if not is_array(x.symbol)]


def _sized(result: Result, inputs: list[Input]) -> tuple[list[str], list[Input]]:
    """Gives lines that imply and check the sizes of arrays, and the inputs with those optional."""
    scalars = {x.symbol: x for x in inputs if not is_array(x.symbol)}
    implied: dict[sp.Basic, str] = {}
    checks = []
    for x in (x for x in inputs if x.is_needed and is_array(x.symbol)):
        counts = ["length({})"] if x.is_sequence else ["rows_of({})", "columns_of({})"]
        wanted = (
            "one entry for each observation"
            if x.is_sequence
            else "the size that the formula states"
        )
        for template, size in zip(counts, shape_of(x.symbol, result.index), strict=False):
            count, (offset, symbol) = template.format(x.name), size.as_coeff_Add()
            if symbol in scalars and symbol not in implied:
                name, value = scalars[symbol].name, f"{count} - {offset}" if offset else count
                implied[symbol] = f"{name} = where({name} == {name}, {name}, {value})"
            test = f"if some({count} != {code_of(size, list(scalars.values()))}):"
            checks += block(test, [f"refuse('{x.name} needs {wanted}')"])
    optional = [replace(x, is_needed=False) if x.symbol in implied else x for x in inputs]
    return [*implied.values(), *checks], optional


def of_scalars(result: Result, named: Naming, knows_lengths: bool) -> Interface:
    standalone = Standalone(result, named)
    cells, inputs = standalone.cells, standalone.inputs
    lines, inputs = _sized(result, inputs) if knows_lengths else ([], inputs)
    return Interface(standalone.source(lines), inputs, len(cells.shape), cells.columns, cells.shape)


def of_matrices(result: Result, named: Naming) -> Interface:
    """A tuple is returned as one vector."""
    if isinstance(result.expr, sp.Tuple):
        parts = (Vec(x) if x.is_Matrix else sp.ImmutableMatrix([x]) for x in result.expr)
        result = replace(result, expr=sp.BlockMatrix([[part] for part in parts]))
    expr, inputs = result.expr, inputs_of(result, named)
    scalars = [x for x in inputs if not x.symbol.is_Matrix]
    names = {x.symbol: x.name for x in inputs if x.is_needed}
    problem, _ = problem_of(result, list(names), typical_sizes(result.domain, result.written))
    steps, functions = _evaluation(problem, list(names.values()))
    tests = [f"is_valid({listed(scalars)})"]
    for matrix in (m for m in result.domain.matrices if m.symbol in names):
        x = names[matrix.symbol]
        tests.append(f"every(abs({x}) < inf)")
        if matrix.symmetric:
            gap = f"transposed({x}) - {x}"
            tests.append(f"(largest(abs({gap})) <= {ASYMMETRY} * largest(abs({x})))")
            steps.insert(0, f"{x} = {x} + ({gap}) / 2")
    shape = [code_of(sp.S(size), scalars) for size in expr.shape] if expr.is_Matrix else []
    failure = "filled(nan, {}, {})".format(*shape) if shape else "nan"
    lines, arguments = _sized(result, inputs)
    lines += [*block(f"if every(negated({' & '.join(tests)})):", [f"return {failure}"]), *steps]
    note = "The formula at one point."
    main = function_source("evaluate", [x.name for x in inputs], note, lines, {"v1": REAL})
    conditions = testable_conditions(result, [x.symbol for x in scalars])[1]
    source = main + validity_of(conditions, scalars, result.where) + functions
    return Interface(source, arguments, len(result_shape(expr, shape)))


def _evaluation(problem: Problem, names: Sequence[str]) -> tuple[list[str], str]:
    """Gives the lines that assign v1, and the functions that they call."""
    if "interior" in problem.portable.operations:
        raise NotPortableError("there is no routine that finds a point of the segment")
    results, arguments = {"v1": REAL, "v1_error": REAL, "good": FLAG}, ", ".join(names)
    note = "On double-doubles: the value, its error, and whether the conditions hold."
    source = last_resort(names, [s.is_Matrix for s in problem.inputs], LAST_TOLERANCE)
    source += Function("precisely", problem.in_double_doubles(), names, results, note, True).source
    lines = [f"v1, valid = last_resort({arguments})", "v1 = v1 + where(valid, 0, nan)"]
    if not runs_everywhere(problem.portable):
        return lines, source
    note = "In doubles: the value, its error, and whether the conditions surely hold or fail."
    program = problem.in_doubles(problem.portable)
    direct = Function("direct", program, names, results | {"used": FLAG}, note, True).source
    first = [f"v1, e1, good, used = direct({arguments})"]
    first.append(f"v1 = accurate(v1, e1, {TOLERANCE}) + where(good, 0, nan)")
    return [
        *first,
        *block("if every(is_known(v1) | used):", ["return v1"]),
        *lines,
    ], direct + source
