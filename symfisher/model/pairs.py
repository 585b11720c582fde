"""Two models of one observation: their symbols side by side, and one support within the other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.signs import holds
from symfisher.declare import Law, Scope, names
from symfisher.derive import moments
from symfisher.derive.divergences import by_cases
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import renamed
from symfisher.errors import DeclarationError, NoClosedFormError

Renaming = dict[sp.Basic, sp.Basic]


class OutsideSupportError(NoClosedFormError):
    """The first law has mass where the second has none, whatever the values of their symbols."""


@dataclass(frozen=True)
class Pair:
    """`renaming` takes the symbols of the second model to those of `scope`.

    `scope` is that of the first model, in which the second one's symbols are known.
    """

    scope: Scope
    renaming: Renaming

    def second_law(self, law: Law) -> Law:
        """The second model's law, with its own parameters and the domain of both."""
        return replace(replace_symbols(law, self.renaming), domain=self.scope.opened().domain)


def paired(
    first: Scope,
    second: Scope,
    suffix: str = "_2",
    recorded: sp.Basic = sp.S.One,
    chosen: Mapping[str, str] | None = None,
) -> Pair:
    """Match the observations, and give the suffix to any other name that both models use.

    What says how much is observed belongs to the observation: its sizes, its indices, and the
    limits in the second model's `recorded` value. A name may also be `chosen` beforehand.
    """
    renaming = _observations(first, second) | _indices(first, second)
    own = {symbol.name: symbol for symbol in first.symbols}
    renaming |= {s: own[s.name] for s in recorded.free_symbols - {*renaming} if s.name in own}
    shared, taken = list(renaming), [*first.symbols, *second.symbols]
    for symbol in (s for s in second.domain.symbols if s not in shared):
        is_used = names.find(symbol.name, [*own, *first.abbreviations])
        name = unused_name(symbol.name + suffix, taken) if is_used else symbol.name
        name = (chosen or {}).get(symbol.name, name)
        # Scalars come first in a domain, so a matrix finds its sizes renamed.
        renaming[symbol] = renamed(symbol.xreplace(renaming), name)
        taken.append(renaming[symbol])
    theirs = replace_symbols(second.domain, renaming)
    added = [s for s in theirs.symbols if s not in first.opened().domain.symbols]
    domain = first.domain + replace(theirs.split(added)[0], constraints=())
    limits = essential((c for c in theirs.conditions if c not in domain.conditions), domain)
    if sp.false in limits:
        raise DeclarationError("The two models allow no common size or limit of what is observed.")
    scope = replace(
        first,
        domain=narrow(domain, *limits),
        own_symbols={s: x for s, x in second.own_symbols.items() if renaming.get(s) == s}
        | first.own_symbols,
        sequences=(*first.sequences, *(renaming[s] for s in second.sequences if s not in shared)),
        listed=first.listed
        | {renaming[second.symbol(s)].name: x for s, x in second.listed.items()},
        is_exact=first.is_exact and second.is_exact,
    )
    return Pair(scope, renaming)


def _observations(first: Scope, second: Scope) -> Renaming:
    """They are matched by name if both models have the same names, and otherwise in order."""
    ours, theirs = first.support.symbols, second.support.symbols
    if {x.name for x in ours} == {x.name for x in theirs}:
        theirs = tuple(second.symbol(x) for x in ours)
    shapes = [[sp.Tuple(*getattr(x, "shape", ())) for x in side] for side in (ours, theirs)]
    sizes = _sizes(*(sp.Tuple(*side) for side in shapes))
    if sizes is None:
        described = (
            ", ".join(
                f"{x} ({' × '.join(map(str, x.shape))})" if x.is_Matrix else str(x) for x in xs
            )
            for xs in (ours, theirs)
        )
        raise DeclarationError(
            "One model observes {} and the other {}. The two need the same number of "
            "observed values; fix() gives a size its value.".format(*described)
        )
    return dict(zip(theirs, ours, strict=True)) | sizes


def _indices(first: Scope, second: Scope) -> Renaming:
    ours, theirs = ([v for v in (*s.indices, s.index) if v] for s in (first, second))
    ranges = (
        sp.Tuple(*(sp.Tuple(v.symbol, v.lower, v.upper, int(v.integer)) for v in side))
        for side in (ours, theirs)
    )
    if (found := _sizes(*ranges)) is None:
        described = (
            ", ".join(f"{v.symbol} from {v.lower} to {v.upper}" for v in side) or "no index"
            for side in (ours, theirs)
        )
        raise DeclarationError(
            "One model has {} and the other {}. Declare both with the same index=.".format(
                *described
            )
        )
    return found


def _sizes(ours: sp.Basic, theirs: sp.Basic) -> Renaming | None:
    """The renaming that makes the second like the first, if there is one."""
    pairs = zip(sp.preorder_traversal(theirs), sp.preorder_traversal(ours), strict=False)
    found = {old: new for old, new in pairs if old.is_Symbol and new.is_Symbol}
    return found if theirs.xreplace(found) == ours else None


def within(first: Law, second: Law, domain: Domain) -> tuple[sp.Basic, ...]:
    """The conditions for the first law to have no mass outside the support of the second.

    Both are laws of the same symbols, as `Pair.second_law` gives them.
    """
    require_one_kind(first, second)
    for place in set(first.point_masses.values()) - set(second.point_masses.values()):
        raise OutsideSupportError(
            f"The first law has a point mass at {place}, where the second has none."
        )
    needs: list[sp.Basic] = []
    for own, other in zip(first.support.variables, _variables(first, second), strict=True):
        if (own.lower, own.upper) == (other.lower, other.upper):
            continue
        found = carried(list(_ends_within(own, other)), {}, domain + first.support)
        if sp.Tuple(*found).has(*first.support.symbols):
            raise NoClosedFormError(
                f"The second law's range of {own.symbol} holds the first's only where {found[0]}. "
                "Declare limits that nest at every value of the other observations."
            )
        if sp.false in found:
            raise OutsideSupportError(
                f"The first law has {own.symbol} from {own.lower} to {own.upper}, and the second "
                f"only from {other.lower} to {other.upper}."
            )
        needs += found
    if sp.false in (conditions := essential(needs, domain)):
        raise OutsideSupportError("The second law's support cannot hold that of the first.")
    _require_no_gaps(replace(first, domain=narrow(domain, *conditions)), second)
    return conditions


def require_one_kind(first: Law, second: Law) -> None:
    """Two densities can be compared only if they are taken against the same measure."""
    for own, other in zip(first.support.variables, _variables(first, second), strict=True):
        if own.integer != other.integer:
            raise DeclarationError(
                f"{own.symbol} is a count in one model and has a density in the other, so either "
                "law gives all its mass to values of which the other has no chance. Make a count "
                "of the continuous one with grouped()."
            )
    if first.recorded != second.recorded:
        own, other = (law.recorded or law.support.symbols[0] for law in (first, second))
        raise DeclarationError(
            f"One model records {own} and the other {other}. Censor both at the same known limits."
        )


def _variables(first: Law, second: Law) -> Iterator[Variable]:
    return map(second.support.variable, first.support.symbols)


def _ends_within(own: Variable, other: Variable) -> Iterator[sp.Basic]:
    for inner, outer, compare in ((own.lower, other.lower, sp.Le), (own.upper, other.upper, sp.Ge)):
        if inner == outer or outer.is_infinite:
            continue
        if inner.has(sp.Piecewise) or outer.has(sp.Piecewise):
            raise NoClosedFormError(
                "Which end of the support moves depends on the sign of a parameter. "
                "Declare that sign, so that the two supports can be compared."
            )
        yield (
            sp.Gt(0, 1, evaluate=False)
            if inner.is_infinite
            else compare(outer, inner, evaluate=False)
        )


def _require_no_gaps(first: Law, second: Law) -> None:
    """A support may also be cut by constraints, and by pieces on which the density is 0."""
    inside = first.domain + first.support
    gaps = [sp.Not(c) for c in second.support.constraints if c not in first.support.constraints]
    gaps += [gap for gap in zeros_of(second.density) if gap not in zeros_of(first.density)]
    for x in (v for v in first.support.variables if v.integer and v.lower.is_finite):
        at_start = [substitute(law.density, {x.symbol: x.lower}) for law in (first, second)]
        if at_start[0] != 0 == at_start[1]:
            raise OutsideSupportError(
                f"The first law has mass at {x.symbol} = {x.lower}, and the second none."
            )
    for gap in (gap for gap in gaps if holds(gap, inside) is not False):
        if gap.has(*second.params):
            raise NoClosedFormError(
                "Where the second density is 0 depends on a parameter, so the first law may have "
                "mass there. Leave that piece out, and put its limits in over=."
            )
        if moments.expectation(first, sp.Piecewise((1, gap), (0, True))).expr != 0:
            raise OutsideSupportError(f"The first law has mass where {gap}, and the second none.")


def zeros_of(density: sp.Expr) -> list[sp.Basic]:
    """The test for each piece on which it is 0."""
    found: list[sp.Basic] = []
    steps = {x: x.rewrite(sp.Piecewise) for x in density.atoms(sp.Heaviside, sp.Max, sp.Min)}
    factors = sp.Mul.make_args(density.xreplace(steps))
    for cases in (x for x in map(by_cases, factors) if x.is_Piecewise):
        for k, (form, test) in enumerate(cases.args):
            taken = sp.And(*(~earlier for _, earlier in cases.args[:k]), test)
            found += [taken] if form == 0 else [taken & inner for inner in zeros_of(form)]
    return found
