"""The bound of van Trees, in which the prior counts as one more experiment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import Coordinate, differential, zero_like
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.sequences import summand_of, total_over, totals_in
from symfisher.algebra.scalar.tidy import tidy
from symfisher.check.declarations.jumps import endless_poles, jumps
from symfisher.check.references.combinators import Resting
from symfisher.check.references.experiments import Added
from symfisher.declare import Law, Scope
from symfisher.derive.bounds import GRADIENT, where_smooth
from symfisher.derive.likelihood import INFORMATION
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.moments import NoMeanError
from symfisher.derive.shapes import as_matrix, label, squeeze
from symfisher.errors import NoClosedFormError, NotRegularError
from symfisher.model.bounds import priors as reading
from symfisher.model.bounds.priors import Prior
from symfisher.model.claims import Claim
from symfisher.model.experiments.joint import Joint
from symfisher.model.experiments.words import Assembled, information_of, scope_in_vectors
from symfisher.model.reading.arguments import Targets
from symfisher.model.sources.base import Information, Source, Wrapper
from symfisher.model.sources.matrix.form import InformationInWords
from symfisher.model.sources.scalar.base import DenseInformation, ScalarSource
from symfisher.model.sources.scalar.law import Declared
from symfisher.present import text_of
from symfisher.result import Result, Step, step, superseded

Mean = Callable[[sp.Expr], sp.Expr]

_MEAN_INFORMATION = "mean of the information under the prior"
_TOTAL = "information in the sample and in the prior together"


def bound(
    source: Source,
    scope: Scope,
    priors: Sequence[Prior],
    targets: Targets,
    size: sp.Expr,
    coordinates: str,
) -> Claim:
    """E[G] (n E[I] + J)⁻¹ E[G]ᵀ, in which no parameter is left."""
    average = _Average(source, scope, priors)
    is_dense = isinstance(source.information_in(source.scope), DenseInformation)
    is_dense &= not source.scope.domain.matrices
    sample = average.of_dense(source) if is_dense else average.of_words(source)
    lines = replace(targets, exprs=tuple(map(average.as_line, targets.exprs)))
    experiments = [sample(), *average.of_priors()]
    whole = Joint(experiments, [size, *[sp.S.One] * len(priors)], average.scope)
    claim = whole.information_in(whole.scope).bound(lines, sp.S.One, coordinates)
    total, *rest = claim.result.steps[len(experiments) :]
    rest[-1] = replace(rest[-1], axes=targets.exprs) if rest[-1].axes else rest[-1]
    rest = [replace(s, rule=f"mean {s.rule}") if s.rule == GRADIENT else s for s in rest]
    steps = (*average.steps, replace(total, rule=_TOTAL), *rest)
    result = claim.result
    params = [s for s in result.domain.symbols if s.name in map(str, scope.params)]
    result = replace(result, domain=result.domain.without(params), steps=steps)
    reference = check.substituted(claim.reference, {p: zero_like(p) for p in params})
    return replace(claim, result=result, reference=Resting(reference, tuple(average.premises)))


class _Average:
    """Takes means under the priors, and keeps their steps, conditions and checks."""

    def __init__(self, source: Source, scope: Scope, priors: Sequence[Prior]) -> None:
        own = (x.pair.renaming.get(s, s) for x in priors for s in x.source.arrays)
        scope = replace(scope, domain=scope.domain.without([*source.arrays, *own]))
        self._priors, self._declared = priors, scope
        self._known = scope.domain.without(scope.params)
        self._scalars = {p.name: p for p in scope.params if not p.is_Matrix}
        self.steps: list[Step] = []
        self.premises: list[tuple[Result, check.Reference]] = []
        self._needs: list[sp.Basic] = []
        self._own = [reading.information_of(self._law([x])) for x in priors if x.is_scalar]
        for claim in self._own:
            self._require(claim.result.conditions)
        self._support = sum((self._law([x]).support for x in priors if x.is_scalar), Domain())
        self._require(scope.domain.conditions)
        self._mean = cache(self._mean_of)
        self._require_continuous("model", [x for _, x in source.declaration])

    def _require_continuous(self, subject: str, parts: object, find: Callable = jumps) -> None:
        scope, inside = self._declared, narrow(self._known + self._support, *self._needs)
        for jump in find(parts, scope.params, inside, Domain(scope.indices) + scope.support):
            raise NotRegularError(
                f"The {subject} may jump at {jump}, where the prior has mass, and van Trees' bound "
                "needs a continuous one. Take a prior on one side of that."
            )

    @property
    def scope(self) -> Scope:
        """The parameters are free in it, since nothing depends on them any more."""
        scope = self._declared
        free = tuple(map(Variable, self._scalars.values()))
        own = Domain(free, matrices=scope.domain.split(scope.params)[0].matrices)
        return replace(scope, domain=self._known + own, support=Domain(), indices=())

    def _law(self, priors: Sequence[Prior]) -> Law:
        known = narrow(self._known, *self._needs)
        laws = [x.law(known.without([m.symbol for m in known.matrices])) for x in priors]
        density, support = sp.Mul(*(law.density for law in laws)), (law.support for law in laws)
        whole = replace(laws[0], density=density, support=sum(support, Domain()), cdf=None)
        return replace(whole, normalize=any(law.normalize for law in laws)) if laws[1:] else laws[0]

    def _drawn(self, expr: sp.Basic) -> sp.Basic:
        """In the symbols of the priors, which may know more of their signs."""
        return replace_symbols(expr, {self._scalars[x.name]: x for x in self._support.symbols})

    def _moves(self, expr: sp.Basic) -> bool:
        return not {*map(str, expr.free_symbols)}.isdisjoint(map(str, self._declared.params))

    def _require(self, conditions: Sequence[sp.Basic]) -> None:
        """Those on the parameters must hold wherever the prior has mass."""
        moving, fixed = sp.sift(conditions, self._moves, binary=True)
        for condition in (c for c in moving if c.has(sp.MatrixExpr)):
            raise _inside_matrices(condition)
        if moving:
            known = narrow(self._known, *self._needs)
            fixed += reading.throughout(list(map(self._drawn, moving)), known, self._support)
        plain = (c for c in fixed if not c.has(sp.MatrixExpr) and c not in self._known.conditions)
        self._needs = list(essential([*self._needs, *plain], self._known))
        if sp.false in self._needs:
            raise NotRegularError(
                "For no declared value does the prior lie within the parameter space, with "
                "finite information of its own and a finite mean of the model's."
            )

    def _mean_of(self, expr: sp.Expr) -> sp.Expr:
        """Factors in independent parameters are averaged apart."""
        constant, rest = sp.factor_terms(self._drawn(expr)).as_independent(
            *self._support.symbols, as_Add=False
        )
        if rest != (own := self._drawn(expr)):
            return constant * self._mean(rest) if rest != 1 else constant
        used = [x for x in self._priors if x.is_scalar and own.has(*self._law([x]).support.symbols)]
        for prior in used if used[1:] else ():
            others = (x for x in used if x is not prior)
            first, second = own.as_independent(*self._law([*others]).support.symbols, as_Add=False)
            if first != 1:
                return self._mean(first) * self._mean(second)
        if not used:
            return own
        law = self._law(used)
        try:
            claim = Declared.of(law).expectation(own, law.domain)
        except NoMeanError:
            raise NotRegularError(
                f"The mean of {own} under the prior is infinite, so van Trees' bound says nothing. "
                "Take a prior with less mass where the information or the target's slope is large."
            ) from None
        self._require(claim.result.conditions)
        self.premises.append((claim.result, claim.reference))
        *work, last = claim.result.steps
        self.steps += [*work, replace(last, rule="mean under the prior")]
        return claim.result.expr

    def _through_sums(self, expr: sp.Expr, mean: Mean) -> sp.Expr:
        """A mean is taken inside each sum over the index."""
        index = self._declared.index
        sums = {sp.Dummy(): x for x in (totals_in(expr, index) if index else ())}
        split = parts(expr.xreplace({x: mask for mask, x in sums.items()}), list(sums))
        if index is None or not sums or not split.keys() <= {sp.S.One, *sums}:
            return mean(expr)
        terms = [mean(split.pop(sp.S.One, sp.S.Zero))]
        for mask, factor in split.items():
            summand, varying = summand_of(sums[mask]), self._declared.varying
            if not self._moves(summand):
                terms.append(mean(factor) * sums[mask])
                continue
            constant, rest = mean(factor * summand).as_independent(*varying, as_Add=False)
            terms.append(constant * total_over(rest, index))
        return sp.Add(*terms)

    def of_dense(self, source: Source) -> Callable[[], Source]:
        """The experiment with the mean information, to be made once all conditions are known."""
        claim = source.information_in(source.scope).matrix(sp.S.One, "vec")
        own = claim.result
        matrix = as_matrix(own.unfolded(own.expr))
        for name in (s for d in own.where for s in d.meanings if matrix.has(s)):
            raise NoClosedFormError(
                f"The information holds the root {name}, whose mean under a prior cannot be taken. "
                "Put the prior on the canonical parameters."
            )
        self._require([own.unfolded(c) for c in (*own.domain.conditions, *own.conditions)])
        self._require_continuous("model", matrix, endless_poles)
        self.steps[:0] = superseded(own.steps, INFORMATION)[0]
        split, mean = (
            squeeze(matrix.applyfunc(lambda x, mean=mean: self._through_sums(x, mean)))
            for mean in (lambda x: x, self._mean)
        )
        split = replace(claim, result=replace(own, expr=split)).described(source.scope)
        self.premises.append((split.result, claim.reference))
        self.steps.append(step(_MEAN_INFORMATION, sp.Symbol("Ibar"), mean))

        def experiment() -> Source:
            result = Result(mean, self.scope.domain, tuple(self._needs), exact=own.exact)
            described = Claim.as_stated(result).described(self.scope).result
            return _Entries(self.scope, Claim(result, check.same_as(described)))

        return experiment

    def of_words(self, source: Source) -> Callable[[], Source]:
        """The same for an information in matrix words, whose scalar factors are averaged."""
        claim = information_of(source)
        assert claim.blocks is not None
        own, form = claim.result, claim.blocks.form
        conditions = [*own.domain.conditions, *own.conditions]
        self._require([with_sizes(own.unfolded(c)) for c in conditions])
        kept = tuple(c for c in own.conditions if not self._moves(own.unfolded(c)))
        moving = tuple(d for d in own.where if self._moves(own.unfolded(sp.Tuple(*d.meanings))))
        metric = Metric(own.domain, form, kept, tuple(d for d in own.where if d not in moving))
        unfolded = metric.words.scalar(replace(own, where=moving).unfolded(form.expr))
        plain, back = hide_matrices(unfolded)
        for part in filter(self._moves, back.values()):
            ways = [d for c in form.coordinates for d in (c.left, c.right)]
            shown = (x for x in sp.preorder_traversal(part) if self._moves(x) and not x.has(*ways))
            raise _inside_matrices(next(shown))
        steps = [d for c in form.coordinates for d in (c.left, c.right) if not d.is_Matrix]
        factors = parts(plain, [*back, *steps]).items()
        split, mean = (
            replace(form, expr=sp.Add(*(x * mean(f) for x, f in factors)).xreplace(back))
            for mean in (lambda x: x, self._mean)
        )
        split, matrix = (Blocks(x, "vech").matrix(metric.words) for x in (split, mean))
        self.premises.append((replace(own, expr=split), claim.reference))
        self.steps[:0] = own.steps
        self.steps.append(step(_MEAN_INFORMATION, label("Ibar", matrix), matrix))

        def experiment() -> Source:
            params = [c.symbol for c in form.coordinates if not c.symbol.is_Matrix]
            used = mean.expr.free_symbols | sp.Tuple(*self._needs).free_symbols
            new = [s for s in self._known.symbols if s not in with_sizes(own.domain).symbols]
            domain = own.domain.without(params).extended(*map(Variable, params))
            domain += self._known.split(new)[0] if used & {*new} else Domain()
            found = replace(metric, domain=domain, information=mean)
            found = replace(found, conditions=(*kept, *self._needs))
            added = ((check.same_as(found.result(matrix)), form.coordinates),)
            bindings, reference = claim.bindings or Bindings(), Added(check.Rows(()), added)
            scope = scope_in_vectors(self.scope)
            return _Words(source, Assembled(scope, found, bindings, reference))

        return experiment

    def of_priors(self) -> list[Source]:
        """Each prior as an experiment of its own."""
        found: list[Source] = []
        scalar = iter(self._own)
        for prior in self._priors:
            others = [p for p in self._declared.params if p not in prior.params]
            whole = scope_in_vectors(self.scope) if not prior.is_scalar else self.scope
            scope = replace(whole, domain=whole.domain.without(others), params=prior.params)
            if not prior.is_scalar:
                found.append(_Words(prior.source, reading.information_in_words(prior, scope)))
                continue
            claim, order = next(scalar), self._law([prior]).support.symbols
            scope = replace(scope, params=tuple(self._scalars[x.name] for x in order))
            self.steps += claim.result.steps
            reference = check.checked_apart(claim.result, claim.reference)
            found.append(_Entries(scope, Claim(claim.result, reference)))
        return found

    def as_line(self, target: sp.Basic) -> sp.Basic:
        """A linear function, whose slopes are the means of those of the target."""
        params = self._declared.params
        if target.has(sp.MatrixExpr):
            if self._moves(differential(target, {p: Coordinate(p).left for p in params})):
                raise NoClosedFormError(
                    f"With a prior, a target in vectors must be linear, unlike {text_of(target)}."
                )
            return target
        if target in params:
            return target
        scalars = list(self._scalars.values())
        valid = where_smooth([target], scalars, self._declared.domain)
        self._require_continuous("target", [target])
        self._require(valid)
        slopes = [tidy(derivative(target, p), self._declared.domain) for p in scalars]
        for param, slope in zip(scalars, slopes, strict=True):
            typed = check.value_of(sp.Derivative(target, param, evaluate=False))
            if self._moves(slope):
                self.premises.append((Result(slope, self._declared.domain, valid), typed))
        return sp.Add(*(self._mean(x) * p for x, p in zip(slopes, scalars, strict=True)))


def _inside_matrices(part: sp.Basic) -> Exception:
    return NoClosedFormError(
        f"The mean under the prior cannot be taken, as a parameter stands inside "
        f"{text_of(with_sizes(part))}. Declare the model in scalars, with index= for its rows."
    )


class _Entries(ScalarSource):
    """An experiment that is known by its information alone."""

    def __init__(self, scope: Scope, claim: Claim) -> None:
        super().__init__(scope)
        self._claim = claim

    def derive_information(self) -> Claim:
        return self._claim


class _Words(Wrapper):
    """The same, in matrix words."""

    def __init__(self, origin: Source, state: Assembled) -> None:
        super().__init__(origin)
        self.scope, self._state = state.scope, state

    @property
    def arrays(self) -> dict[sp.Basic, sp.Basic]:
        return dict(self._state.bindings.values)

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        return InformationInWords(self._state)
