"""A formula with integrals, series or roots, as a short form that calls a language's own methods.

Each integrand, term and equation is a private function, which gives its value and its magnitude.
An entry is nan where it is so far below its own magnitude that rounding may have spoilt it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import sympy as sp

from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import from_zero
from symfisher.evaluate.evaluator import is_open
from symfisher.export.loops.scope import File, Scope
from symfisher.export.names import as_identifier
from symfisher.export.readable.naming import entry_names
from symfisher.export.short.form import ShortForm
from symfisher.result import Alias, Result, Root

_NOTE = "An entry is NaN where a numerical method fails, or more than six digits cancel."


def has_loops(result: Result) -> bool:
    return any(map(is_open, result.written)) or any(isinstance(d, Root) for d in result.where)


def with_loops(
    result: Result, cells: Cells, reserved: Collection[str], constants: Collection[str]
) -> ShortForm:
    """No function or value takes a `reserved` name. The language spells the `constants` itself."""
    file = File(reserved, {as_identifier(s.name) for s in result.domain.symbols}, constants)
    scope = Scope(file, result.valid_domain)
    scope.define(from_zero(result.where, result))
    values = list(map(scope.translated, from_zero(cells.entries, result)))
    entries = []
    for k, name in enumerate(entry_names(result.about, cells)):
        diagonal = [values[i] for i in cells.error_scales[k] if i != k]
        entries.append(_guarded(scope, name, values[k], diagonal))
    functions = dict(reversed(file.functions.items()))  # which the printer reverses again
    return ShortForm(entries, scope.where, has_poles=True, notes=[_NOTE], functions=functions)


def _guarded(scope: Scope, name: str, entry: sp.Expr, diagonal: Sequence[sp.Expr]) -> sp.Expr:
    """An entry off the diagonal is judged against the two on it, and any other against itself."""
    if not (scope.cancellations.if_larger(entry) or (entry.has(*scope.signed) and not diagonal)):
        return entry
    value, magnitude = sp.Dummy(f"rough_{name}"), sp.Dummy(f"magnitude_{name}")
    scope.where += [Alias(value, entry), Alias(magnitude, scope.magnitudes.of(entry))]
    scale, absolute = value, scope.magnitudes.absolute
    if diagonal:
        scale = sp.Mul(*(sp.Function("sqrt")(absolute(x)) for x in diagonal), evaluate=False)
    elif any(scope.signed.get(factor) is sp.Integral for factor in sp.Mul.make_args(entry)):
        # An integral that cannot be told from 0 is judged against its magnitude.
        vanishes = sp.Lt(10**15 * absolute(value), magnitude, evaluate=False)
        scale = sp.Piecewise((magnitude, vanishes), (value, True), evaluate=False)
    return sp.Function("if_accurate")(value, magnitude, scale)
