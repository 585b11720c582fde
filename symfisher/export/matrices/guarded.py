"""A formula in matrices, with a bound on its error and a second try in double-doubles."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import TOLERANCE, listed
from symfisher.evaluate.arguments import ASYMMETRY, result_shape
from symfisher.evaluate.domain import testable_conditions
from symfisher.evaluate.matrices.evaluator import problem_of
from symfisher.evaluate.matrices.problem import Problem, last_resort, typical_sizes
from symfisher.evaluate.portable.lowering import code_of, validity_of
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.evaluate.portable.source import FLAG, REAL, Function, block, function_source
from symfisher.evaluate.standalone import LAST_TOLERANCE, Naming, inputs_of
from symfisher.export.interface import Interface, sized
from symfisher.result import Result


def of_matrices(result: Result, named: Naming) -> Interface:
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
    lines, arguments = sized(result, inputs)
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
