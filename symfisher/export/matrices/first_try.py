"""The first try of `compile()`, in front of guarded code. It needs the exceptions of NumPy."""

from __future__ import annotations

import ast
import inspect
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from symfisher.errors import SymfisherError
from symfisher.evaluate.arguments import is_array, result_shape
from symfisher.evaluate.domain import testable_conditions
from symfisher.evaluate.matrices.problem import typical_sizes
from symfisher.evaluate.matrices.quick import MOST_ROWS, Quick, routines
from symfisher.evaluate.portable.lowering import validity_of
from symfisher.evaluate.portable.python import bare, runs_everywhere
from symfisher.evaluate.portable.source import FLAG, REAL, Function, function_source
from symfisher.export.interface import Interface
from symfisher.export.matrices.readable import size_lines
from symfisher.program.instructions import Program
from symfisher.program.terms import Term, Writer
from symfisher.result import Result

_TRIED = '''def tried(function, batch, *arguments):
    """The values of the first try, or None if it is unsure at some point."""
    found = []
    try:
        with np.errstate(all="raise", under="ignore"):
            for k in range(np.prod(batch, dtype=int) if batch else 1):
                value, is_sure = function(*(x[k] if x.ndim == 1 else x for x in arguments))
                if not is_sure or (k and max(x.size for x in arguments if x.ndim > 1) < 200):
                    return None
                found.append(value)
    except (ArithmeticError, IndexError, ValueError):
        return None
    return np.reshape(found, batch + np.shape(found[0]))[()] if found else None'''


class _Renamed(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, ast.expr]) -> None:
        self._names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._names.get(node.id, node)


def _own_name(name: str) -> str:
    return f"quick_{name.lstrip('_')}"


@cache
def routines_in_python() -> tuple[dict[str, str], dict[str, str]]:
    """Gives the calls and the helpers of a printer, under names that differ from all others."""
    body = ast.parse(inspect.getsource(routines)).body
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    names: dict[str, ast.expr] = {f.name: ast.Name(_own_name(f.name)) for f in functions}
    for node in (node for node in body if isinstance(node, ast.Assign)):
        (target,), value = node.targets, _Renamed(names).visit(node.value)
        pairs = zip(getattr(target, "elts", [target]), getattr(value, "elts", [value]), strict=True)
        names |= {ast.unparse(name): meaning for name, meaning in pairs}
    helpers = {"tried": _TRIED}
    for function in functions:
        function.name = _own_name(function.name)
        helpers[function.name] = bare(function, lambda: _Renamed(names))
    calls = {_own_name(name): ast.unparse(x) for name, x in names.items() if name.islower()}
    return {name: x for name, x in calls.items() if name != x}, helpers


def with_first_try(interface: Interface, result: Result) -> Interface:
    """Adds the function `first_try`, if the formula has one. It takes what `evaluate` does."""
    sizes = typical_sizes(result.domain, result.written)
    arrays = [x for x in interface.arguments if x.is_needed and is_array(x.symbol)]
    lines, implied = size_lines(result, interface.arguments, arrays, "quick_size_of")
    inputs = [x for x in interface.arguments if x.is_needed or x.symbol in implied]
    is_dense = any(x.is_Matrix and x.is_square for x in (result.expr, *(x.symbol for x in arrays)))
    try:
        most_rows = math.inf if is_dense else MOST_ROWS
        quick = Quick(result, [x.symbol for x in inputs], sizes, most_rows=most_rows)
        program = _portable(quick.bounded(is_fine=True))
        scalars = [replace(x, is_needed=x in inputs) for x in interface.scalars]
        conditions = testable_conditions(result, [x.symbol for x in scalars])[1]
        validity = validity_of(conditions, scalars, result.where)
    except SymfisherError:
        return interface
    shape = result_shape(result.expr)
    is_plain = all(
        x.symbol.is_Symbol or x.kind != "matrix" or 1 not in x.symbol.shape for x in inputs
    )
    if not (is_plain and runs_everywhere(program)) or quick.rank != len(shape):
        return interface
    names, results = [x.name for x in inputs], {"v1": REAL, "good": FLAG}
    note = "On whole arrays, with a few numbers as the bound on the error of each."
    source = Function("on_arrays", program, names, results, note).source
    lines += [f"{x.name} = quick_vec({x.name})" for x in arrays if x.kind != "matrix"]
    lines.append(f"v1, good = on_arrays({', '.join(names)})")
    symmetric = result.domain.symmetric
    tests = [
        f"every({x.name} == quick_transposed({x.name}))" for x in arrays if x.symbol in symmetric
    ]
    if any(x not in inputs for x in interface.scalars):
        source += validity.replace("is_valid", "has_valid_scalars")
        tests.append(f"has_valid_scalars({', '.join(x.name for x in interface.scalars)})")
    lines += [f"good = good & {test}" for test in tests]
    source += function_source(
        "first_try", [x.name for x in interface.arguments], "", lines, results
    )
    return replace(interface, source=source + interface.source, has_first_try=True)


def _portable(program: Program) -> Program:
    """Gives the value and one test, by the routines' names in the exported file."""
    write, terms = Writer(), dict[int, Term]()
    inputs = [write.input(REAL) for _ in program.inputs]
    for place, (op, places, detail) in program.floating:
        args = [terms[x] for x in places]
        op = _own_name(op) if hasattr(routines, op) else op
        terms[place] = inputs[detail] if op == "input" else write(op, *args, detail=detail)
    value, *tests = (terms[place] for place in program.outputs)
    return write.program([value, write.all_of(tests)])
