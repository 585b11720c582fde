"""An information that is stored as matrix words, and the bounds that follow from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symfisher import check
from symfisher.algebra.corners import nonzero, where_differentiable
from symfisher.algebra.equalities import gap_of
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks, Layout, layout_for
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Packed, total
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.records import replace_symbols
from symfisher.check.declarations.curvature import nullity
from symfisher.check.references.combinators import RootDeterminant, Stiffened
from symfisher.derive import bounds as dense
from symfisher.derive import priors
from symfisher.derive.matrix import bounds, free_coordinates
from symfisher.derive.matrix.bounds import Target
from symfisher.derive.matrix.definitions import Abbreviation, defined_symbols, names, needed
from symfisher.derive.matrix.determinants import determinant_of
from symfisher.derive.matrix.family import value_conditions
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.matrix.named_inverse import with_named_inverse
from symfisher.derive.shapes import as_matrix, label
from symfisher.errors import DeclarationError, NoClosedFormError, SingularInformationError
from symfisher.model.claims import Claim
from symfisher.model.reading.arguments import Targets
from symfisher.model.sources.base import Information
from symfisher.model.sources.matrix.general import General
from symfisher.model.sources.matrix.ranks import with_full_rank
from symfisher.result import Result, step

_MOST_TRACES, _MOST_COUPLED = 140, 6


@dataclass(frozen=True)
class InformationInWords(Information):
    """With `exact`, it was worked out for the numbers in the matrices.

    With `by_entries`, that about scalars is inverted as a dense one, which gives shorter forms.
    One that `names_inverses` has no structure by which a large inverse would become short.
    """

    state: General
    exact: bool = False
    by_entries: bool = True
    names_inverses: bool = False

    def matrix(self, size: sp.Expr, coordinates: str) -> Claim:
        state, layout = self.state, layout_for(coordinates, "short", "vech")
        form = free_coordinates.in_free_coordinates(state.family.information, state.family)
        reference = check.scaled(_reference(state, layout), size)
        return read_off(state, Blocks(_times(form, size), layout), "J", reference)

    def bound(self, targets: Targets, size: sp.Expr, coordinates: str) -> Claim:
        layout = layout_for(coordinates, "symmetrized", "dual vech")
        state, aims = _with_targets(self.state, targets)
        held = state.bindings.to_symbols(targets.constraints)
        family, rows = state.family, tuple(c for c, _ in aims)
        reference = check.bound_from(
            _reference(state),
            family.params,
            [x for _, x in aims],
            size,
            check.Rows(rows, layout),
            held,
        )
        if held:
            return self._constrained(state, aims, held, size, layout, reference)
        form = free_coordinates.relevant_part(family, aims)
        used = {c.symbol.name for c in form.coordinates}
        free = free_coordinates.free_coordinates(family)[0]
        relevant = state.reference(check.Rows(tuple(c for c in free if c.symbol.name in used)))
        short = nullity(relevant, state.blank)
        involved = sp.Tuple(*(x for _, x in aims), *(c.symbol for c in form.coordinates))
        if self.names_inverses and not (short or free_coordinates.simplices(family)):
            family, form = with_named_inverse(family, form)
            state = replace(state, family=family)
        is_named = self.names_inverses and family.known_inverse is not None
        if self.by_entries and not is_named and not involved.has(sp.MatrixExpr):
            result = dense.times(_by_entries(form, family, aims), 1 / size)
            state = with_full_rank(state, form, result.expr, relevant, short)
            return state.claim(_restored(result, state.family, {}), reference)
        found = _times(free_coordinates.bound(form, family, aims, short), 1 / size)
        state = with_full_rank(state, form, found.expr, relevant, short)
        return read_off(state, Blocks(found, layout), "B", reference, self.exact)

    def _constrained(
        self,
        state: General,
        aims: Sequence[Target],
        held: Sequence[sp.Eq],
        size: sp.Expr,
        layout: Layout,
        reference: check.Reference,
    ) -> Claim:
        family, gaps = state.family, list(map(gap_of, held))
        if not sp.Tuple(*(x for _, x in aims), *held, *family.params).has(sp.MatrixExpr):
            result = dense.times(_by_entries(family.information, family, aims, held), 1 / size)
            return state.claim(replace(result, conditions=(*result.conditions, *held)), reference)
        scalars = (x.as_coeff_matrices()[0] if isinstance(x, sp.MatMul) else x for x in gaps)
        factors = (f for x in scalars if not x.is_Matrix for f in sp.Mul.make_args(x))
        given = (factor for factor in factors if not factor.has(*family.params))
        state = state.provided(*(c for x in given for c in nonzero(x, family.domain)))
        family = state.family
        form = free_coordinates.relevant_part(family, [*aims, *bounds.as_known(gaps, family)])
        used = {c.symbol.name for c in form.coordinates}
        free = free_coordinates.free_coordinates(family)[0]
        rows = check.Rows(tuple(c for c in free if c.symbol.name in used))
        relevant = Stiffened(state.reference(rows), rows, tuple(gaps))
        short = nullity(relevant, state.blank)
        family, lines = (family, gaps) if short else bounds.linearised(gaps, family)
        loose = (m.symbol for m in family.domain.matrices if not m.within.definite)
        has_design = form.expr.has(*(x for x in loose if x not in family.params))
        if has_design or nullity(relevant.inner, state.blank):
            form = bounds.stiffened(form, lines, family.words)
            plain = Metric(family.domain, form, family.conditions, family.where)
        else:
            plain = family
        known = bounds.as_known(lines, family)
        try:
            both = free_coordinates.bound(form, plain, [*aims, *known], short)
        except SingularInformationError:
            raise SingularInformationError(
                f"No bound for {', '.join(str(x) for _, x in aims)}: the information is singular "
                "even under these constraints, as some change that they allow leaves the law as it "
                "is. Add a constraint, or ask for a target that such a change keeps."
            ) from None
        found = bounds.given_known(both, [c for c, _ in known], family.words)
        found = _times(bounds.where_met(found, held, family), 1 / size)
        rule = "the bound for the target and the constraints, less what the constraints explain"
        family = replace(family, steps=(*family.steps, step(rule, label("beta"), found.expr)))
        state = with_full_rank(replace(state, family=family), form, found.expr, relevant, short)
        state = state.provided(*held)
        claim = read_off(state, Blocks(found, layout), "B", reference, self.exact)
        return replace(claim, result=bounds.with_inverses_named(claim.result))

    def root_determinant(self) -> Claim:
        family = self.state.family
        reference = RootDeterminant(_reference(self.state))
        if any(param.is_Matrix for param in family.params):
            form = free_coordinates.in_free_coordinates(family.information, family)
            value = determinant_of(Blocks(form, "vech").grid(family.words), family.words)
            expr = family.words.normal(sp.sqrt(value))
            last = step("the root of the determinant, in vech coordinates", label("prior"), expr)
            return self.state.claim(_with_packed_named(family.result(expr, last)), reference)
        information, back = _as_scalars(family.information, family)
        coupled = max(map(len, as_matrix(information.expr).connected_components()))
        if coupled > (_MOST_COUPLED - 2 if back else _MOST_COUPLED):
            raise NoClosedFormError(
                f"The determinant of the information about {coupled} coupled parameters is too "
                "long to write out. Take that of the value of fisher().compile()."
            )
        result = _restored(priors.root_determinant(information), family, back)
        return self.state.claim(result, reference, exact=self.exact)


def require_plain_form(form: str | None) -> None:
    if form not in (None, "trace", "closed"):
        raise NoClosedFormError(
            f"The form {form!r} belongs to segments of one symmetric matrix. Leave form= out."
        )


def read_off(
    state: General, blocks: Blocks, name: str, reference: check.Reference, exact: bool = False
) -> Claim:
    """The matrix of a form."""
    expr = blocks.matrix(state.family.words)
    last = step("the matrix is read off its bilinear form", label(name, expr), expr)
    return state.claim(
        _with_packed_named(state.family.result(expr, last)), reference, blocks, exact
    )


def _with_packed_named(result: Result) -> Result:
    """The inverse of a Hermitian matrix stands eight times in a Kronecker form."""
    packed = (x for x in sp.ordered(result.expr.atoms(Packed)) if result.expr.count(x) > 2)
    fresh = names("W", [*result.domain.symbols, *defined_symbols(result.where)])
    symbols = {x: label(next(fresh), x) for x in packed}
    where = (*result.where, *(Abbreviation(symbol, x) for x, symbol in symbols.items()))
    return replace(result, expr=result.expr.xreplace(symbols), where=where)


def _reference(state: General, layout: Layout = "short") -> check.Reference:
    return state.reference(check.Rows(free_coordinates.free_coordinates(state.family)[0], layout))


def _times(form: Form, factor: sp.Expr) -> Form:
    return replace(form, expr=factor * form.expr)


def _with_targets(state: General, targets: Targets) -> tuple[General, tuple[Target, ...]]:
    """The mean of the estimator of each target. One that is a parameter keeps its name."""
    stated = targets.exprs if targets.stated else ()
    state = state.allow_for(*stated, *targets.biases, *targets.constraints)
    exprs, shifts = state.bindings.to_symbols((stated, targets.biases))
    gaps = map(gap_of, state.bindings.to_symbols(targets.constraints))
    family, whole = state.family, [*exprs, *shifts, *gaps]
    state = state.provided(
        *value_conditions(whole, family.domain, family.conditions),
        *where_differentiable(sp.Tuple(*whole), family.params, family.words.domain),
    )
    own, named = {c.symbol: c for c in family.coordinates}, bounds.as_targets(exprs, family.words)
    aims = tuple((own.get(x, c) if exprs.count(x) == 1 else c, x) for c, x in named)
    aims = aims or free_coordinates.own_targets(family)
    if not shifts:
        return state, aims
    if [getattr(x, "shape", ()) for x in shifts] != [getattr(x, "shape", ()) for _, x in aims]:
        raise DeclarationError(
            f"bias= needs one part for each of the {len(aims)} targets, in its shape."
        )
    means = [total(x, b) if b.is_Matrix else x + b for (_, x), b in zip(aims, shifts, strict=True)]
    return state, bounds.as_targets(means, family.words)


def _as_scalars(form: Form, family: Metric) -> tuple[Result, dict[sp.Basic, sp.Basic]]:
    """The information as a result in scalar symbols, each named after the trace that it hides."""
    plain, back = hide_matrices(sp.Tuple(*as_matrix(Blocks(form, "short").matrix(family.words))))
    short = {mask: mask if x.has(sp.ImmutableMatrix) else with_sizes(x) for mask, x in back.items()}
    named = {mask: sp.Symbol(f"{name} ", real=True) for mask, name in short.items()}
    if len(named) > _MOST_TRACES:
        raise NoClosedFormError(
            f"This information has {len(named)} different traces, and at most {_MOST_TRACES} are "
            "inverted in symbols. Invert the value of fisher().compile(), or declare a free "
            'covariance as cov="C" with "C in PD(d)" in params=.'
        )
    size = len(form.coordinates)
    result = family.result(sp.ImmutableMatrix(size, size, list(plain.xreplace(named))))
    scalar = tuple(c for c in result.conditions if not c.has(sp.MatrixExpr))
    # The named parts are hidden in the traces, but their names are taken.
    result = replace(result, conditions=scalar, where=family.where)
    return result, {named[mask]: x for mask, x in back.items()}


def _restored(result: Result, family: Metric, back: dict[sp.Basic, sp.Basic]) -> Result:
    result = replace_symbols(result, back)
    own = (d for d in result.where if d not in family.where)
    where = needed([*family.where, *own], result.expr, *family.conditions)
    return replace(result, conditions=family.conditions, where=where)


def _by_entries(
    form: Form, family: Metric, targets: Sequence[Target], held: Sequence[sp.Eq] = ()
) -> Result:
    information, back = _as_scalars(form, family)
    params, exprs = [c.symbol for c in form.coordinates], [expr for _, expr in targets]
    found = dense.bound(information, params, exprs, sp.Tuple(), None, held)
    known = (c for c in found.conditions if held and not c.has(*params, *back))
    conditions = tuple(dict.fromkeys((*family.conditions, *known)))
    return _restored(found, replace(family, conditions=conditions), back)
