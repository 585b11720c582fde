"""A formula in matrices as portable source for one point."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.matrix.nodes import Vec
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import TOLERANCE, Input, condition_code, validity
from symfisher.evaluate.arguments import ASYMMETRY
from symfisher.evaluate.domain import is_whole, plain_symbols, testable_conditions
from symfisher.evaluate.matrices.evaluator import problem_of
from symfisher.evaluate.matrices.problem import Problem, last_resort, typical_sizes
from symfisher.evaluate.portable.lowering import lower_portably, without_aliases
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.evaluate.portable.source import FLAG, REAL, Function, function_source
from symfisher.evaluate.standalone import LAST_TOLERANCE, in_declared_order
from symfisher.export.interface import Argument, Interface, Kind
from symfisher.export.names import identifiers
from symfisher.result import Result


def of_matrices(result: Result, reserved: Collection[str]) -> Interface:
    """A tuple is returned as one vector."""
    if isinstance(result.expr, sp.Tuple):
        parts = (Vec(x) if x.is_Matrix else sp.ImmutableMatrix([x]) for x in result.expr)
        result = replace(result, expr=sp.BlockMatrix([[part] for part in parts]))
    expr, domain = result.expr, result.domain
    needed = plain_symbols(expr, result.where)
    matrices = [m for m in domain.matrices if m.symbol in needed]
    implied = {size for m in matrices for size in m.symbol.shape if size.is_Symbol}
    symbols = sorted(in_declared_order(result, domain.symbols), key=lambda s: s in implied)
    names = dict(zip(symbols, identifiers([s.name for s in symbols], reserved), strict=True))
    scalars = {s: Input(name) for s, name in names.items() if not s.is_Matrix}

    def code(size: sp.Expr) -> str:
        return condition_code(lower_portably([sp.S(size)], list(scalars)), list(scalars.values()))[
            0
        ]

    inputs = [s for s in symbols if s in needed]
    problem, _ = problem_of(result, inputs, typical_sizes(domain, result.written))
    steps, functions = _evaluation(problem, [names[s] for s in inputs])
    failure = "filled(nan, {}, {})".format(*map(code, expr.shape)) if expr.is_Matrix else "nan"
    tests = [f"is_valid({', '.join(x.name for x in scalars.values())})"]
    lines = list(
        _size_checks(matrices, names, {n: code(n) for m in matrices for n in m.symbol.shape})
    )
    for matrix, x in ((m, names[m.symbol]) for m in matrices):
        tests.append(f"every(abs({x}) < inf)")
        if matrix.symmetric:
            tests.append(
                f"(largest(abs({x} - transposed({x}))) <= {ASYMMETRY} * largest(abs({x})))"
            )
            steps.insert(0, f"{x} = {x} + (transposed({x}) - {x}) / 2")
    lines += [f"if every(negated({' & '.join(tests)})):", f"    return {failure}", *steps]
    main = function_source(
        "evaluate", list(names.values()), "The formula at one point.", lines, {"v1": REAL}
    )
    source = main + _validity(result, scalars, needed) + functions
    arguments = [Argument(s.name, names[s], _kind(s), s in needed - implied) for s in symbols]
    return Interface(
        source, "evaluate", arguments, None, rank=("scalar", "vector", "matrix").index(_kind(expr))
    )


def _kind(node: sp.Basic) -> Kind:
    return "scalar" if not node.is_Matrix else "vector" if node.cols == 1 != node.rows else "matrix"


def _size_checks(
    matrices: Sequence[MatrixVariable], names: Mapping[sp.Basic, str], codes: Mapping[sp.Expr, str]
) -> Iterator[str]:
    sides = [
        (f"{side}_of({names[m.symbol]})", size, names[m.symbol])
        for m in matrices
        for side, size in zip(("rows", "columns"), m.symbol.shape, strict=True)
    ]
    for name, count in {
        names[size]: count for count, size, _ in sides[::-1] if size.is_Symbol
    }.items():
        yield f"{name} = where({name} == {name}, {name}, {count})"
    for count, size, name in sides:
        yield f"if some({count} != {codes[size]}):"
        yield f"    refuse('{name} does not have the size that the formula needs')"


def _validity(
    result: Result, scalars: Mapping[sp.Basic, Input], needed: Collection[sp.Basic]
) -> str:
    conditions = without_aliases(testable_conditions(result, list(scalars))[1], result.where)
    conditions += [is_whole(v.symbol) for v in result.domain.variables if v.integer]
    program = lower_portably(conditions, list(scalars))
    if not runs_everywhere(program):
        raise NotPortableError("one of its conditions cannot be tested")
    return validity(program, list(scalars.values()), [s not in needed for s in scalars])


def _evaluation(problem: Problem, names: Sequence[str]) -> tuple[list[str], str]:
    """Gives the lines that assign v1, and the functions that they call."""
    if "interior" in problem.portable.operations:
        raise NotPortableError("there is no routine that finds a point of the segment")
    results, listed = {"v1": REAL, "v1_error": REAL, "good": FLAG}, ", ".join(names)
    note = "On double-doubles: the value, its error, and whether the conditions hold."
    source = last_resort(names, [s.is_Matrix for s in problem.inputs], LAST_TOLERANCE)
    source += Function("precisely", problem.in_double_doubles(), names, results, note, True).source
    lines = [f"v1, valid = last_resort({listed})", "v1 = v1 + where(valid, 0, nan)"]
    if not runs_everywhere(problem.portable):
        return lines, source
    note = (
        "In doubles: the value, its error, and whether the conditions surely hold or surely fail."
    )
    program = problem.in_doubles(problem.portable)
    direct = Function("direct", program, names, results | {"used": FLAG}, note, True).source
    first = [f"v1, e1, good, used = direct({listed})"]
    first.append(f"v1 = accurate(v1, e1, {TOLERANCE}) + where(good, 0, nan)")
    return [*first, "if every(is_known(v1) | used):", "    return v1", *lines], direct + source
