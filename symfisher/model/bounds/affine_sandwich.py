"""The sandwich for vectors and regressions, where the score is affine in the observation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import Coordinate, differential, gradient
from symfisher.algebra.matrix.forms import Form, inverse_form
from symfisher.algebra.matrix.nodes import inner, product
from symfisher.algebra.names import internal_name, unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.combinators import Resting
from symfisher.check.references.misspecified import AffineSandwich
from symfisher.declare import Scope
from symfisher.derive.matrix.bounds import with_inverses_named
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.matrix.ranks import rank_conditions
from symfisher.derive.shapes import label, renamed
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.bounds.sandwich import Misspecified, declaration_of, not_identified
from symfisher.model.claims import Claim
from symfisher.model.experiments.regression import Regression
from symfisher.model.formulas.operands import Workspace, scope_of
from symfisher.model.pairs import OutsideSupportError
from symfisher.model.reading.arguments import parts_of
from symfisher.model.sources.base import HasMoments, HasScore, Source
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import Result, step


class AffinelyMisspecified:
    """The truth then counts only by its mean and its covariance."""

    def __init__(self, model: Source, truth: Source) -> None:
        moments = truth.ability(HasMoments, "sandwich")
        claims = [model.ability(HasScore, "sandwich").score(), moments.mean()]
        claims.append(moments.covariance("vec"))
        self.declaration, self._premises = declaration_of(truth), claims
        _require_within(model, truth)
        own = {s.name: s for s in claims[0].result.domain.symbols}
        observed = [own[x.name] for x in model.scope.support.symbols if x.name in own]
        self._params = [own[p.name] for p in model.scope.params]
        taken = [*own.values(), *truth.scope.symbols]
        renaming = {
            own[p.name]: renamed(own[p.name], unused_name(f"{p.name}_2", taken))
            for p in truth.scope.params
            if p.name in own
        }
        renaming |= {x: renamed(x, internal_name(x.name)) for x in (*self._params, *observed)}
        first = replace(claims[0], result=replace_symbols(claims[0].result, renaming))
        self._work = work = Workspace([first, *claims[1:]])
        named = {s.name: s for s in work.domain.symbols}
        self._stars = [named[renaming[p].name] for p in self._params]
        self._namesakes = {
            star: named[p.name]
            for star, p in zip(self._stars, self._params, strict=True)
            if p.name in named and getattr(named[p.name], "shape", ()) == getattr(star, "shape", ())
        }
        shapes = [getattr(named[renaming[x].name], "shape", ()) for x in observed]
        if shapes != [getattr(work.claims[1].result.expr, "shape", None)] or shapes[0][1] != 1:
            raise DeclarationError(
                "The model and the truth must each observe one vector, of a length that has one "
                "name in both."
            )
        self._observed = named[renaming[observed[0]].name]
        self._domain = work.domain.without([*self._stars, self._observed])
        blank = Result(sp.S.Zero, self._domain)
        self.scope = scope_of(Claim.as_stated(blank, work.bindings))

    def claim(self, scope: Scope, size: sp.Expr) -> Claim:
        """`scope` also has the sample size."""
        work, y = self._work, Coordinate(self._observed)
        words, own = work.words, tuple(map(Coordinate, self._params))
        score, mean, spread = (c.result.unfolded(c.result.expr) for c in work.claims)
        along = sp.Add(*(inner(c.left, x) for c, x in zip(own, parts_of(score), strict=True)))
        pull = words.normal(differential(along, {y.symbol: y.left}))
        if pull.has(y.symbol):
            raise NoClosedFormError(
                "In vectors, sandwich() needs a score that is affine in the observation, as for a "
                "mean. Make a variance or a shape known with fix(), or declare scalars with index=."
            )
        steps = {star: c.right for star, c in zip(self._stars, own, strict=True)}
        bend = words.normal(-differential(along, steps).xreplace({y.symbol: mean}))
        stated = [work.claims[0].result.unfolded(c) for c in work.claims[0].result.conditions]
        stated = [c for c in (*work.domain.conditions, *stated) if not c.has(y.symbol)]
        values = self._nearest(along.xreplace({y.symbol: mean}), [pull, bend, *stated])
        pull, bend = (words.normal(x.xreplace(values)) for x in (pull, bend))
        try:
            inverse = inverse_form(Form(bend, own), words).expr
        except ZeroDivisionError:
            raise not_identified() from None
        solved = {c.left: gradient(inverse, c.right, words) for c in own}
        left = gradient(pull.xreplace(solved), y.left, words)
        right = left.xreplace({c.left: c.right for c in own})
        form = Form(words.normal(inner(left, product(spread, right)) / size), own)
        blocks = Blocks(form, "symmetrized")
        expr = blocks.matrix(words)
        new = [s for s in scope.domain.symbols if s not in self.scope.domain.symbols]
        domain = self._domain + scope.domain.split(new)[0]
        theirs = (c.result.unfolded(x) for c in work.claims[1:] for x in c.result.conditions)
        needs = (*theirs, *replace_symbols(tuple(stated), values))
        needs = tuple(c for c in dict.fromkeys(needs) if c not in domain.conditions)
        metric = Metric(domain, Form(bend, own), needs)
        needs += tuple(rank_conditions(metric.information, expr, metric, True))
        found = (
            step("mean of the observation under the truth", label("m", mean), mean),
            step("its covariance", label("Sigma", spread), spread),
            step("minus the slope of the mean score, as a bilinear form", label("A"), bend),
            step("sandwich A⁻¹KA⁻¹, for the covariance K of the score", label("B", expr), expr),
        )
        result = with_inverses_named(Result(expr, domain, needs, (), found, exact=False))
        first, centre, covariance = (c.result for c in work.claims)
        pairs = tuple((star, values.get(star)) for star in self._stars)
        own_route = AffineSandwich(
            check.Rows(own, "symmetrized"), first, centre, covariance, y.symbol, pairs
        )
        premises = tuple((c.result, c.reference) for c in self._premises)
        reference = check.scaled(Resting(own_route, premises), 1 / size)
        return Claim(result, reference, work.bindings, blocks)

    def _nearest(self, mean_score: sp.Expr, users: Sequence[sp.Basic]) -> dict[sp.Basic, sp.Basic]:
        """The truth's own parameters if it has the model's mean. A linear model needs none."""
        is_free = all(self._work.domain.set_of(x) == MatrixSet.REAL for x in self._stars)
        if is_free and not sp.Tuple(*users).has(*self._stars):
            return {}
        is_named = len(self._namesakes) == len(self._stars)
        if not is_named or self._work.words.normal(mean_score.xreplace(self._namesakes)) != 0:
            names = ", ".join(str(with_sizes(p)) for p in self._params)
            raise NoClosedFormError(
                "In vectors, the nearest parameters are found for a linear model, or for a truth "
                f"with the model's mean, written in the same names {names}."
            )
        return self._namesakes


def _require_within(model: Source, truth: Source) -> None:
    """A model of any real vector takes every truth."""
    rows = [x.design.base if isinstance(x, Regression) else None for x in (model, truth)]
    if rows[0] and rows[1]:
        Misspecified(*(row.ability(ScalarLaw, "sandwich") for row in rows if row))
        return
    own, theirs = model.scope.support, truth.scope.support
    is_free = not (own.conditions or any(v.integer for v in own.variables))
    sets = [[(m.within, m.total) for m in x.matrices] for x in (own, theirs)]
    if not is_free or (sets[0] != sets[1] and any(x != MatrixSet.REAL for x, _ in sets[0])):
        raise OutsideSupportError("The truth may lie outside the model's support.")
