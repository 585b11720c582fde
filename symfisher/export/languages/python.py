"""A module that needs NumPy, and SciPy for the gamma and error functions."""

from __future__ import annotations

import ast
import inspect
import keyword
from collections.abc import Sequence

from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.arguments import keywords_for
from symfisher.evaluate.portable.library import parsed
from symfisher.evaluate.portable.python import NUMPY_NAMES, SPECIAL, bare
from symfisher.export.names import escaped
from symfisher.export.printer import Printer
from symfisher.program.routines import primitives, stacks

_BUILTINS = ("float", "int", "map", "range")
_SHARED = ("where", "trips", "item", "binade", "power_of_two", "polynomial")
_HELPERS = {
    "Parts": inspect.getsource(primitives.Parts).replace(": Real", ": float").rstrip(),
    "redone": '''def redone(test, function, results, *arguments):
    """The results, computed again by `function` at the points that pass the test."""
    if test.any():
        found = function(*(x[test] if x.ndim == 1 else x for x in arguments))
        for result, values in zip(results, found):
            result[test] = values
    return results''',
    "reals": """def reals(values, most_axes=None):
    if np.iscomplexobj(values):
        raise ValueError("every argument must be real")
    if most_axes and np.ndim(values) > most_axes:
        raise ValueError("a matrix or a vector takes one value in each call")
    return np.asarray(values, float)""",
    "as_column": """def as_column(values):
    return reals(np.squeeze(values), 1).reshape(-1, 1)""",
    "as_matrix": "def as_matrix(values):\n    return np.atleast_2d(reals(values, 2))",
    "points": '''def points(*values):
    """The shape that the values broadcast to, and each as a vector over the points."""
    arrays = np.broadcast_arrays(*(reals(x) for x in (0, *values)))
    return [arrays[0].shape, *(x.ravel() for x in arrays[1:])]''',
    "assembled": """def assembled(cells, batch, shape):
    table = np.empty((np.prod(batch, dtype=int), len(cells)))
    for j, cell in enumerate(cells):
        table[:, j] = cell
    return table.reshape(batch + shape)[()]""",
    "refuse": "def refuse(message):\n    raise ValueError(message)",
}
_CALLS = {
    "abs": "abs",
    "negated": "np.logical_not",
    "some": "np.any",
    "every": "np.all",
    "length": "len",
}


class Python(Printer):
    title = "Python"
    keywords = frozenset({*keyword.kwlist, "np", "special", "Any", "NamedTuple", *_BUILTINS})
    calls = (
        _CALLS
        | {name: f"np.{theirs}" for name, theirs in NUMPY_NAMES.items()}
        | {name: f"special.{theirs}" for name, theirs in SPECIAL.items()}
    )
    helpers = _HELPERS | {
        function.name: bare(function)
        for module in (primitives, stacks)
        for function in parsed(inspect.getsource(module))
        if module is stacks or function.name in _SHARED
    }
    spellings = {"nan": "np.nan", "inf": "np.inf", "tuple": "[{}]"}  # noqa: RUF012
    indent, continuation, block_end, has_integers = "    ", " \\", "", True

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        names = ", ".join(argument.arg for argument in function.args.args)
        notes = self.comment([note], self.indent) if note else []
        return [f"def {self.function_name(function.name)}({names}):", *notes]

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        return [f"return {self.listed(values)}"]

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        return [f"{', '.join(names)} = {self.expression(call)}"]

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        results, function = ", ".join(names), self.function_name(ast.unparse(call.func))
        again = f"{self.expression(test)}, {function}, ({results}), {self.listed(call.args)}"
        return [f"{self.helper('redone')}({again})"]

    def loop(self, variable: str, count: str) -> str:
        # Unlike Python's own numbers, NumPy's give inf or nan and raise nothing.
        return f"for {variable} in map(np.float64, range(int({count}))):"

    def branch(self, test: str) -> str:
        return f"if {test}:"

    def module(self, header: Sequence[str]) -> str:
        body = [*self._public(), *self.definitions()]
        body += [self.helpers[name] for name in self.used_helpers]
        text = "\n\n\n".join(body)
        imports = ["from typing import NamedTuple", ""] * ("Parts" in self.used_helpers)
        imports += ["import numpy as np", *["from scipy import special"] * ("special." in text)]
        shape = "(..., " + ", ".join(map(str, self.interface.shape)) + ")"
        usage = "Scalar arguments broadcast as in NumPy."
        usage += f" The result has the shape {shape}." * bool(self.interface.shape)
        head = self.comment([*header, "", usage, *self.usage(self._keywords())])
        return "\n".join([*head, "", *imports, "", "", text, ""])

    def _keywords(self) -> list[str]:
        own = keywords_for([x.symbol.name for x in self.interface.arguments])
        pairs = zip(own, self.interface.arguments, strict=True)
        return [name if name.isidentifier() else x.name for name, x in pairs]

    def _public(self) -> list[str]:
        """The keywords may hide any name, so the function that takes them only passes them on."""
        interface, wanted = self.interface, self._keywords()
        own = (x.name for x in interface.arguments)
        keywords = [name if name.isascii() else x for name, x in zip(wanted, own, strict=True)]
        pairs = zip(keywords, interface.arguments, strict=True)
        signature = ", ".join(name + ("" if x.is_needed else "=None") for name, x in pairs)
        names = ", ".join(x.name for x in interface.arguments)
        inner = f"_{self.name}"
        first = [
            f"def {self.name}({'*, ' * bool(keywords)}{signature}):",
            f"    return {inner}({', '.join(keywords)})",
        ]
        if keywords != wanted:
            first += ["", "", *self._renaming(keywords, wanted)]
        scalars = [x.name for x in interface.scalars]
        lines = [self._converted(x) for x in interface.arguments if x.kind != "scalar"]
        targets = ", ".join(["_batch", *scalars]) if scalars else "(_batch,)"
        lines.append(f"{targets} = {self.helper('points')}({', '.join(scalars)})")
        lines += self._on_points() if interface.columns is None else self._at_once(names)
        second = ['@np.errstate(all="ignore")', f"def {inner}({names}):"]
        return [self.joined(first), self.joined([*second, *(self.indent + x for x in lines)])]

    def _renaming(self, written: Sequence[str], wanted: Sequence[str]) -> list[str]:
        """Python has escapes in strings but not in names, and the source is to be ASCII."""
        changes = (f"{a} as {escaped(b)}" for a, b in zip(written, wanted, strict=True) if a != b)
        pairs = zip(wanted, self.interface.arguments, strict=True)
        defaults = {name: None for name, x in pairs if not x.is_needed}
        code = f"{self.name}.__code__"
        return [
            *self.comment(
                [f"The keywords are the model's own letters: pass {', '.join(changes)}."]
            ),
            f"{code} = {code}.replace(co_varnames={tuple(wanted)!a})",
            *[f"{self.name}.__kwdefaults__ = {defaults!a}"] * bool(defaults),
        ]

    def _at_once(self, names: str) -> list[str]:
        columns = self.interface.columns or []
        results = ", ".join(f"v{i + 1}" for i in range(max(columns) + 1))
        cells = ", ".join(f"v{i + 1}" for i in columns)
        return [
            f"{results} = {self.main}({names})",
            f"return {self.helper('assembled')}([{cells}], _batch, {self.interface.shape})",
        ]

    def _on_points(self) -> list[str]:
        interface = self.interface
        names = ", ".join(x.name + "[_i]" * (x.kind == "scalar") for x in interface.arguments)
        call = f"{self.main}({names})"
        call = ("np.reshape({}, ())", "{}[:, 0]", "{}")[interface.rank].format(call)
        return [
            f"_found = np.array([{call} for _i in range(np.prod(_batch, dtype=int))], float)",
            "return _found.reshape(_batch + _found.shape[1:])[()]",
        ]

    def _converted(self, argument: Input) -> str:
        helper = self.helper("as_matrix" if argument.kind == "matrix" else "as_column")
        return f"{argument.name} = {helper}({argument.name})"
