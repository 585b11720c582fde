"""The rank that a bound needs of the information: as conditions, or as a refusal."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.forms import Form
from symfisher.check import Reference
from symfisher.check.declarations.curvature import least_sizes
from symfisher.derive.matrix.free_coordinates import simplices
from symfisher.derive.matrix.ranks import rank_conditions
from symfisher.errors import OTHER_BOUNDS, SingularInformationError
from symfisher.model.reading.numbers import is_met
from symfisher.model.sources.matrix.general import General
from symfisher.present import text_of


def with_full_rank(
    state: General, form: Form, bound: sp.Basic, information: Reference, nullity: int
) -> General:
    """With the conditions under which the information falls short by no more than `nullity`."""
    is_regular = not nullity and not set(simplices(state.family)) & set(form.coordinates)
    conditions = rank_conditions(form, bound, state.family, is_regular)
    for condition in conditions:  # the derivation knows a large size or an array only by name
        if is_met(condition, state.bindings.values) is False:
            raise SingularInformationError(
                f"The information is singular, since {text_of(with_sizes(condition))} fails for "
                "the sizes and arrays that were given. Drop the columns that the others determine. "
                f"{OTHER_BOUNDS}"
            )
    sizes = least_sizes(information, state.blank, nullity)
    return state.provided(*sizes, *conditions)
