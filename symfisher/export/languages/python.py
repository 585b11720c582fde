"""A module that needs NumPy, and SciPy for the gamma and error functions."""

from __future__ import annotations

import ast
import inspect
import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any

from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.arguments import keywords_for
from symfisher.evaluate.portable.library import parsed
from symfisher.evaluate.portable.python import NUMPY_NAMES, SPECIAL, bare
from symfisher.export.interface import Interface
from symfisher.export.languages import methods
from symfisher.export.matrices import spellings
from symfisher.export.matrices.first_try import routines_in_python
from symfisher.export.names import escaped
from symfisher.export.printer import Printer
from symfisher.program.routines import primitives, stacks

_BUILTINS = ("float", "int", "map", "range", "abs", "len")
_SHARED = ("where", "trips", "item", "binade", "power_of_two", "polynomial")
_HELPERS = methods.PYTHON | {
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
    "doubles": """def doubles(*values):
    if any(map(np.iscomplexobj, values)):
        raise ValueError("every argument must be real")
    return [np.asarray(x, float)[()] for x in values]""",
    "vector": """def vector(valid, entries):
    result = np.stack(np.broadcast_arrays(valid, *entries)[1:], axis=-1, dtype=float)
    result[~valid] = np.nan
    return result""",
    "matrix": """def matrix(valid, rows):
    entries = np.broadcast_arrays(valid, *(x for row in rows for x in row))[1:]
    result = np.stack(entries, axis=-1, dtype=float)
    result[~valid] = np.nan
    return result.reshape(*valid.shape, len(rows), len(rows[0]))""",
    "partly": '''def partly(test, function, x, otherwise):
    """Puts function(x) into `otherwise` where the test holds, and computes it only there."""
    result, places = np.asarray(otherwise), np.flatnonzero(test)
    result.put(places, function(np.take(x, places)))
    return result''',
    "finite": "def finite(x):\n    return np.where(np.isinf(x), np.nan, x)[()]",
    "span": '''def span(first, last, *values):
    """The indices of a sum, along a new first axis."""
    count = np.max(last - first + 1, where=np.isfinite(last - first), initial=0)
    if count > 2**25:
        raise ValueError("a sum has too many terms")
    axes = np.broadcast(first, last, *values).ndim
    return first + np.arange(float(count)).reshape(-1, *[1] * axes)''',
    "summed": "def summed(terms, is_used):\n    return np.where(is_used, terms, 0.0).sum(axis=0)",
    "trigamma_of": """def trigamma_of(x):
    return special.zeta(2, np.where(x > 0, x, np.nan))  # which is slow far below 0""",
    "in_reach": """def in_reach(x):
    return np.where(x > -100, x, np.nan)  # from further away, SciPy takes a step for each unit""",
}
_CALLS = {
    "abs": "abs",
    "negated": "np.logical_not",
    "some": "np.any",
    "every": "np.all",
    "length": "len",
    "refuse": "raise ValueError",
    "is_missing": "np.isnan",
}
_SHORT_CALLS = {
    "beta_share": "special.betainc",
    "lower_share": "special.gammainc",
    "upper_share": "special.gammaincc",
    "pi": "np.pi",
    "euler_gamma": "np.euler_gamma",
    "negated": "~{0}",
    "is_finite": "np.isfinite",
    "is_infinite": "np.isinf",
    "where": "np.where",
    "logaddexp": "np.logaddexp",
    **{name: f"special.{name}" for name in ("digamma", "expit", "erfcx", "erfi", "exp1")},
    "signed_digamma": "special.digamma",
    "trigamma": "trigamma_of",
    "polygamma": "special.polygamma({0}, in_reach({1}))",
    "zeta": "special.zeta({0}, in_reach({1}))",
    "Ei": "special.expi",
    "LambertW": "special.lambertw({0}).real",
    "uppergamma": "(special.gammaincc({0}, {1}) * special.gamma({0}))",
    "lowergamma": "(special.gammainc({0}, {1}) * special.gamma({0}))",
    "besseli": "special.iv",
    "besselk": "special.kv",
    "besseli_scaled": "special.ive",
    "besselk_scaled": "special.kve",
}


class Python(Printer):
    title = "Python"
    decorators: Sequence[str] = ('@np.errstate(all="ignore")',)
    keywords = frozenset(
        {
            *keyword.kwlist,
            "np",
            "special",
            "lapack",
            "integrate",
            "elementwise",
            "Any",
            "NamedTuple",
            *_BUILTINS,
        }
    )
    calls = (
        _CALLS
        | {name: f"np.{theirs}" for name, theirs in NUMPY_NAMES.items()}
        | {name: f"special.{theirs}" for name, theirs in SPECIAL.items()}
    )
    short_calls, arrays = _SHORT_CALLS, spellings.PYTHON
    helpers = _HELPERS | {
        function.name: bare(function)
        for module in (primitives, stacks)
        for function in parsed(inspect.getsource(module))
        if module is stacks or function.name in _SHARED
    }
    spellings = {"nan": "np.nan", "inf": "np.inf", "bundle": "[{}]", "@": "", "tuple": "[{}]"}  # noqa: RUF012
    indent, block_end, has_integers, breaks_in_brackets = "    ", "", True, True

    def __init__(self, name: str, interface: Interface, *rest: Any) -> None:
        if interface.has_first_try:
            calls, helpers = routines_in_python()
            self.calls, self.helpers = {**self.calls, **calls}, {**self.helpers, **helpers}
        super().__init__(name, interface, *rest)

    @classmethod
    def reserved_in_short(cls) -> frozenset[str]:
        return cls.keywords

    @classmethod
    def is_taken(cls, name: str) -> bool:
        return super().is_taken(name) and name not in cls.helpers  # which get an underscore

    def function_name(self, name: str) -> str:
        return f"_{super().function_name(name)}"

    def summation(
        self, index: str, over: Sequence[ast.expr], lines: list[str], terms: Mapping[str, ast.expr]
    ) -> list[str]:
        is_used, summed = f"{index} <= {self.expression(over[1])}", self.helper("summed")
        sums = (f"{name} = {summed}({self.expression(x)}, {is_used})" for name, x in terms.items())
        return [f"{index} = {self.helper('span')}({self.listed(over)})", *lines, *sums]

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        names = ", ".join(argument.arg for argument in function.args.args)
        notes = self.comment([note], self.indent) if note else []
        return [f"def {self.function_name(function.name)}({names}):", *notes]

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        targets = (name if name in self.read else "_" for name in names)
        return [f"{', '.join(targets)} = {self.expression(call)}"]

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        match self.calls.get(name), arguments:
            case "special.ive" | "special.kve", [ast.Constant(0 | 1 as order), x]:
                # These are quicker, and the general ones give up beyond 1e9.
                return f"special.{name[6]}{order}e({self.expression(x)})"
            case "np.where", [test, ast.Call(ast.Name(own), [x]), otherwise] if own.startswith(
                "near_"
            ):
                parts = self.expression(test), self.function_name(own), self.listed([x, otherwise])
                return f"{self.helper('partly')}({', '.join(parts)})"
        return super().call(name, arguments)

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        results, function = ", ".join(names), self.function_name(ast.unparse(call.func))
        again = f"{self.expression(test)}, {function}, ({results}), {self.listed(call.args)}"
        return [f"{self.helper('redone')}({again})"]

    def loop(self, variable: str, count: str) -> str:
        count = whole if (whole := count.removesuffix(".0")).isdigit() else f"int({count})"
        if variable not in self.read:
            return f"for _ in range({count}):"
        # Unlike Python's own numbers, NumPy's give inf or nan and raise nothing.
        return f"for {variable} in map(np.float64, range({count})):"

    def branch(self, test: str) -> str:
        return f"if {test}:"

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        text = "\n\n\n".join([*publics.values(), *private.values()])
        code = re.sub("#.*", "", text)
        imports = ["from typing import NamedTuple", ""] * ("_Parts" in private)
        modules = ", ".join(x for x in ("integrate", "special") if f"{x}." in code)
        imports += ["import numpy as np", *[f"from scipy import {modules}"] * bool(modules)]
        imports += ["from scipy.linalg import lapack"] * ("lapack." in code)
        imports += ["from scipy.optimize import elementwise"] * ("elementwise." in code)
        return "\n".join([head, "", *imports, "", "", text, ""])

    def usage(self) -> list[str]:
        shape = "(..., " + ", ".join(map(str, self.interface.shape)) + ")"
        usage = "Scalar arguments broadcast as in NumPy."
        usage += f" The result has the shape {shape}." * bool(self.interface.shape)
        return [usage, *super().usage()]

    def argument_names(self) -> list[str]:
        own = keywords_for([x.symbol.name for x in self.interface.arguments])
        pairs = zip(own, self.interface.arguments, strict=True)
        return [name if name.isidentifier() else x.name for name, x in pairs]

    def public(self) -> str:
        """If a keyword could hide a name, the function that takes them only passes them on."""
        interface, wanted = self.interface, self.argument_names()
        names = [x.name for x in interface.arguments]
        keywords = [name if name.isascii() else x for name, x in zip(wanted, names, strict=True)]
        pairs = zip(keywords, interface.arguments, strict=True)
        signature = ", ".join(name + ("" if x.is_needed else "=None") for name, x in pairs)
        head = f"def {self.name}({'*, ' * bool(keywords)}{signature}):"
        lines = self.short_lines() if interface.is_short else self._long_lines()
        if names == wanted:
            return self.joined([*self.decorators, head, *lines])
        inner = f"_{self.name}_by_position"
        first = self.joined([head, f"    return {inner}({', '.join(keywords)})"])
        renaming = ["\n".join(self._renaming(keywords, wanted))] * (keywords != wanted)
        second = self.joined([*self.decorators, f"def {inner}({', '.join(names)}):", *lines])
        return "\n\n\n".join([first, *renaming, second])

    def short_lines(self) -> list[str]:
        """The indented body of a function in short code."""
        interface = self.interface
        first = [self._read(x) for x in interface.arguments if x.kind != "scalar"]
        first = list(filter(None, first))
        if names := ", ".join(x.name for x in interface.scalars):
            targets = names if interface.scalars[1:] else f"[{names}]"
            first.append(f"{targets} = {self.helper('doubles')}({names})")
        lines, cells = self.body()
        lines = [line.replace("valid = True", "valid = np.True_") for line in lines]
        if interface.columns is None:
            *lines, result = (re.sub(r"\bint\((\d+)\)", r"\1", x) for x in (*lines, cells[0]))
            lines = [line.replace("np.nan, float)", "np.nan)") for line in lines]
            first, result = [*first, *self._looping()], result + ".0" * result.lstrip("-").isdigit()
        elif not interface.shape:
            result = f"np.where(valid, {cells[0]}, np.nan)" + "[()]" * (not interface.has_poles)
        elif interface.rank == 1:
            result = f"{self.helper('vector')}(valid, [{', '.join(cells)}])"
        else:
            width = interface.shape[1]
            rows = (f"[{', '.join(cells[k : k + width])}]" for k in range(0, len(cells), width))
            result = f"{self.helper('matrix')}(valid, [{', '.join(rows)}])"
        result = f"{self.helper('finite')}({result})" if interface.has_poles else result
        return [*(self.indent + x for x in first), *lines, f"{self.indent}return {result}"]

    def _read(self, x: Input) -> str:
        if not self.interface.on_arrays:
            return self._converted(x) + "[:, 0]"
        return (
            x.is_needed
            * f"{x.name} = {self.helper('as_array')}({x.name}, {1 + (x.kind == 'matrix')})"
        )

    def _looping(self) -> list[str]:
        """The function calls itself for each point of the scalars."""
        names, scalars = [x.name for x in self.interface.arguments], self.interface.scalars
        if not (looped := ", ".join(x.name for x in scalars)):
            return []
        again = f"_{self.name}_by_position({', '.join(names)})"
        if names == self.argument_names():
            again = f"{self.name}({', '.join(f'{name}={name}' for name in names)})"
        return [
            f"if {' or '.join(f'{x.name}.ndim' for x in scalars)}:",
            f"    return {self.helper('at_each_point')}(lambda {looped}: {again}, {looped})",
        ]

    def _long_lines(self) -> list[str]:
        interface = self.interface
        names = ", ".join(x.name for x in interface.arguments)
        scalars = [x.name for x in interface.scalars]
        lines = [self._converted(x) for x in interface.arguments if x.kind != "scalar"]
        targets = ", ".join(["_batch", *scalars]) if scalars else "(_batch,)"
        lines.append(f"{targets} = {self.helper('points')}({', '.join(scalars)})")
        if interface.has_first_try:
            arguments = f"{self.function_name('first_try')}, _batch, {names}"
            lines.append(f"_found = {self.helper('tried')}({arguments})")
            lines += ["if _found is not None:", "    return _found"]
        lines += self._on_points() if interface.columns is None else self._at_once(names)
        return [self.indent + line for line in lines]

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
