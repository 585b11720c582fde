"""Models of observations that are independent but not identical."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.sequences import entries_of, size_of, totals_in, with_shared_parts
from symfisher.check.references.indexed import (
    CheckedFormula,
    Total,
    require_late_densities,
    with_small_covariates,
)
from symfisher.declare import Law, Scope
from symfisher.derive.indexed import rank, totals
from symfisher.derive.indexed.conditions import along_index, where_valid
from symfisher.derive.indexed.gaps import at_every_observation, short_of_poles
from symfisher.derive.indexed.predictor import in_its_predictor, through_predictor
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix
from symfisher.errors import SymfisherError
from symfisher.model.origins import Claim, Declared, Origin
from symfisher.result import About, Alias, Result

MOST_QUADRATURES = 100  # over the entries and the observations, at one point
TYPICAL_SIZE = 6


@dataclass(frozen=True)
class Indexed:
    """Totals the answers of `one`, the origin of one observation. Moments stay those of one.

    `changed` and `redeclared` give origins of one observation, for `over_index` to wrap again.
    """

    one: Origin
    index: Variable
    sequences: tuple[sp.Symbol, ...]

    @cached_property
    def law(self) -> Law:
        return replace(self.one.law, index=self.index, sequences=self.sequences)

    @property
    def log_likelihood(self) -> sp.Expr:
        return self.one.log_likelihood

    @cached_property
    def information(self) -> Claim:
        return _total(self._where_valid(self.information_of_one), self.index, self.sequences)

    @cached_property
    def information_of_one(self) -> Claim:
        if isinstance(self.one, Declared) and (found := in_its_predictor(self.one.law)):
            with suppress(SymfisherError):  # the model may need narrower limits on its predictor
                check.require_density(found[0])
                result = through_predictor(Declared(found[0]).information.result, found[1])
                return Claim(result, check.information_of(self.one.law))
        return self.one.information

    def score(self) -> Claim:
        return self._of_the_data(self.one.score())

    def observed_information(self) -> Claim:
        return self._of_the_data(self.one.observed_information())

    def _of_the_data(self, claim: Claim) -> Claim:
        sequences = (*self.sequences, *self.law.support.symbols)
        return _total(self._where_valid(claim), self.index, sequences)

    @cached_property
    def _validity(self) -> tuple[sp.Basic, ...]:
        """A declaration is tested at the first indices only, so the later ones are seen to here."""
        law = self.one.law
        poles = short_of_poles(law, self.index)
        # A change of parameters has carried over the limits of the law that it started from.
        source = (
            self.one.parent[0] if isinstance(self.one, Declared) and self.one.parent else self.one
        )
        if not sp.Tuple(source.law.density, *source.law.support.conditions).has(self.index.symbol):
            return poles
        conditions = (*where_valid(law, self.index), *poles)
        require_late_densities(law, self.index, conditions)
        return conditions

    def _where_valid(self, claim: Claim) -> Claim:
        conditions = tuple(dict.fromkeys((*claim.result.conditions, *self._validity)))
        return Claim(replace(claim.result, conditions=conditions), claim.reference)

    def expectation(self, statistic: sp.Basic, domain: Domain) -> Claim:
        return self._where_valid(self.one.expectation(statistic, domain))

    def covariance(self, statistic: sp.Basic, domain: Domain) -> Claim:
        return self._where_valid(self.one.covariance(statistic, domain))

    def changed(self, change: Change) -> Origin:
        return self.one.changed(change)

    def redeclared(self, law: Law) -> Origin:
        return self.one.redeclared(replace(law, index=None, sequences=()))


def over_index(one: Origin, scope: Scope) -> Origin:
    return Indexed(one, scope.index, scope.sequences) if scope.index else one


def totalled(claim: Claim, scope: Scope) -> Claim:
    """A quantity that adds over independent observations, from that of one."""
    return _total(claim, scope.index, scope.sequences) if scope.index else claim


def _total(claim: Claim, index: Variable, sequences: tuple[sp.Symbol, ...]) -> Claim:
    one, reference = claim
    size = size_of(index) if size_of(index).is_Integer else TYPICAL_SIZE
    # Past this much work, the one-observation formula is checked once, and then added up itself.
    if size * len(as_matrix(one.expr)) > MOST_QUADRATURES:
        each = at_every_observation(one, index)
        tried = replace(each, domain=with_small_covariates(one.domain, sequences))
        if check.quick(tried, reference).ok:
            reference = CheckedFormula(each.expr, reference.route)
    return Claim(totals.total(one, index, sequences), Total(reference, index, sequences))


def invertible(information: Claim, origin: Origin) -> Claim:
    """The information in a form that shows its rank, where there are enough observations."""
    if not isinstance(origin, Indexed):
        return information
    one, index, sequences = origin.information_of_one.result, origin.index, origin.sequences
    result = rank.with_rank_and_size(information.result, one, index, sequences)
    return Claim(result, information.reference)


def as_shown(result: Result, scope: Scope) -> Result:
    """With z[i] for each sequence z, and without the index if nothing depends on it."""
    if (index := scope.index) is None:
        return result
    held = [d for d in result.where if isinstance(d, Alias) and d.symbol.is_Dummy]
    where = tuple(d for d in result.where if d not in held)
    result = replace(result, expr=totals.with_upright_divisors(result.expr), where=where)
    result = result.renamed({alias.symbol: alias.expr for alias in held}) if held else result
    sequences = [
        s for s in (*scope.sequences, *scope.support.symbols) if s in result.domain.symbols
    ]
    entries = entries_of(sequences, index)
    result = replace(
        result.renamed(with_shared_parts(entries, result.written)),
        about=_about(result.about, index, entries),
    )
    result = along_index(result, index)
    written = result.written
    if index.symbol not in written.free_symbols:
        variables = tuple(v for v in result.domain.variables if v.symbol != index.symbol)
        result = replace(result, domain=replace(result.domain, variables=variables))
    is_plain = not sequences and not totals_in(written, index)
    if is_plain and not sp.Tuple(*result.valid_domain.conditions).has(index.symbol):
        return result
    return replace(result, index=index)


def _about(about: About, index: Variable, entries: dict[sp.Basic, sp.Basic]) -> About:
    return replace(
        about,
        of=None if about.of is None else about.of.xreplace(entries),
        size=None if about.size is None else about.size * size_of(index),
        declaration=tuple((label, part.xreplace(entries)) for label, part in about.declaration),
        support=Domain(tuple(v.substituted(entries) for v in about.support.variables)),
        known=tuple(entries.get(s, s) for s in about.known if s != index.symbol),
    )


def range_of(scope: Scope) -> str:
    assert scope.index is not None
    index, sequences = scope.index, ", ".join(map(str, scope.sequences))
    along = f", with the sequences {sequences}" if sequences else ""
    return f"independently for {index.symbol} in {index.lower}..{index.upper}{along}"
