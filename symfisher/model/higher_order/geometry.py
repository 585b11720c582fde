"""The alpha-connections of a model, and its curvatures."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.tidy import length
from symfisher.check.references.joint_cumulants import quantities as references
from symfisher.declare import Scope
from symfisher.derive.joint_cumulants import quantities
from symfisher.derive.joint_cumulants import steps as general
from symfisher.derive.joint_cumulants.arithmetic import Place
from symfisher.derive.joint_cumulants.tables import in_lowest_terms
from symfisher.derive.joint_cumulants.tensors import Entries, Tensor
from symfisher.derive.shapes import squeeze
from symfisher.errors import DeclarationError
from symfisher.evaluate.evaluator import is_open
from symfisher.model.claims import Claim
from symfisher.model.experiments.joint_cumulants import checked_apart
from symfisher.model.formulas.derivatives import slope_in
from symfisher.model.higher_order.expansion import Expansion, inverse_of
from symfisher.model.sources.base import HasJointCumulants, Source
from symfisher.result import step

_LONGEST_TIDIED = 200


class _Geometry:
    """The connection for alpha = 0 needs only the metric, which any model has.

    Cumulants serve where that is a form in vectors or an integral, whose slopes would be unwieldy.
    """

    def __init__(self, source: Source, scope: Scope, alpha: sp.Expr, is_curvature: bool) -> None:
        method = "curvature" if is_curvature else "christoffel"
        information = source.information_in(scope).matrix(sp.S.One, "vec")
        others = [inverse_of(source, scope)] if is_curvature else []
        self._by_metric = not any(param.is_Matrix for param in scope.params) and not (
            is_open(information.result.written) and source.has(HasJointCumulants)
        )
        patterns = (
            "r,s,t" * (alpha != 0) if self._by_metric else "r,s rs,t rst" + " rs;tu" * is_curvature
        )
        others.append(checked_apart(information, scope) if self._by_metric else information)
        self.found = found = Expansion.of_shapes(source, method, patterns, others)
        metric = found.others[-1].reference if self._by_metric else None
        table = found.table if patterns else None
        self.reference = references.Geometry(found.rows, metric, table, alpha, is_curvature)
        self._has_table, self._sequences = bool(patterns), scope.sequences

    def inputs(self) -> tuple[Callable[..., list[Tensor]], list[Entries]]:
        """A function that gives what `quantities.from_metric` does, and its arguments."""
        found, is_curvature = self.found, self.reference.is_curvature
        if not self._by_metric:
            return quantities.from_cumulants, found.tensors("rs,t rst" + " rs;tu" * is_curvature)
        slopes = [self._slopes(found.matrix(found.others[-1]))]
        slopes += [self._slopes(slopes[0])] if is_curvature else []
        skew = found.tensors("r,s,t")[0] if self._has_table else dict.fromkeys(slopes[0], sp.S.Zero)
        return quantities.from_metric, [skew, *slopes]

    def _slopes(self, entries: Entries) -> Entries:
        work, found = self.found.work, dict[Place, sp.Expr]()
        own = list(dict.fromkeys(entries.values()))
        for k, c in enumerate(self.found.coordinates):
            slope = slope_in(work, c.symbol)
            slopes = [_with_plain_sums(slope(x), work.valid_domain, self._sequences) for x in own]
            values = dict(zip(own, in_lowest_terms(slopes, work.valid_domain), strict=True))
            found |= {(*place, k): values[x] for place, x in entries.items()}
        return found


def _with_plain_sums(expr: sp.Expr, domain: Domain, sequences: Sequence[sp.Basic]) -> sp.Expr:
    """With constant factors outside, so that equal sums are seen to be equal."""

    def plain(total: sp.Sum) -> sp.Expr:
        (term,) = in_lowest_terms([total.function], domain)
        factor, rest = term.as_independent(*total.variables, *sequences, as_Add=False)
        return factor * sp.Sum(rest, *total.limits)

    return expr.xreplace({total: plain(total) for total in expr.atoms(sp.Sum)})


def christoffel(source: Source, scope: Scope, alpha: sp.Expr) -> Claim:
    """A matrix with a row for each two axes."""
    for param in (param for param in scope.params if param.is_Matrix):
        raise DeclarationError(
            f"christoffel() lists its symbols for scalar parameters, and {param} is a vector or a "
            "matrix. Write its entries as parameters with reparametrize(), or ask joint_cumulant()."
        )
    geometry, size = _Geometry(source, scope, alpha, False), len(scope.params)
    found, (prepare, inputs) = geometry.found, geometry.inputs()

    def symbols(weight: Tensor, *tensors: Tensor) -> list[Tensor]:
        plain, skew, *_ = prepare(*tensors)
        return (plain - skew * weight / 2).components()

    result = found.contracted(symbols, [{(): alpha}, *inputs])
    expr = squeeze(sp.ImmutableMatrix(size**2, size, list(result.expr)))
    via = general.Entry("Gamma_ij_k") - alpha * general.Entry("T_ijk") / 2
    rule = "the symbols, with a row for each i and j, and a column for each k"
    steps = [general.CONNECTION, *[general.SKEWNESS] * (alpha != 0)]
    steps.append(step(rule, sp.Symbol("Gamma"), expr, via=via))
    return found.claim(result, expr, steps, geometry.reference)


def curvature(source: Source, scope: Scope, alpha: sp.Expr) -> Claim:
    geometry = _Geometry(source, scope, alpha, True)
    found, (prepare, inputs) = geometry.found, geometry.inputs()

    def parts(V: Tensor, *tensors: Tensor) -> list[Tensor]:
        plain, skew, bends = prepare(*tensors)
        twists = [quantities.twist(V, skew)] if alpha != 0 else []
        return [quantities.curvature(V, plain, bends), *twists]

    result = found.contracted(parts, [found.matrix(found.others[0]), *inputs])
    plain, *twist = result.expr
    expr = plain - alpha**2 * sp.Add(*twist)
    if twist and length(expr) <= _LONGEST_TIDIED:
        expr = found.work.tidied(expr)
    via = sp.Symbol("R_0") - alpha**2 * general.TWIST
    steps = [*general.CURVATURE, *[general.SKEWNESS] * (alpha != 0)]
    steps.append(step("the scalar curvature", sp.Symbol("R"), expr, via=via))
    return found.claim(result, expr, steps, geometry.reference)


def statistical_curvature(source: Source, scope: Scope) -> Claim:
    source.require_parameters()
    if scope.params[1:] or scope.params[0].is_Matrix:
        raise DeclarationError(
            "Efron's curvature belongs to one scalar parameter, and this model has "
            f"{', '.join(map(str, scope.params))}. Take a segment(), or fix() the others."
        )
    source.ability(HasJointCumulants, "statistical_curvature")
    others = [inverse_of(source, scope)]
    found = Expansion.of_shapes(source, "statistical_curvature", "r,s rs,t rs,tu", others)
    inputs = [found.matrix(found.others[0]), *found.tensors("rs,t rs,tu")]
    result = found.contracted(quantities.statistical_curvature, inputs)
    (expr,) = result.expr
    last = step("Efron's curvature", sp.Symbol("gamma") ** 2, expr, via=general.EFRON)
    return found.claim(result, expr, [last], references.StatisticalCurvature(found.table))
