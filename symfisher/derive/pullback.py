"""A change of parameters, and what it does to a domain, a law and the information."""

from __future__ import annotations

from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.equalities import is_equality, to_rounding
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import is_undefined, jacobian, substitute
from symfisher.algebra.scalar.conditions import essential, narrow, positive, where_real
from symfisher.algebra.scalar.long_numbers import hold, is_shape
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive.likelihood import INFORMATION, require_no_steps
from symfisher.derive.shapes import as_matrix, label, squeeze
from symfisher.derive.special_values import at_values, is_special
from symfisher.errors import DeclarationError
from symfisher.result import Alias, Result, Root, step, superseded

JACOBIAN = sp.Symbol("J")


@dataclass(frozen=True)
class Change:
    """Each old symbol of `values` as an expression in the new `params` and known symbols."""

    old_params: tuple[sp.Basic, ...]
    values: dict[sp.Basic, sp.Expr]
    params: tuple[sp.Basic, ...]
    domain: Domain

    @staticmethod
    def between(
        old_domain: Domain,
        old_params: tuple[sp.Basic, ...],
        values: dict[sp.Basic, sp.Expr],
        params: tuple[sp.Basic, ...],
        domain: Domain,
        what: str = "model",
    ) -> Change:
        """The change whose domain is the part of `domain` that lands in the old one."""
        declared = domain
        for old, new in values.items():
            if is_undefined(new):
                raise DeclarationError(
                    f"{old} must be finite, so it cannot be {new}. "
                    "Declare the limiting law as a model of its own."
                )
            if sp.false in (real := where_real(new, domain)):
                raise DeclarationError(f"{old} = {new} is not real for any declared value.")
            domain = narrow(domain, *real)
        kept = [c for c in old_domain.conditions if c.has(*values)]
        conditions = carried(kept, values, domain)
        if sp.false in conditions:
            broken = next(
                (c for c in kept if sp.false in carried([c], values, domain)), sp.And(*kept)
            )
            shown = ", ".join(f"{old} = {new}" for old, new in values.items() if broken.has(old))
            raise DeclarationError(f"With {shown}, the {what}'s condition {broken} never holds.")
        domain = narrow(domain, *conditions)
        for known in (v.symbol for v in declared.variables if v.symbol not in params):
            if domain.variable(known) != declared.variable(known):
                domain = _with_zero(domain, declared, known, values, kept)
        return Change(old_params, values, params, domain)

    @property
    def jacobian(self) -> sp.ImmutableMatrix:
        self.require_smooth()
        return jacobian([self.values.get(old, old) for old in self.old_params], self.params)

    def require_smooth(self) -> None:
        require_no_steps(list(self.values.values()), self.params)

    def values_for(self, expr: sp.Basic) -> dict[sp.Basic, sp.Expr]:
        """With each long number held, where it gives a shape or a count its value."""
        return {
            old: hold(new) if old.is_integer or is_shape(old, expr) else new
            for old, new in self.values.items()
        }

    def of_law(self, law: Law) -> Law:
        """Where the values make the density 0/0, the law is its limit."""
        values = self.values_for(law.density)
        variables = tuple(variable.substituted(values) for variable in law.support.variables)
        support = replace(law.support, variables=variables)
        density = at_values(law.density, values, law.domain, self.domain + support, "density")
        if density == 0:
            raise DeclarationError(
                "With these values all the mass escapes, so the law has no finite limit. "
                "Choose values inside the model's domain."
            )
        cdf, uncensored_cdf = (
            None if f is None or is_special(f, values) else substitute(f, values)
            for f in (law.cdf, law.uncensored_cdf)
        )
        return replace(
            law,
            density=density,
            support=support,
            params=self.params,
            domain=self.domain,
            cdf=cdf,
            uncensored_cdf=uncensored_cdf,
            recorded=law.recorded and substitute(law.recorded, values),
        )

    def of_result(self, result: Result) -> Result:
        """The same quantity, written in the new parameters."""
        changed = {old: new for old, new in self.values.items() if old.name != str(new)}
        reused = {
            old: sp.Symbol(unused_name(f"{old}_old", self.domain.symbols), **old.assumptions0)
            for old in changed
            if old.name in map(str, self.domain.symbols)
        }
        earlier = result.renamed(reused).steps if reused else result.steps
        steps = (
            step("change of parameters", reused.get(old, old), new) for old, new in changed.items()
        )
        return Result(
            substitute(result.expr, self.values_for(result.expr)),
            self.domain,
            carried(result.conditions, self.values, self.domain),
            tuple(d.substituted(self.values) for d in result.where if isinstance(d, Alias | Root)),
            (*earlier, *steps),
        )


def carried(
    conditions: tuple[sp.Basic, ...] | list[sp.Basic],
    values: dict[sp.Basic, sp.Expr],
    domain: Domain,
) -> tuple[sp.Basic, ...]:
    """The conditions after a substitution, less those that the new domain implies."""

    def one(condition: sp.Basic) -> sp.Basic:
        if isinstance(condition, sp.And | sp.Or):
            return condition.func(*map(one, condition.args))
        is_settled = is_equality(condition) and condition.free_symbols <= values.keys()
        if is_settled and (margin := substitute(to_rounding(condition).lhs, values)).is_comparable:
            return margin >= 0
        if isinstance(condition, sp.Eq | sp.Ne):
            return substitute(condition, values)
        gap = substitute(condition.gts - condition.lts, values)
        if gap.has(sp.nan, sp.zoo, sp.I):
            return sp.false
        found = positive(gap, domain)
        if isinstance(condition, sp.Gt | sp.Lt):
            return found
        if isinstance(found, sp.Rel):
            return (sp.Ge if isinstance(found, sp.Gt) else sp.Le)(*found.args, evaluate=False)
        return sp.true if gap == 0 else found

    return essential(map(one, conditions), domain)


def pullback(information: Result, change: Change) -> Result:
    """Jᵀ I J, where J is the derivative of the old parameters in the new ones."""
    moved = change.of_result(information)
    slopes = change.jacobian
    expr = squeeze(
        tidy(sp.ImmutableMatrix(slopes.T * as_matrix(moved.expr) * slopes), moved.valid_domain)
    )
    earlier, old = superseded(superseded(moved.steps, JACOBIAN)[0], INFORMATION)
    outer, inner = label("J", squeeze(slopes)), label(old.name, moved.expr)
    via = (outer.T if outer.is_Matrix else outer) * inner * outer
    steps = (
        step("Jacobian of the old parameters in the new", JACOBIAN, squeeze(slopes), change.domain),
        step("information in the new parameters", INFORMATION, expr, via=via, axes=change.params),
    )
    return replace(moved, expr=expr, steps=(*earlier, *steps))


def _with_zero(
    domain: Domain,
    declared: Domain,
    known: sp.Symbol,
    values: dict[sp.Basic, sp.Expr],
    needs: list[sp.Basic],
) -> Domain:
    """The base of a positive power may be 0, as a dose in dose^h is, where that gives a model."""
    variable, whole = domain.variable(known), sp.Tuple(*values.values())
    powers = (x for x in whole.atoms(sp.Pow) if x.base.has(known) and not x.exp.is_Number)
    zeros = {x: sp.S.Zero for x in powers if _vanishes(x, known, domain)}
    at_zero = {old: new.xreplace(zeros) for old, new in values.items()}
    rest = sp.Tuple(*at_zero.values())
    own = declared.variable(known)
    had_zero = own.lower.is_extended_negative or (own.lower == 0 and own.lower_closed)
    is_allowed = variable.lower == 0 and had_zero
    if not is_allowed or rest.has(known) or is_undefined(rest) or carried(needs, at_zero, domain):
        return domain
    closed = replace(variable, lower_closed=True)
    return replace(
        domain, variables=tuple(closed if v == variable else v for v in domain.variables)
    )


def _vanishes(power: sp.Pow, known: sp.Symbol, domain: Domain) -> bool:
    return power.base.xreplace({known: 0}) == 0 and sign_of(power.exp, domain) == 1
