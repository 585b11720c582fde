"""One observation of a model for each row of a design."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.entrywise.nodes import INDEX, general_entry
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import narrow
from symfisher.check.references.experiments import OverRows
from symfisher.declare import Scope, names
from symfisher.declare.expressions import read_abbreviations
from symfisher.declare.imaginary import by_parts
from symfisher.declare.syntax.clauses import Clause, read_clauses
from symfisher.derive.regression import conditions_for, inside_matrix, varies
from symfisher.derive.shapes import renamed
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model import changes
from symfisher.model.claims import Claim
from symfisher.model.experiments.design import Design
from symfisher.model.experiments.joint import Joint
from symfisher.model.experiments.joint_cumulants import RowCumulants
from symfisher.model.experiments.row_data import RegressionData
from symfisher.model.experiments.row_quantities import RowQuantities
from symfisher.model.experiments.words import Assembled, InWords, information_of, scope_in_vectors
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input
from symfisher.model.sources.base import A, HasDensity, Source, Values
from symfisher.model.sources.recorded.base import Scheme
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import Declaration


def regression(
    base: Source, predictors: Mapping[Input, Input], params: Input, given: Input, where: Input
) -> Source:
    """The parameters without a predictor are shared, and come first."""
    if not isinstance(predictors, Mapping) or not predictors:
        raise DeclarationError('Give the predictors by name, as in {"mu": "exp(X*b)"}.')
    base = _apart_from(base, [*read_clauses(given, "given"), *read_clauses(params, "params")])
    old = scope_in_vectors(base.scope)
    texts = {old.symbol(name): text for name, text in by_parts(old, predictors).items()}
    for symbol in texts:
        roles = {
            "the observation": symbol in old.support.symbols,
            "a vector or a matrix": symbol.is_Matrix,
            "a size": any(sp.Tuple(*m.symbol.shape).has(symbol) for m in old.domain.matrices),
        }
        for what in (role for role, is_so in roles.items() if is_so):
            raise DeclarationError(
                f"{symbol} is {what}. A predictor is for a scalar parameter or known symbol."
            )
    shared = tuple(p for p in old.params if p not in texts)
    own = {s: x for s, x in old.own_symbols.items() if s not in texts}
    rest = replace(old, domain=old.domain.without(texts), params=shared, own_symbols=own)
    rest = replace(rest, support=_without_limits(old.support, texts))
    rest = replace(rest, abbreviations=read_abbreviations(where))
    for name in (x.name for x in rest.symbols if names.find(x.name, rest.abbreviations)):
        raise DeclarationError(f"{name} is a symbol of the model. Choose another name in where=.")
    scope = rest.with_more(params, given, [*texts.values(), *rest.abbreviations.values()])
    read = {
        s: scope.read(text, f"the predictor of {s}", observations=False)
        for s, text in texts.items()
    }
    size = _rows_of(read)
    if unused := [p for p in scope.params[len(shared) :] if not sp.Tuple(*read.values()).has(p)]:
        raise DeclarationError(
            f"No predictor depends on {unused[0]}. Use it in one, or drop it from params."
        )
    values = {s.name: general_entry(x) if x.is_Matrix else x for s, x in read.items()}
    if isinstance(base, Regression) and base.design.size == size:
        return base.in_the_same_rows(scope, {s: values[s.name] for s in read})
    if isinstance(base, Regression) and base.design.size.is_Number and not size.is_Number:
        raise DeclarationError(
            f"This regression has {base.design.size} rows, and the new predictors have {size}. "
            f"For the same rows write {base.design.size} in place of {size}."
        )
    if _has_design_of(base, size):
        raise DeclarationError(
            f"One of these experiments has {size} rows already. Give it its predictors before "
            "joint(), or give the number of the new rows another name."
        )
    return Regression.of(scope, base, values, size, {})


def _has_design_of(source: Source, size: sp.Expr) -> bool:
    if isinstance(source, Joint):
        return any(_has_design_of(part, size) for part in source.parts)
    return isinstance(source, Regression) and source.design.size == size


def _apart_from(base: Source, clauses: Sequence[Clause]) -> Source:
    """A covariate may be called x, as most laws call their observation. That is then y."""
    taken = [clause.member for clause in clauses if clause.member]
    item = base.item if isinstance(base, Scheme) else base
    if not isinstance(item, ScalarLaw):
        return base
    for x in (x for x in item.scope.support.symbols if x.name in taken):
        new = {x: renamed(x, unused_name("y", [*item.scope.symbols, *map(sp.Symbol, taken)]))}
        item = item.with_law(*replace_symbols((item.scope, item.law), new))
    return base.on(item) if isinstance(base, Scheme) else item


def _without_limits(support: Domain, symbols: Mapping[sp.Basic, Input]) -> Domain:
    variables = tuple(v.without_limits_in(list(symbols)) for v in support.variables)
    constraints = tuple(c for c in support.constraints if not c.has(*symbols))
    return replace(support, variables=variables, constraints=constraints)


def _rows_of(predictors: Values) -> sp.Expr:
    sizes: dict[sp.Expr, sp.Basic] = {}
    for symbol, value in predictors.items():
        if not isinstance(value, sp.Expr) or (value.is_Matrix and value.cols != 1):
            shape = f"{value.rows} × {value.cols}" if value.is_Matrix else "a condition"
            raise DeclarationError(
                f"The predictor of {symbol} is {shape}, but must have one entry for each row, "
                'as "X*b" has with "X in R(N, k)" and "b in R(k)".'
            )
        sizes |= {sp.S(value.rows): symbol} if value.is_Matrix else {}
    if len(sizes) > 1:
        found = ", and ".join(f"that of {symbol} has {size}" for size, symbol in sizes.items())
        raise DeclarationError(f"The predictors need one number of rows, but {found}.")
    if not sizes:
        raise DeclarationError(
            'No predictor has rows. Declare a design, as in given="X in R(N, k)" or "z in R(N)", '
            "or call reparametrize()."
        )
    return next(iter(sizes))


class Regression(InWords):
    instead = "Ask the model of one row, or call fit()."

    def __init__(self, design: Design) -> None:
        super().__init__(design.scope)
        self.design = design

    @staticmethod
    def of(
        scope: Scope, base: Source, named: Mapping[str, sp.Basic], size: sp.Expr, arrays: Values
    ) -> Regression:
        """The base gets as its parameters just those symbols that move with the new ones."""
        if numbers := {name: x for name, x in named.items() if x.is_Number}:
            base = changes.with_values(base, (), numbers)
        own = scope_in_vectors(base.scope)
        values = {
            s: named[s.name] if s.name in named else scope.symbol(s) for s in own.domain.symbols
        }
        moving = [s for s in (*own.params, *values) if values[s].has(*scope.params)]
        base = _with_parameters(base, tuple(dict.fromkeys(moving)))
        values = {s: x for s, x in values.items() if x != s}
        valid = scope_in_vectors(replace(base.scope, domain=base.valid_domain)).domain
        needs = conditions_for(valid, values, scope.domain, size)
        domain = narrow(scope.domain, *(c for c in needs if not c.has(sp.MatrixExpr)))
        return Regression(Design(replace(scope, domain=domain), base, values, size, dict(arrays)))

    @property
    def declaration(self) -> Declaration:
        found, values = self.design.base.declaration, self.design.values
        shared = [sp.Eq(s, x, evaluate=False) for s, x in values.items() if not varies(x)]
        by_row = [
            sp.Eq(sp.IndexedBase(s.name)[INDEX], x, evaluate=False)
            for s, x in values.items()
            if varies(x) and str(getattr(x, "parent", "")) != s.name
        ]
        lists = (("with", shared), ("with, in each row,", by_row))
        return (*found, *((label, sp.Tuple(*own)) for label, own in lists if own))

    @property
    def arrays(self) -> Values:
        return {**self.design.base.arrays, **self.design.arrays}

    def abilities(self, kind: type[A]) -> Iterator[A]:
        yield from super().abilities(kind)
        if isinstance(self._data, kind):
            yield self._data
        elif isinstance(rows := RowQuantities(self.design), kind) and self.design.base.has(kind):
            yield rows
        elif isinstance(total := RowCumulants(self.design), kind) and self.design.base.has(kind):
            yield total

    @cached_property
    def _data(self) -> RegressionData:
        return RegressionData(self.design, self)

    def derive_information(self) -> Assembled:
        design = self.design
        one, rows, each, bindings = design.carried(information_of(design.base), design.scope)
        assert one.blocks is not None
        metric = rows.summed(one.blocks.form, design.coordinates(bindings))
        reference = OverRows(check.Rows(()), each, one.blocks.form.coordinates)
        return Assembled(self.scope, metric, bindings, reference)

    def changed(self, scope: Scope, values: Values) -> Source:
        design = self.design
        own = scope_in_vectors(design.base.scope).domain.symbols
        named = {s.name: replace_symbols(design.values.get(s, s), values) for s in own}
        size, arrays = replace_symbols((design.size, design.arrays), values)
        return Regression.of(scope, design.base, named, size, arrays)

    def in_the_same_rows(self, scope: Scope, values: Values) -> Source:
        """More predictors, for symbols that the rows have shared so far."""
        if any(x.has(*values) for x in sp.Tuple(*self.design.values.values()).atoms(sp.MatrixExpr)):
            raise inside_matrix()
        return self.changed(scope, values)

    def with_covariates(self, given: Input) -> tuple[Source, Input]:
        if not any(clause.within for clause in read_clauses(given, "given")):
            return self, given
        return self.changed(self.design.scope.with_given(given), {}), None

    def fixed(self, scope: Scope, values: Values) -> Source:
        if arrays := {s: x for s, x in values.items() if reading.is_written(x)}:
            design = replace(self.design, arrays=self.design.arrays | arrays)
            return Regression(design).changed(scope, {})
        return self.changed(reading.with_values(scope, values), values)

    def in_each_row(self, derive: Callable[[Source, Scope], Claim], scope: Scope) -> Claim:
        return RowQuantities(self.design).column(derive, scope)

    def for_each_row(self, change: Callable[[Source], Source]) -> Source:
        design, scope = self.design, self.scope
        base = design.base.for_each_row(change)
        before = [s.name for s in design.base.scope.domain.symbols]
        own = scope_in_vectors(base.scope)
        added = own.domain.without([s for s in own.domain.symbols if s.name in before])
        taken = [symbol.name for symbol in scope.domain.symbols]
        found = {s: self._in_a_row(s) for s in added.symbols if names.find(s.name, taken)}
        values = design.values | found
        support = _without_limits(own.support, values)
        scope = replace(scope, domain=scope.domain + added.without(list(found)), support=support)
        named = {s.name: x for s, x in values.items()}
        return Regression.of(scope, base, named, design.size, design.arrays)

    def _in_a_row(self, name: sp.Basic) -> sp.Basic:
        """What a known symbol of the regression is to one row, as a limit or a count."""
        symbol = self.scope.symbol(name)
        if symbol in self.scope.params or getattr(symbol, "shape", None) not in (
            None,
            (self.design.size, 1),
        ):
            raise DeclarationError(
                f"{symbol} cannot say what a row records. That takes a known scalar, or a known "
                f'vector with an entry for each row, as in given="c in R({self.design.size})".'
            )
        return general_entry(symbol) if symbol.is_Matrix else symbol


def _with_parameters(base: Source, params: tuple[sp.Basic, ...]) -> Source:
    """A known symbol becomes a parameter only where the whole density says how it acts."""
    if promoted := [s for s in params if s not in base.scope.params]:
        law = next(base.abilities(ScalarLaw), None)
        if promoted[0].is_integer:
            raise DeclarationError(f"{promoted[0]} is an integer, so no parameter can move it.")
        if law is not base or not base.has(HasDensity):
            raise NoClosedFormError(
                f"{promoted[0]} is known in this model, and its predictor has parameters. "
                "Declare it in params= of the model for one row."
            )
        assert law is not None
        scope = replace(base.scope, params=params)
        return law.with_law(scope, replace(law.law, params=params))
    known = [s for s in base.scope.params if s not in params]
    return changes.with_values(base, known, {}) if known else base
