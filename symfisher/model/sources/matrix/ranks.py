"""The rank that a bound needs of the information: as conditions, or as a refusal."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.records import replace_symbols
from symfisher.check import Reference
from symfisher.check.declarations.curvature import least_sizes
from symfisher.derive.matrix.free_coordinates import simplices
from symfisher.derive.matrix.ranks import rank_conditions
from symfisher.derive.matrix.segments.extent import decide
from symfisher.errors import SingularInformationError
from symfisher.evaluate import compile_result
from symfisher.model.sources.matrix.state import State
from symfisher.present import text_of
from symfisher.result import Result

_LARGEST_EVALUATED = 2000


def with_full_rank(
    state: State, form: Form, bound: sp.Basic, information: Reference, nullity: int
) -> State:
    """With the conditions under which the information falls short by no more than `nullity`."""
    is_regular = not nullity and not set(simplices(state.family)) & set(form.coordinates)
    conditions = rank_conditions(form, bound, state.family, is_regular)
    for condition in conditions:  # the derivation knows a large size or an array only by name
        if is_met(condition, state.bindings.values) is False:
            raise SingularInformationError(
                f"The information is singular, since {text_of(with_sizes(condition))} fails for "
                "the sizes and arrays that were given. Drop the columns that the others determine."
            )
    sizes = least_sizes(information, state.blank, nullity)
    return state.provided(*sizes, *conditions)


def value_of(matrix: sp.MatrixExpr, arrays: Mapping[sp.Basic, sp.Basic]) -> np.ndarray | None:
    """The numbers of a square matrix in which nothing is unknown, unless it is very large."""
    matrix = replace_symbols(with_sizes(matrix), arrays)
    if matrix.free_symbols or matrix.rows > _LARGEST_EVALUATED:
        return None
    return np.atleast_2d(compile_result(Result(sp.MatAdd(matrix), Domain()))())


def is_met(condition: sp.Basic, arrays: Mapping[sp.Basic, sp.Basic]) -> bool | None:
    """Whether a condition holds, if nothing in it is unknown and no matrix is very large."""
    condition = replace_symbols(with_sizes(condition), arrays)
    if condition.free_symbols or not condition.has(sp.MatrixExpr):
        return decide(condition)
    if any(min(matrix.shape) > _LARGEST_EVALUATED for matrix in condition.atoms(sp.MatrixExpr)):
        return None
    return compile_result(Result(sp.S.One, Domain(), (condition,)))() == 1
