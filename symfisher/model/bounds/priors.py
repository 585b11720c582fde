"""Priors for the parameters: their names, their support, and the information that they hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.calculus import Coordinate, second_differential
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import jacobian, log_of, substitute
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.probe import meets, probes
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.experiments import SlopesOf
from symfisher.declare import Law, Scope
from symfisher.derive.matrix.kernels.quantities import kernel_of, log_density
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.moments import NoMeanError
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import renamed, squeeze
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.expect.cases import NoRuleError
from symfisher.expect.limits import value_at_end
from symfisher.expect.terms import Extent
from symfisher.model import changes
from symfisher.model.claims import Claim
from symfisher.model.experiments.joint import Joint
from symfisher.model.experiments.words import Assembled
from symfisher.model.pairs import Pair, paired
from symfisher.model.reading.arguments import Input, listed
from symfisher.model.reading.values import settled_sizes
from symfisher.model.sources.base import HasDensity, Source
from symfisher.model.sources.matrix.kernel import MatrixDensity
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.present import text_of
from symfisher.present.wording import is_list_of_changes
from symfisher.result import Declaration, step

_PROBES = 60


@dataclass(frozen=True)
class Prior:
    """The law of the parameters `params`, which is independent of those of the others."""

    source: Source
    params: tuple[sp.Basic, ...]
    pair: Pair

    @property
    def is_scalar(self) -> bool:
        return not self.params[0].is_Matrix

    @property
    def declaration(self) -> Declaration:
        names = ", ".join(param.name for param in self.params)
        parts = replace_symbols(self.source.declaration, self.pair.renaming)
        return tuple(
            (label if is_list_of_changes(part) else f"prior {label} for {names}", part)
            for label, part in parts
        )

    def law(self, known: Domain) -> Law:
        """It has no parameters: all its other symbols are known."""
        assert isinstance(self.source, ScalarLaw)
        return replace(self.pair.second_law(self.source.law), params=(), domain=known)


def with_sizes_of(source: Source, prior: Input) -> Source:
    """The size of a vector of parameters is a number if that of its prior is."""
    sizes: dict[sp.Basic, sp.Basic] = {}
    for names, own in _named(prior):
        for param in (p for p in source.scope.params if p.is_Matrix and [p.name] == names):
            sizes |= settled_sizes(param, (m.symbol for m in own.scope.support.matrices))
    named = {size.name: value for size, value in sizes.items()}
    return changes.with_values(source, (), named) if named else source


def read_priors(scope: Scope, prior: Input) -> tuple[Scope, list[Prior]]:
    """The scope with their symbols as known ones, and a prior for each group of parameters."""
    named = list(_named(prior))
    wanted, found = [param.name for param in scope.params], [x for xs, _ in named for x in xs]
    if sorted(found) != sorted(wanted):
        is_short = set(found) < set(wanted)
        raise DeclarationError(
            f"The prior is over {', '.join(found) or 'nothing'}, and the parameters are "
            f"{', '.join(wanted)}. Each needs one prior, under its own name: "
            + (
                "pass a list of independent priors, or make the others known with fix()."
                if is_short
                else f'declare it so in over=, or name it, as in prior={{"{wanted[0]}": model}}.'
            )
        )
    priors = []
    for names, source in named:
        priors.append(_matched(scope, source, tuple(map(scope.symbol, names))))
        wider = priors[-1].pair.scope
        added = [s for s in wider.domain.symbols if s not in scope.domain.symbols]
        domain = scope.domain + replace(wider.domain.split(added)[0], constraints=())
        more = (c for c in wider.domain.conditions if c not in domain.conditions)
        scope = replace(
            wider, domain=narrow(domain, *essential(more, domain)), support=scope.support
        )
    return scope, priors


def _named(prior: Input) -> Iterator[tuple[list[str], Source]]:
    pairs = prior.items() if isinstance(prior, Mapping) else ((None, x) for x in listed(prior))
    for key, model in pairs:
        if not isinstance(source := getattr(model, "_source", None), Source):
            raise DeclarationError(
                'prior= takes a model whose observations are the parameters, such as Model(pdf="'
                '30*p^2*(1 - p)^2", over="0 < p < 1"), or a list of independent ones.'
            )
        if key is not None:
            yield [name.strip() for x in listed(key) for name in str(x).split(",")], source
            continue
        for part in source.parts if isinstance(source, Joint) else [source]:
            yield [x.name for x in part.scope.support.symbols], part


def _matched(scope: Scope, source: Source, params: tuple[sp.Basic, ...]) -> Prior:
    """A known symbol is shared with the model by its name, and a parameter is kept apart."""
    source.ability(HasDensity, "crlb")
    if params[0].is_Matrix != isinstance(source, MatrixDensity):
        source = source.ability(ScalarLaw, "crlb")
    own = source.scope
    if own.index or own.indices or len(own.support.symbols) != len(params):
        raise DeclarationError(
            f"The prior of {', '.join(map(str, params))} must be a law of just so many values, "
            "without an index."
        )
    known = [s for s in own.domain.symbols if s not in (*own.params, *source.arrays)]
    for symbol in (s for s in known if s.name in map(str, scope.params)):
        raise DeclarationError(
            f"The prior takes {symbol} as known, and it is a parameter. For parameters that depend "
            "on each other, declare one prior with all of them in over=."
        )
    pairs = zip(own.support.symbols, params, strict=True)
    same = tuple(Variable(renamed(x, p.name)) for x, p in pairs if not p.is_Matrix)
    observed = Domain(same, matrices=scope.domain.split(params)[0].matrices)
    first = replace(scope, domain=scope.domain.without(params), support=observed)
    taken = {symbol.name for symbol in scope.symbols}
    suffix = next(f"_{k}" for k in count(2) if all(f"{p}_{k}" not in taken for p in own.params))
    pair = paired(replace(first, index=None, indices=()), own, suffix, sp.Tuple(*known))
    wider = replace(pair.scope, index=scope.index, indices=scope.indices)
    return Prior(source, params, replace(pair, scope=wider))


def information_of(law: Law) -> Claim:
    """The mean product of the slopes of its logarithm, if that makes it fit for the bound."""
    names, symbols = ", ".join(map(str, law.support.symbols)), law.support.symbols
    if any(v.integer for v in law.support.variables) or law.point_masses or law.recorded:
        raise NotRegularError(
            f"The prior of {names} has mass at single values, and van Trees' bound needs a smooth "
            "density that vanishes at its ends."
        )
    slopes = jacobian([log_of(law.density)], symbols)
    try:
        result = Declared.of(law).expectation(squeeze(slopes.T * slopes), law.domain).result
    except NoMeanError:
        raise _unfit(law, "has infinite information, as it falls to 0 too steeply") from None
    try:
        check.require_regular(_shifted(replace(law, domain=result.valid_domain)))
    except NotRegularError:
        raise _unfit(law, "jumps, or falls so steeply that its information is infinite") from None
    last = step(f"information in the prior of {names}", sp.Symbol(f"J_{symbols[0]}"), result.expr)
    reference = check.information_of(replace(law, params=symbols))
    return Claim(replace(result, steps=(*result.steps[:-1], last)), reference)


def _shifted(law: Law) -> Law:
    """The location family of a prior is regular just if the prior is fit."""
    shifts = [sp.Dummy(real=True) for _ in law.support.symbols]
    places = [sp.Symbol(x.name, real=True) for x in law.support.symbols]
    back = {x: y - s for x, y, s in zip(law.support.symbols, places, shifts, strict=True)}
    variables = tuple(
        Variable(y, *(substitute(end, back) + s for end in (v.lower, v.upper)))
        for v, y, s in zip(law.support.variables, places, shifts, strict=True)
    )
    support = Domain(variables, replace_symbols(law.support.constraints, back))
    domain = law.domain.extended(*map(Variable, shifts))
    return Law(substitute(law.density, back), support, tuple(shifts), domain, "pdf", law.normalize)


def _unfit(law: Law, cause: str) -> NotRegularError:
    for v in law.support.variables:
        over = Extent(v, law.domain + law.support.without([v.symbol]))
        for side, end in ((1, v.lower), (-1, v.upper)):
            with suppress(NoRuleError):
                if end.is_finite and value_at_end(law.density, side, over) != 0:
                    cause = f"does not vanish at the end {v.symbol} = {end} of its support"
    return NotRegularError(
        f"Van Trees' bound does not apply: the prior {cause}. Take one that vanishes at each end "
        "faster than the distance from it, as 30*p^2*(1 - p)^2 does."
    )


def information_in_words(prior: Prior, scope: Scope) -> Assembled:
    """Minus the second derivative of the log-density of a vector, where that is constant."""
    assert isinstance(prior.source, MatrixDensity)
    state, (param,) = prior.source.state, prior.params
    renaming = state.bindings.to_symbols(prior.pair.renaming)
    (observed,) = kernel_of(state.family).support.matrices
    if observed.within != MatrixSet.REAL or scope.domain.set_of(param) != MatrixSet.REAL:
        raise NoClosedFormError(
            f"A vector or a matrix, such as {param}, takes only a Gaussian prior, for which it "
            "must range over all real values. Write the model in scalars for any other."
        )
    family = state.family
    function = -family.result(log_density(family)).unfolded(log_density(family))
    own = (function, observed.symbol, family.conditions, state.bindings.values)
    function, symbol, conditions, values = replace_symbols(own, renaming)
    domain = replace_symbols(family.domain + Domain(matrices=(observed,)), renaming)
    metric = Metric(domain, Form(sp.S.Zero, (Coordinate(symbol),)), conditions)
    curvature = second_differential(function, metric.coordinates, metric.words)
    metric = replace(metric, information=Form(curvature, metric.coordinates))
    bindings = replace(state.bindings, values=values)
    return Assembled(scope, metric, bindings, SlopesOf(check.Rows(()), function, 2))


def throughout(conditions: Sequence[sp.Basic], known: Domain, support: Domain) -> list[sp.Basic]:
    """The conditions on known symbols under which these hold wherever the prior has mass."""
    found: list[sp.Basic] = []
    for condition in conditions:
        if isinstance(condition, sp.Ne) or holds(condition, known + support):
            continue
        needs = _at_the_worst(condition, known, support)
        if needs is None:  # no end is known to be the worst
            points = probes(known + support, _PROBES)
            is_met = condition.is_Relational and all(meets([condition], x) for x in points)
            needs = () if is_met and points else (sp.false,)
        if sp.false in needs:
            raise DeclarationError(
                f"The prior has mass outside the parameter space: the bound needs "
                f"{text_of(condition)} throughout its support. Narrow that in over=."
            )
        found += needs
    return found


def _at_the_worst(
    condition: sp.Basic, known: Domain, support: Domain
) -> tuple[sp.Basic, ...] | None:
    if not isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        return None
    gap = condition.gts - condition.lts
    for v in (v for v in reversed(support.variables) if gap.has(v.symbol)):
        line = as_linear(gap, v.symbol)
        if not line or not (sign := sign_of(line[0], known + support)):
            return None
        if (end := v.lower if sign == 1 else v.upper).is_infinite:
            return None if support.constraints else (sp.false,)
        gap = substitute(gap, {v.symbol: end})
    return carried([sp.Ge(gap, 0, evaluate=False)], {}, known)
