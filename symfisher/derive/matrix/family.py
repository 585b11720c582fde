"""An exponential family of matrices in some parameters: everything follows from its cumulant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import Chart, with_sizes
from symfisher.algebra.matrix.calculus import (
    coordinates_of,
    differential,
    gradient,
    leftwards,
    second_differential,
)
from symfisher.algebra.matrix.conditions import where_defined
from symfisher.algebra.matrix.definite import (
    PositiveDefinite,
    definite_form,
    definite_sign,
    positive_definite,
)
from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import inner, product
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.matrix.traces import STRUCTURE_RULES
from symfisher.algebra.matrix.words import Words, hide_matrices
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.signs import holds
from symfisher.declare.kernels import Kernel
from symfisher.declare.records import Cumulant
from symfisher.derive.matrix.definitions import (
    auxiliary_domain,
    defined_symbols,
)
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.matrix.pullback import pullback
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.result import step


@dataclass(frozen=True, kw_only=True)
class MatrixFamily(Metric):
    """`canonical`, `mean`, `covariance` and `information` are functions of the parameters.

    `charts` lead from the cumulant's parameters to these. The directions of `covariance` are
    those of the statistic, and the directions of `information` those of the parameters.
    """

    cumulant: Cumulant
    charts: tuple[Chart, ...]
    canonical: tuple[sp.Basic, ...]
    mean: tuple[sp.Basic, ...]
    covariance: Form

    @property
    def known_inverse(self) -> Form | None:
        """In the mean, it is the covariance."""
        if len(self.charts) != 1 or not self.charts[0].means:
            return None
        own = self.coordinates
        return Form(self.covariance.at([c.left for c in own], [c.right for c in own]), own)

    @property
    def is_full(self) -> bool:
        """Whether the parameters have the shapes of the statistics."""
        own, statistics = (
            [(getattr(c.symbol, "shape", ()), c.symmetric) for c in form.coordinates]
            for form in (self.information, self.covariance)
        )
        return own == statistics

    @cached_property
    def words(self) -> Words:
        return words_for(self.cumulant, self.domain + auxiliary_domain(self.where))

    def at(self, values: Mapping[sp.Basic, sp.Basic]) -> MatrixFamily:
        return replace(
            super().at(values),
            canonical=replace_symbols(self.canonical, values),
            mean=replace_symbols(self.mean, values),
            covariance=replace(self.covariance, expr=self.covariance.expr.xreplace(values)),
        )

    def with_values(self, values: Mapping[sp.Basic, sp.Basic]) -> MatrixFamily:
        """With values for known symbols. One that was a parameter gets it in its own chart."""
        places = [k for k, chart in enumerate(self.charts) if set(chart.params) & set(values)]
        if not places:
            return replace_symbols(self, values)
        earlier, (own, *later) = self.charts[: places[-1]], self.charts[places[-1] :]
        charts = (
            replace(replace_symbols(own, values), params=own.params),
            *replace_symbols(tuple(later), values),
        )
        fixed = (step("a parameter takes a value", *pair) for pair in values.items())
        return replace(
            self.at(values),
            charts=(*earlier, *charts),
            domain=replace_symbols(self.domain, values),
            steps=(*self.steps, *fixed),
        )


def closes(cumulant: Cumulant) -> bool:
    """Whether traces and inverses are worked out from the structure of their matrices at once."""
    return isinstance(cumulant, Kernel) or cumulant.function.has(sp.Sum, sp.Product, Indexwise)


def words_for(cumulant: Cumulant, domain: Domain) -> Words:
    return Words(domain, STRUCTURE_RULES) if closes(cumulant) else Words(domain)


def canonical_family(cumulant: Cumulant) -> MatrixFamily:
    """The mean is the gradient of the cumulant; covariance and information are its Hessian."""
    words = words_for(cumulant, cumulant.domain)
    coordinates = coordinates_of(cumulant.params, cumulant.domain)
    first = words.normal(differential(cumulant.function, leftwards(coordinates)))
    mean = tuple(gradient(first, c.left, words) for c in coordinates)
    hessian = Form(second_differential(cumulant.function, coordinates, words), coordinates)
    steps = (
        step("the cumulant", label("k"), cumulant.function),
        step("its differential, in a first direction", label("d(k)"), first),
        *(
            step("the mean is its gradient", label(f"m_{n}" if mean[1:] else "m", part), part)
            for n, part in enumerate(mean, start=1)
        ),
        step(
            "the covariance and the information are its second differential, in two directions",
            label("d²(k)"),
            hessian.expr,
        ),
    )
    conditions = (
        ()
        if isinstance(cumulant, Kernel)
        else value_conditions([cumulant.function], cumulant.domain)
    )
    return MatrixFamily(
        cumulant.domain,
        hessian,
        conditions,
        steps=steps,
        cumulant=cumulant,
        charts=(),
        canonical=cumulant.params,
        mean=mean,
        covariance=hessian,
    )


def reparametrized(
    family: MatrixFamily, values: Sequence[sp.Basic], params: Sequence[sp.Basic], domain: Domain
) -> MatrixFamily:
    """The family in new parameters, where `values` gives each old one by them."""
    change = dict(zip(family.params, values, strict=True))
    return defined(lambda: _pulled_back(family, values, params, domain), change)


def defined(
    changed: Callable[[], MatrixFamily], values: Mapping[sp.Basic, sp.Basic]
) -> MatrixFamily:
    """The family after a change to these values, unless they divide by zero or are infinite."""
    with suppress(ZeroDivisionError):
        if _is_finite(sp.Tuple(*values.values())):
            family = changed()
            parts = [family.cumulant.function, *family.canonical, family.information.expr]
            if _is_finite(sp.Tuple(*parts, *(x for chart in family.charts for x in chart.values))):
                return family
    given = ", ".join(
        f"{old} = {new}" for old, new in with_sizes(dict(values)).items() if old != new
    )
    raise DeclarationError(
        f"With {given}, the model divides by zero or is infinite. No limit is taken for vectors "
        "and matrices: declare the limiting model itself."
    )


def _is_finite(expr: sp.Basic) -> bool:
    """An infinite end of a range does not count."""
    if isinstance(expr, sp.Sum | sp.Product | sp.Integral):
        return _is_finite(expr.function)
    if expr.is_Atom:
        return not (expr.is_number and (expr is sp.nan or expr.is_infinite))
    return all(map(_is_finite, expr.args))


def _pulled_back(
    family: MatrixFamily, values: Sequence[sp.Basic], params: Sequence[sp.Basic], domain: Domain
) -> MatrixFamily:
    old, coordinates = family, coordinates_of(params, domain)
    family = family.within(domain)
    form = pullback(family.information, values, coordinates, family.words)
    if form.expr.has(sp.ImmutableMatrix, sp.Identity, Structured):
        form = replace(form, expr=family.words.tidy(multiply_out(form.expr)))
    changes = dict(zip(old.params, values, strict=True))
    steps = (
        *(step("change of parameters", x, value) for x, value in changes.items() if x != value),
        step("the information in the new parameters, as a bilinear form", label("g"), form.expr),
    )
    moved = family.at(changes)
    kept = (c for c in moved.conditions if not _is_plainly_definite(c, family.words))
    return replace(
        moved,
        charts=(*old.charts, Chart(old.params, tuple(values))),
        mean=tuple(map(family.words.normal, moved.mean)),
        covariance=replace(moved.covariance, expr=family.words.normal(moved.covariance.expr)),
        information=form,
        conditions=(*kept, *inherited_conditions(old.domain, changes, family.words)),
        steps=old.steps + steps,
    )


def _is_plainly_definite(condition: sp.Basic, words: Words) -> bool:
    return isinstance(condition, PositiveDefinite) and definite_sign(condition.args[0], words) == 1


def inherited_conditions(
    domain: Domain, values: Mapping[sp.Basic, sp.Basic], words: Words
) -> tuple[sp.Basic, ...]:
    """What it takes for the values to lie in the sets of the symbols that they replace."""
    kept = []
    for stated, condition in _required(domain, values, words):
        verdict = (
            holds(hide_matrices(condition)[0], words.domain)
            if condition.is_Relational
            else {sp.true: True, sp.false: False}.get(condition)
        )
        if verdict is False:
            given = ", ".join(f"{symbol} = {value}" for symbol, value in values.items())
            raise DeclarationError(f"With {given}, {stated} never holds. Check the signs.")
        kept += [] if verdict else [condition]
    return (*value_conditions(list(values.values()), words.domain, kept), *kept)


def _required(
    domain: Domain, values: Mapping[sp.Basic, sp.Basic], words: Words
) -> Iterator[tuple[str, sp.Basic]]:
    for condition in domain.conditions:
        if condition.has(*values):
            yield str(condition), replace_symbols(condition, values)
    for matrix in domain.matrices:
        if (value := values.get(matrix.symbol)) is None:
            continue
        stated = f"{matrix.symbol} in {matrix.within}"
        if matrix.symmetric and not words.is_symmetric(value):
            raise DeclarationError(
                f"{matrix.symbol} is symmetric, but {value} is not. Declare its matrices in Sym or "
                "PD, or add its transpose."
            )
        if matrix.within.sign:
            yield stated, positive_definite(product(matrix.within.sign, value), words)
        elif (form := definite_form(value, matrix.within)) is not None:
            yield stated, positive_definite(form, words)
        elif matrix.within.has_positive_entries and value != matrix.symbol:
            whole = inner(sp.OneMatrix(*value.shape), value)
            if matrix.within.has_fixed_total and words.normal(whole) != 1:
                raise DeclarationError(
                    f"The entries of {matrix.symbol} must add up to 1, not {words.normal(whole)}."
                )
            yield stated, positive_definite(sp.DiagMatrix(value), words)


def value_conditions(
    exprs: Sequence[sp.Basic], domain: Domain, known: Sequence[sp.Basic] = ()
) -> tuple[sp.Basic, ...]:
    """The conditions for parts of a declaration to be real. If they never are, it is refused."""
    whole = sp.Tuple(*exprs)
    for node in sp.ordered(whole.atoms(sp.Integral, sp.Sum, sp.Product)):
        ends = sp.Tuple(*(end for limits in node.limits for end in limits[1:]))
        is_nested = not ends.free_symbols <= whole.free_symbols
        if isinstance(node, sp.Integral) or ends.has(sp.oo, -sp.oo) or is_nested:
            raise NoClosedFormError(
                f"Beside vectors and matrices there is no rule for {with_sizes(node)}. Write it "
                "in closed form, or as a finite sum whose ends hold no other index."
            )
    if sp.false in (conditions := where_defined(exprs, domain, known)):
        wrong = next((x for x in exprs if sp.false in where_defined([x], domain)), exprs[0])
        raise DeclarationError(
            f"{with_sizes(wrong)} is not a real number on its domain. Check the signs inside "
            'logdet, log and roots, and the sets that were declared, such as "s in -PD(d)".'
        )
    return conditions


def mean_times_canonical(cumulant: Cumulant) -> sp.Expr:
    """<m, ψ(m)>, as a function of the canonical parameter."""
    words, family = words_for(cumulant, cumulant.domain), canonical_family(cumulant)
    return words.normal(sp.Add(*map(inner, family.mean, family.canonical)))


def is_affine(parts: Sequence[sp.Basic], family: MatrixFamily) -> bool:
    """Whether these are provably affine in the family's parameters."""
    if sp.Tuple(*parts).has(*defined_symbols(family.where), sp.S.ImaginaryUnit):
        return False
    slopes = [family.words.normal(differential(x, leftwards(family.coordinates))) for x in parts]
    return not sp.Tuple(*slopes).has(*family.params)
