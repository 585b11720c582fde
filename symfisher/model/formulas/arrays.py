"""A formula with matrices of numbers in place of some of its symbols."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher import check, evaluate
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.conditions import at_one
from symfisher.algebra.matrix.explicit import MOST_EXACT_ROWS
from symfisher.algebra.matrix.nodes import Data, can_write_out
from symfisher.algebra.matrix.writable import worked_out
from symfisher.algebra.scalar.calculus import is_undefined
from symfisher.errors import DeclarationError, SingularInformationError
from symfisher.evaluate.arguments import keyword_for
from symfisher.model.claims import Claim
from symfisher.model.formulas.operands import Made, Term, Workspace, labels_of
from symfisher.model.formulas.sequences import one_by_one
from symfisher.model.reading.values import as_array
from symfisher.present import text_of
from symfisher.result import Alias, Quantity, Result

_MOST_ROWS_WITH_SYMBOLS = 3


def with_arrays(found: Made, arrays: dict[sp.Basic, sp.Basic]) -> Made:
    """The formula is known for any such matrices, so these only have to meet its conditions."""
    claim, bindings = found.claim, found.claim.bindings or Bindings()
    met = _tested(claim.shown, {s: x for s, x in arrays.items() if not x.free_symbols})
    conditions = tuple(c for c in claim.result.conditions if bindings.to_numbers(c) not in met)
    params = tuple(p for p in claim.result.about.params if bindings.to_numbers(p) not in arrays)
    about = replace(claim.result.about, params=params, labels=labels_of(claim))
    result = replace(claim.result, conditions=conditions, about=about)
    bindings = replace(bindings, values={**bindings.values, **arrays})
    bound = replace(claim, result=result, bindings=bindings)
    return _written_out(bound) or Made(bound, found.is_literal)


def _tested(result: Result, arrays: dict[sp.Basic, sp.Basic]) -> tuple[sp.Basic, ...]:
    """The conditions that these arrays settle. One that fails is refused."""
    sets = tuple(m for m in result.domain.matrices if m.symbol in arrays)
    needs = tuple(c for c in result.conditions if c.free_symbols and c.free_symbols <= set(arrays))
    numbers = {keyword_for(symbol.name): as_array(x) for symbol, x in arrays.items()}
    if evaluate.compile_result(Result(sp.S.One, Domain(matrices=sets), needs))(**numbers) != 1:
        stated = [f"{m.symbol} in {m.within}" for m in sets if m.within.description]
        stated += (text_of(at_one(condition)[0]) for condition in needs)
        raise DeclarationError(f"The formula needs {', '.join(stated)}, which these values fail.")
    return needs


def _is_hard_to_invert(matrix: sp.MatrixExpr) -> bool:
    """SymPy's search for pivots may not end on totals of exponentials, as in a regression."""
    if matrix.rows != 1 and matrix.has(sp.Function):
        return True
    return bool(matrix.free_symbols and matrix.rows > _MOST_ROWS_WITH_SYMBOLS)


def _written_out(claim: Claim) -> Made | None:
    """The entries, if all the matrices are small and exact."""
    result = claim.shown
    if not result.can_unfold(result.expr):
        return None
    raw = result.unfolded(result.expr)
    matrices = sp.Tuple(raw).atoms(sp.MatrixExpr)
    inverted = (
        x.base if isinstance(x, sp.MatPow) else x.arg for x in raw.atoms(sp.MatPow, sp.Determinant)
    )
    is_hard = any(map(_is_hard_to_invert, inverted))
    is_small = all(can_write_out(x) and x.rows <= MOST_EXACT_ROWS for x in matrices)
    is_plain = all(
        isinstance(d, Alias) and not isinstance(d.symbol, sp.IndexedBase) for d in result.where
    )
    if is_hard or not is_small or not is_plain or raw.has(Data):
        return None
    each = (c for condition in result.conditions for c in one_by_one(result.unfolded(condition)))
    result = replace(result, about=replace(result.about, labels=with_sizes(labels_of(claim))))
    result = replace(result, expr=raw, where=(), conditions=tuple(dict.fromkeys(each)))
    work = Workspace(
        [
            Claim(
                result,
                check.same_as(result),
                Bindings(keeps_sizes=True),
                read_as_short=claim.short_in,
            )
        ]
    )
    (term,) = work.terms

    with suppress(ValueError, ZeroDivisionError):
        whole = term.mapped(worked_out).expr
        found = Term.of(whole).mapped(
            lambda x: x.applyfunc(work.tidied) if x.is_Matrix else work.tidied(x)
        )
        if not is_undefined(found.expr):
            if found.size == term.size:
                found = replace(found, rows=term.rows, columns=term.columns)
            return work.made(found, "written out", raw, about=result.about)
    if result.about.quantity == Quantity.BOUND:
        raise SingularInformationError(
            "The information is singular at the values that were given, so there is no bound. "
            "Vary the design, or make a parameter known with fix()."
        )
    raise DeclarationError("The formula divides by zero at the values that were given.")
