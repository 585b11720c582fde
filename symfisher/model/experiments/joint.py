"""Independent experiments, whose informations add."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.tidy import length
from symfisher.check.references.combinators import Combined
from symfisher.check.references.experiments import Added
from symfisher.declare import Scope
from symfisher.declare.names import CONSTANTS, find
from symfisher.declare.sources import free_names, readable_trees
from symfisher.declare.syntax.clauses import bare_name
from symfisher.derive.matrix.free_coordinates import free_coordinates
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.regression import LONGEST_TIDIED
from symfisher.derive.shapes import as_matrix, label, squeeze
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.divergences import of_part
from symfisher.model.experiments import names
from symfisher.model.experiments.joint_cumulants import AddedCumulants
from symfisher.model.experiments.joint_data import JointData
from symfisher.model.experiments.words import Assembled, InWords, in_vectors, information_of
from symfisher.model.formulas.operands import Workspace
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input, known_size
from symfisher.model.sources.base import A, HasDivergence, Information, Source, Values
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.model.sources.versus import Versus
from symfisher.present.wording import is_list_of_changes
from symfisher.result import Declaration, Result, Step, step

_ADDED = "independent experiments add their information"


def joined(parts: Sequence[Source], sizes: Sequence[Input], given: Input) -> Joint:
    """A size that names a count of one of the experiments is that count."""
    parts = names.with_common_sizes(parts)
    scope, counts = names.common_scope(parts).with_given(given), []
    for size in sizes:
        for tree in readable_trees(size):
            for name in (x for x in free_names(tree) if bare_name(tree) or x not in CONSTANTS):
                if not find(name, [symbol.name for symbol in scope.symbols]):
                    scope, _ = scope.introduce(name, "n", lower=sp.S.Zero, integer=True)
        scope, count = known_size(scope.including(size), size)
        if count.has(*scope.sequences, *[scope.index.symbol] if scope.index else []):
            raise DeclarationError(f"n takes one size for each experiment, and {count} varies.")
        counts.append(count)
    return Joint(parts, counts, scope)


class Joint(InWords, HasDivergence):
    """Symbols are matched by name. `scope` has the order of the parameters, and more limits."""

    instead = "Each experiment keeps its own observation, so ask each by itself."
    kind = "a set of joined experiments"

    def __init__(self, parts: Sequence[Source], sizes: Sequence[sp.Expr], scope: Scope) -> None:
        scope = names.common_scope(parts, scope)
        is_scaled = any(p.scope.is_rate and n != 1 for p, n in zip(parts, sizes, strict=True))
        super().__init__(replace(scope, is_exact=scope.is_exact and not is_scaled))
        self.parts, self.sizes = tuple(parts), tuple(sizes)

    @property
    def declaration(self) -> Declaration:
        return tuple(
            (name if is_list_of_changes(x) else f"{name} of experiment {k}", x)
            for k, (part, size) in enumerate(zip(self.parts, self.sizes, strict=True), start=1)
            for name, x in (*part.declaration, *[("size", size)] * (size != 1))
        )

    def abilities(self, kind: type[A]) -> Iterator[A]:
        yield from super().abilities(kind)
        if isinstance(data := JointData(self.parts, self.sizes), kind):
            yield data
        added = AddedCumulants(self.scope, self.informative)
        if isinstance(added, kind) and all(part.has(kind) for part, _ in added.parts):
            yield added

    def information_in(self, scope: Scope, form: str | None = None) -> Information:
        if self._dense:
            return self._dense.information_in(scope, form)
        return super().information_in(scope, form)

    @cached_property
    def _dense(self) -> _Dense | None:
        is_dense = all(isinstance(part, ScalarSource | Joint) for part in self.parts)
        is_dense &= all(part._dense for part in self.parts if isinstance(part, Joint))
        return _Dense(self) if is_dense and not self.scope.domain.matrices else None

    @property
    def informative(self) -> list[tuple[Source, sp.Expr]]:
        return [pair for pair in zip(self.parts, self.sizes, strict=True) if pair[0].scope.params]

    def derive_information(self) -> Assembled:
        parts, sizes = zip(*self.informative, strict=True)
        claims = list(map(information_of, parts))
        own = Result(sp.S.Zero, self.scope.domain)
        work = Workspace([Claim.as_stated(own), *claims])
        total, references = sp.S.Zero, []
        for claim, old, size in zip(work.claims[1:], claims, sizes, strict=True):
            assert claim.blocks is not None
            ((checked, reference),), form = old.reference.premises(), claim.blocks.form
            reference = check.scaled(check.checked_apart(claim.result, reference, checked), size)
            references.append((reference, free_coordinates(Metric(work.domain, form))[0]))
            total += size * form.expr
        coordinates = coordinates_of(work.to_symbols(self.scope.params), work.domain)
        metric = Metric(work.domain, Form(total, coordinates), (*work.conditions,), (*work.where,))
        total = metric.words.scalar(total)
        steps = (
            *_of_parts(work.claims[1:]),
            step(f"{_ADDED}, as bilinear forms", label(unused_name("g", work.taken)), total),
        )
        metric = replace(metric, information=Form(total, coordinates), steps=steps)
        reference = Added(check.Rows(()), tuple(references))
        return Assembled(self.scope, metric, work.bindings or Bindings(), reference)

    @property
    def frame(self) -> sp.Basic:
        return sp.Tuple(*self.sizes, *(x.ability(HasDivergence, "kl").frame for x in self.parts))

    def divergence(self, versus: Versus) -> Claim:
        other, claims, sizes = versus.second(self), [], []
        if versus.renamed(other.sizes) != self.sizes:
            raise DeclarationError(
                "The two models need the same number of experiments, in one order and of the same "
                f"sizes, but have the sizes {list(self.sizes)} and {list(other.sizes)}."
            )
        for own, theirs, size in zip(self.parts, other.parts, self.sizes, strict=True):
            if versus.other or own.scope.params:
                source, one = of_part(own, versus.other and theirs, versus, keeps_names=True)
                claim = source.divergence(one)
                is_apart = one.scope.index and not self.scope.index
                claims.append(in_vectors(claim, one.scope) if is_apart else claim)
                sizes.append(size)
        blank = Result(sp.S.Zero, versus.scope.domain)
        work = Workspace([Claim.as_stated(blank), *claims])
        parts = [claim.result for claim in work.claims[1:]]
        labels = [sp.Dummy(f"D_{k}") for k in range(1, len(parts) + 1)]
        references = [claim.reference for claim in claims]
        if not self.scope.index:  # each is checked at its own points, with its own sizes
            pairs = zip(parts, claims, strict=True)
            references = [check.checked_apart(new, x.reference, x.result) for new, x in pairs]
        total = sp.Add(*(size * x for size, x in zip(sizes, labels, strict=True)))
        expr = total.xreplace({x: part.expr for x, part in zip(labels, parts, strict=True)})
        steps = (
            *_of_parts(work.claims[1:], "divergence", "D"),
            step("independent experiments add their divergences", sp.Symbol("D"), expr),
        )
        named = zip((sp.ImmutableMatrix([x]) for x in labels), references, strict=True)
        result = replace(work.as_operand(expr), steps=steps)
        return Claim(result, Combined(total, tuple(named)), work.bindings)

    def changed(self, scope: Scope, values: Values) -> Source:
        parts = [part.changed(*names.for_part(part, scope, values, True)) for part in self.parts]
        return Joint(parts, self.sizes, scope)

    def fixed(self, scope: Scope, values: Values) -> Source:
        parts = [part.fixed(*names.for_part(part, scope, values, False)) for part in self.parts]
        sizes = [size.xreplace(values) for size in self.sizes]
        return Joint(parts, sizes, reading.with_values(scope.substituted(dict(values)), values))

    def for_each_row(self, change: Callable[[Source], Source]) -> Source:
        return Joint([part.for_each_row(change) for part in self.parts], self.sizes, self.scope)


class _Dense(ScalarSource):
    """The information of experiments in scalars, entry by entry."""

    def __init__(self, joint: Joint) -> None:
        super().__init__(joint.scope)
        self.joint = joint

    @property
    def declaration(self) -> Declaration:
        return self.joint.declaration

    def derive_information(self) -> Claim:
        parts, sizes = zip(*self.joint.informative, strict=True)
        claims = [part.information_in(part.scope).matrix(sp.S.One, "vec") for part in parts]
        if self.scope.index is None:
            pairs = zip(claims, (part.scope for part in parts), strict=True)
            claims = [in_vectors(claim, own) if own.index else claim for claim, own in pairs]
        own = Result(sp.S.Zero, self.scope.domain)
        work, params = Workspace([Claim.as_stated(own), *claims]), self.scope.params
        total, references = sp.zeros(len(params)), []
        # A check in matrices asks for more digits than a quadrature can afford.
        is_apart = any(part.scope.support.matrices for part in parts)
        for claim, old, part, size in zip(work.claims[1:], claims, parts, sizes, strict=True):
            apart = check.checked_apart(claim.result, old.reference, old.result)
            picks = sp.Matrix([[int(p.name == x.name) for x in params] for p in part.scope.params])
            total += size * picks.T * as_matrix(claim.result.expr) * picks
            coordinates = tuple(map(Coordinate, part.scope.params))
            references.append(
                (check.scaled(apart if is_apart else claim.reference, size), coordinates)
            )
        expr = squeeze(
            total.applyfunc(lambda x: work.tidied(x) if length(x) <= LONGEST_TIDIED else x)
        )
        steps = (*_of_parts(work.claims[1:]), step(_ADDED, sp.Symbol("I"), expr, axes=params))
        result = Result(expr, self.scope.domain, (*work.conditions,), (*work.where,), steps)
        is_exact = all(claim.result.exact for claim in claims)
        reference = Added(check.Rows.of(params), tuple(references))
        return Claim(replace(result, exact=is_exact), reference)


def _of_parts(
    claims: Sequence[Claim], what: str = "information", name: str = "I"
) -> Iterator[Step]:
    for k, claim in enumerate(claims, start=1):
        expr = claim.result.expr
        yield step(f"{what} of experiment {k}", label(f"{name}_{k}", expr), expr)
