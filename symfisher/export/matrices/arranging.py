"""An arrangement of a formula on arrays that needs no bound on its error.

The formula is taken apart into three layers. Predictors such as X b, and the whitening of a series,
round no worse than the data do. The terms of each row, and the formula in their totals, are scalar
formulas, which `shortest` arranges. What is left to see is that no sum cancels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.records import map_record, replace_symbols
from symfisher.algebra.scalar.signs import sign_of
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.ranges import LARGEST, Interval, assumed_interval
from symfisher.evaluate.accuracy.variants import Input, numbered
from symfisher.evaluate.arguments import shape_of
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.matrices.arrays import nodes as on
from symfisher.evaluate.matrices.arrays.nodes import Operation, rank_of, symbol_of_rank
from symfisher.evaluate.matrices.arrays.vectorising import apart, as_symbol
from symfisher.evaluate.matrices.stable import with_differences_joined
from symfisher.evaluate.portable.lowering import written_out
from symfisher.export.matrices.patterns import (
    cells_of,
    contrast_in,
    in_powers_of,
    parts_of,
    predictors_in,
    squared_rows,
    whitened_line,
    with_cells,
    with_totals_joined,
)
from symfisher.export.short import shortest
from symfisher.result import Alias, Quantity, Result

_LOST_RANK = sp.Float("1e-29")  # a spread below this share of the squares is rounding
_MOST_OPERATIONS = 300
_LARGEST_DATUM = sp.Float("1e30")
_TINY = sp.Float("1e-290")  # a total below this may have lost digits to underflow


@dataclass(frozen=True)
class ArrayForm:
    """A value in the operations on arrays. If it `has_poles`, an infinite entry is to be nan."""

    value: sp.Expr
    conditions: tuple[sp.Basic, ...]
    where: tuple[Alias, ...]
    has_poles: bool = False
    notes: Sequence[str] = ()

    def atoms(self, kind: type) -> set[sp.Basic]:
        return sp.Tuple(self.value, *self.conditions, *(d.expr for d in self.where)).atoms(kind)

    def changed(self, change: Callable[[sp.Basic], sp.Basic]) -> ArrayForm:
        return map_record(self, change)


def arranged(form: ArrayForm, result: Result, inputs: Sequence[Input]) -> ArrayForm:
    """Raises NotPortableError if there is no such arrangement."""
    exprs, where = written_out([form.value, *form.conditions], form.where)
    _require(not where and sp.count_ops(exprs[0]) <= _MOST_OPERATIONS)
    value, *conditions = map(with_differences_joined, exprs)
    return _Arranging(result, inputs).form(value, conditions)


def _refusal() -> NotPortableError:
    return NotPortableError("it needs a bound on its error")


def _require(test: object) -> None:
    if not test:
        raise _refusal()


class _Arranging:
    def __init__(self, result: Result, inputs: Sequence[Input]) -> None:
        self._inputs = {as_symbol(x.symbol): x for x in inputs}
        self._index = result.index
        self._taken = {x.name for x in inputs}
        self._is_information = result.about.quantity is Quantity.INFORMATION
        self._is_information &= not result.about.is_part
        self._variables = {v.symbol: v for v in result.valid_domain.variables if v.symbol.is_Symbol}
        self._constraints = result.valid_domain.constraints
        for symbol in filter(rank_of, self._inputs):
            low, high = (
                sp.Rational(x) if abs(x) < LARGEST else x * sp.oo
                for x in self._inputs[symbol].interval
            )
            self._variables[symbol] = Variable(symbol, sp.floor(low), sp.ceiling(high), True, True)
        self._names: dict[sp.Expr, sp.Symbol] = {}
        self._where: list[Alias] = []
        self._conditions: list[sp.Basic] = []
        self._guarded: set[sp.Symbol] = set()  # totals that a condition keeps from 0
        self._scalars: dict[sp.Expr, sp.Symbol] = {}
        self._has_poles = False

    def form(self, value: sp.Expr, conditions: Sequence[sp.Basic]) -> ArrayForm:
        inverted = {x.args[0] for x in value.atoms(on.inverse, on.solve, on.det)}
        conditions = [c for c in conditions if not any(c == _definite(x) for x in inverted)]
        margins, others = sp.sift(_conjuncts(conditions), _is_on_totals, binary=True)
        _require(not any(c.has(on.definite, on.banded_definite, on.eigenvalues) for c in others))
        cells = cells_of(value)
        wanted = [self._with_row_variables(x) for x in (*cells, *(c.gts - c.lts for c in margins))]
        wanted = [self._by_roots(x if self._is_sound(x) else with_totals_joined(x)) for x in wanted]
        if not all(map(self._is_sound, wanted)):
            wanted = self._centred(wanted)
        wanted = [x if self._is_sound(x) else self._as_one_total(x) for x in wanted]
        found = dict(zip(cells, map(self._computed, wanted), strict=False))
        for condition, margin in zip(margins, wanted[len(cells) :], strict=True):
            totals = margin.free_symbols & {*self._names.values()} - self._guarded
            if totals or parts_of(margin) or self._sign(margin) != 1:
                compare = sp.Gt if condition.rel_op in "<>" else sp.Ge
                self._conditions.append(compare(self._computed(margin), 0, evaluate=False))
        everything = (*others, *self._conditions)
        form = ArrayForm(with_cells(value, found), everything, tuple(self._where), self._has_poles)
        return self._with_scalar_forms(form)

    def _named(
        self, expr: sp.Expr, name: str = "", is_positive: bool = False, rank: int | None = None
    ) -> sp.Symbol:
        """Gives a symbol for the value. Without a name, the printer chooses one."""
        if expr not in self._names:
            while name in self._taken:
                name += "_2"
            self._taken |= {name} - {""}
            facts = {"nonnegative" if is_positive else "real": True}
            rank = rank_of(expr) if rank is None else rank
            symbol = self._names[expr] = symbol_of_rank(rank, name, is_new=True, **facts)
            self._where.append(Alias(symbol, expr))
            self._variables[symbol] = Variable(
                symbol, sp.S.Zero if is_positive else -sp.oo, lower_closed=is_positive
            )
        return self._names[expr]

    def _is_data(self, x: sp.Basic) -> bool:
        is_constant = isinstance(x, on.repeated) and x.args[0] == 1
        return is_constant or x in self._inputs or x in self._names.values()

    def _with_row_variables(self, expr: sp.Expr) -> sp.Expr:
        changes = {}
        for x in sp.ordered(expr.atoms(on.matmul, on.innovations)):
            if all(map(self._is_data, x.args)) and x.spelling in ("matmul_21", "innovations"):
                changes[x] = self._named(x, _name_for(x))
        expr = expr.xreplace(changes)
        names = {x: self._named(x, "z", self._sign(x) == 1) for x in predictors_in(expr)}
        names |= {-x: -name for x, name in names.items()}
        calls = (x for x in expr.atoms(sp.Function) if not names.keys().isdisjoint(x.args))
        return expr.xreplace(
            {
                x: x.func(*(names.get(a, a) for a in x.args))
                for x in calls
                if not isinstance(x, Operation)
            }
        )

    def _by_roots(self, expr: sp.Expr) -> sp.Expr:
        """Takes a determinant, or a variance from an inverse, from the root of that inverse."""
        if found := squared_rows(expr):
            factor, matrix, weights = found
            scale, root = self._inverse_root(matrix)
            rows = (self._shortest(g) * on.row_of(root, i) for i, g in weights.items())
            return factor * self._named(on.total(sp.Add(*rows) ** 2) / scale, "", True)
        for power in (x for x in sp.Mul.make_args(expr) if isinstance(x.as_base_exp()[0], on.det)):
            determinant, exponent = power.as_base_exp()
            scale, root = self._inverse_root(determinant.args[0])
            logarithm = on.total(sp.log(scale / on.diagonal(root) ** 2))
            expr = expr.xreplace({power: self._named(sp.exp(exponent * logarithm), "", True)})
        return expr

    def _domain(self, symbols: set[sp.Basic]) -> Domain:
        """Limits in other symbols are dropped, which can only make a test harder."""
        variables = []
        for v in (v for v in self._variables.values() if v.symbol in symbols):
            low, high = (x.free_symbols <= symbols for x in (v.lower, v.upper))
            variables.append(
                replace(v, lower=v.lower if low else -sp.oo, upper=v.upper if high else sp.oo)
            )
        known = tuple(c for c in self._constraints if c.free_symbols <= symbols and c.is_Relational)
        return Domain(tuple(variables), known)

    def _sign(self, expr: sp.Expr) -> int | None:
        """Squares and inverses count as positive, and other operations have no known sign."""
        signs = {x: self._sign_of_part(x) for x in parts_of(expr)}
        masks = {
            x: sign * sp.Dummy(positive=True) if sign else sp.Dummy(real=True)
            for x, sign in signs.items()
        }
        expr = expr.xreplace(masks)
        own = tuple(
            Variable(x, sp.S.Zero if x.is_positive else -sp.oo)
            for m in masks.values()
            for x in m.free_symbols
        )
        return sign_of(expr, self._domain(expr.free_symbols) + Domain(own))

    def _sign_of_part(self, part: Operation) -> int | None:
        if isinstance(part, on.weighted_gram):
            return self._sign(part.args[1])
        if isinstance(part, on.total):
            return 1 if contrast_in(part) else self._sign(part.args[0])
        return 1 if isinstance(part, on.gram) else None

    def _is_sound(self, expr: sp.Expr, is_whole: bool = True) -> bool:
        """Whether its parts cannot cancel, among themselves or within."""
        if not parts_of(expr) or expr in self._names.values():
            return True
        if isinstance(expr, Operation):
            is_benign = not isinstance(expr, on.total) or self._is_benign(expr.args[0])
            return bool(self._sign_of_part(expr) or (is_whole and is_benign))
        if expr.is_Add:
            signs = {self._sign(term) for term in expr.args}
            return signs in ({1}, {-1}) and all(self._is_sound(x, False) for x in expr.args)
        if expr.is_Pow:
            return bool(expr.exp.is_Rational) and self._is_sound(expr.base, False)
        # In a product of two arrays or totals, one could hide that the other has left the doubles.
        factors = [x for x in expr.args if parts_of(x) or rank_of(x)]
        return bool(expr.is_Mul) and len(factors) == 1 and self._is_sound(factors[0], is_whole)

    def _is_benign(self, term: sp.Expr) -> bool:
        """Whether a total of terms with both signs loses no more than the rule allows.

        Off the diagonal of an information it is measured against the diagonal. A term that is a
        polynomial in the data changes by as much as its rounding error when those are rounded.
        """
        data = (x for x in term.free_symbols if rank_of(x))
        return self._is_information or any(term.is_polynomial(x) for x in data)

    def _as_one_total(self, expr: sp.Expr) -> sp.Expr:
        """Joins a linear combination of totals, so that each row cancels on its own."""
        totals = list(sp.ordered(parts_of(expr)))
        _require(all(isinstance(x, on.total) and not parts_of(x.args[0]) for x in totals))
        _require(len({self._length(x) for x in totals}) == 1 and not rank_of(expr))
        masks = [sp.Dummy() for _ in totals]
        plain = expr.xreplace(dict(zip(totals, masks, strict=True)))
        _require(not any(plain.diff(mask).has(*masks) for mask in masks))
        term = sp.Add(*(plain.diff(m) * x.args[0] for m, x in zip(masks, totals, strict=True)))
        if rest := plain.xreplace(dict.fromkeys(masks, 0)):
            term += rest / self._length(term)
        scale, term = apart(sp.factor_terms(sp.together(term)))
        _require(self._is_sound(found := scale * on.total(term)))
        return found

    def _length(self, term: sp.Expr) -> sp.Expr:
        meanings = {d.symbol: d.expr for d in self._where}
        x = next(x for x in sp.ordered(term.free_symbols) if rank_of(x))
        while x not in self._inputs and not isinstance(x, on.repeated):
            x = meanings.get(x) or next(arg for arg in x.args if rank_of(arg))
        return x.args[1] if x.args else shape_of(self._inputs[x].symbol, self._index)[0]

    def _centred(self, exprs: list[sp.Expr]) -> list[sp.Expr]:
        """Writes the totals of w, w x and w x² by the mean of x and the spread about it."""
        totals = [x for x in sp.ordered(parts_of(sp.Tuple(*exprs))) if isinstance(x, on.total)]
        meanings = {d.symbol: d.expr for d in self._where}
        for first, second in permutations(totals, 2):
            x, weight = second.args[0] / first.args[0], first.args[0] ** 2 / second.args[0]
            if first.args[0].is_Mul and x.is_Mul and (line := whitened_line(x, meanings)):
                (data, r), length = line.args, self._length(x)
                mass = (length - r * (length - 2)) / (1 + r)
                mean = self._named(first / on.total(weight), "mean", rank=0)
                spread = on.total(on.innovations(data - mean, r) ** 2)
            elif x in self._inputs and rank_of(x) and weight == 1:
                mass = self._length(x)
                mean = self._named(first / mass, "mean")
                spread = on.total((x - mean) ** 2)
            elif (
                x in self._inputs
                and rank_of(x)
                and on.total(weight) in totals
                and self._sign(weight) == 1
            ):
                w = self._row_term(weight, "w")
                mass = self._named(on.total(w), is_positive=True)
                mean = self._named(on.total(w * x) / mass, "mean")
                # With uneven weights, the rounding of the mean could drown the spread.
                spread = on.total(w * (x - mean) ** 2) - on.total(w * (x - mean)) ** 2 / mass
            else:
                continue
            spread = self._named(spread, "squares", is_positive=True)
            changes = {first: mean * mass, second: spread + mean**2 * mass, on.total(weight): mass}
            found = [in_powers_of(e.xreplace(changes), spread, mass) for e in exprs]
            if any(sp.denom(e).has(spread) for e in found):
                self._guarded |= {spread, mass}
                noise = _LOST_RANK * mass * mean**2 + (_TINY if mass in self._names.values() else 0)
                self._conditions.append(sp.Gt(spread, noise, evaluate=False))
            _require(all(self._is_free_of_cancellation(e, (spread, mass)) for e in found))
            return found
        return exprs

    def _is_free_of_cancellation(self, expr: sp.Expr, totals: Sequence[sp.Expr]) -> bool:
        sums = (
            x for x in expr.atoms(sp.Add) if x.has(*(t for t in totals if isinstance(t, sp.Dummy)))
        )
        return all({self._sign(term) for term in x.args} in ({1}, {-1}) for x in sums)

    def _computed(self, expr: sp.Expr) -> sp.Expr:
        """Puts the arranged form for each part, and for each coefficient of those."""
        totals = [x for x in self._names.values() if x.is_nonnegative and not rank_of(x)]

        def is_scalar(x: sp.Expr) -> bool:
            return not (parts_of(x) or x.has(*totals))

        if is_scalar(expr) or expr.is_Atom:
            return self._shortest(expr)
        if isinstance(expr, Operation):
            return self._part(expr)
        if expr.is_Pow:
            base = self._computed(expr.base)
            if expr.base not in self._guarded and expr.exp < 0:
                self._conditions.append(sp.Gt(sp.Abs(base), _TINY, evaluate=False))
            return base**expr.exp
        scalars, others = sp.sift(expr.args, is_scalar, binary=True)
        return expr.func(self._shortest(expr.func(*scalars)), *map(self._computed, others))

    def _part(self, part: sp.Expr) -> sp.Expr:
        if isinstance(part, on.eye | on.filled | on.repeated):
            _require(part.args[0].is_Atom)
            return part
        first, *rest = part.args
        if isinstance(part, on.total) and (contrast := contrast_in(part)):
            scale, root = self._inverse_root(contrast[0])
            return on.total(on.matmul(self._row_term(contrast[1], ""), root) ** 2) / scale
        if isinstance(part, on.total | on.diag):
            _require(not parts_of(first))
            return part.func(self._with_powers_apart(first))
        if isinstance(part, on.entry) and isinstance(first, on.inverse):
            return on.entry(self._named(self._part(first), "inverse"), *rest)
        if isinstance(part, on.inverse):
            scale, root = self._inverse_root(first)
            return on.matmul(root, on.transposed(root)) / scale
        if isinstance(part, on.weighted_gram) and self._is_data(first):
            return on.weighted_gram(first, self._row_term(rest[0], "w"))
        if isinstance(part, on.matmul) and part.spelling == "matmul_12" and self._is_data(rest[0]):
            return on.matmul(self._row_term(first, ""), *rest)
        _require(isinstance(part, on.gram) and self._is_data(first))
        return part

    def _with_powers_apart(self, term: sp.Expr) -> sp.Expr:
        """The totals of w, w x and w x² then share w. A limit on x keeps an underflow harmless."""

        def is_power(factor: sp.Expr) -> bool:
            base, exponent = factor.as_base_exp()
            return bool(self._is_data(base) and exponent.is_Integer and 0 < exponent <= 4)

        powers, others = sp.sift(sp.Mul.make_args(term), is_power, binary=True)
        for x in (power.as_base_exp()[0] for power in powers if others):
            self._conditions.append(
                _at_all_rows(sp.Le(sp.Abs(x, evaluate=False), _LARGEST_DATUM, evaluate=False))
            )
        divisors = sp.denom(term).atoms(sp.Add) if powers else ()
        self._has_poles |= any(not x.as_coeff_Add()[0] for x in divisors)  # w alone may overflow
        return sp.Mul(*powers, self._shortest(sp.Mul(*others)))

    def _row_term(self, term: sp.Expr, name: str) -> sp.Expr:
        _require(not parts_of(term))
        return term if term.is_Symbol else self._named(self._shortest(term), name, rank=1)

    def _inverse_root(self, matrix: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Gives s and T, for which the inverse is T Tᵀ / s."""
        scale, gram = apart(matrix)
        _require(isinstance(gram, on.gram | on.weighted_gram) and self._sign(matrix) == 1)
        _require(self._is_data(design := gram.args[0]) and self._sign(scale) == 1)
        if gram.args[1:]:
            design = on.scaled_rows(sp.sqrt(self._row_term(gram.args[1], "w")), design)
        return self._shortest(scale), self._named(on.inverse_root(design), "root")

    def _shortest(self, expr: sp.Expr) -> sp.Expr:
        """Gives a placeholder, so that one search serves all the scalar formulas."""
        placeholder = symbol_of_rank(rank_of(expr), "", is_new=True)
        return expr if expr.is_Atom else self._scalars.setdefault(expr, placeholder)

    def _with_scalar_forms(self, form: ArrayForm) -> ArrayForm:
        if not (count := len(exprs := list(self._scalars))):
            return form
        domain = self._domain(sp.Tuple(*exprs).free_symbols)
        cells = Cells(exprs, list(range(count)), (count,), [(k, k) for k in range(count)])
        result = Result(sp.ImmutableMatrix(exprs), domain)
        inputs = numbered(domain.symbols, domain)
        if (short := shortest(result, cells, inputs)) is None:
            raise _refusal()
        form = replace_symbols(form, dict(zip(self._scalars.values(), short.exprs, strict=True)))
        by_rows = {d.symbol for d in short.where if rank_of(d.expr)}
        declared = {x.symbol: x.interval for x in inputs}
        tests = (
            _at_all_rows(test) if rank_of(x) or x in by_rows else test
            for x, limits in short.limits.items()
            for test in _within(x, limits, declared.get(x) or assumed_interval(x))
        )
        where, has_poles = (*form.where, *short.where), form.has_poles or short.has_poles
        return ArrayForm(form.value, (*form.conditions, *tests), where, has_poles, short.notes)


def _within(x: sp.Expr, limits: Interval, declared: Interval) -> Iterator[sp.Basic]:
    """Gives those limits that are narrower than the declared ones."""
    if limits.low == -limits.high and limits.high < declared.high:
        yield sp.Le(sp.Abs(x, evaluate=False), sp.Float(limits.high), evaluate=False)
        return
    if limits.low > declared.low:
        yield sp.Ge(x, sp.Float(limits.low), evaluate=False)
    if limits.high < declared.high:
        yield sp.Le(x, sp.Float(limits.high), evaluate=False)


def _name_for(variable: Operation) -> str:
    if isinstance(variable, on.matmul):
        return "z"
    return "white_ones" if isinstance(variable.args[0], on.repeated) else ""


def _positive(x: sp.Expr) -> sp.Basic:
    return sp.Gt(x, 0, evaluate=False)


def _at_all_rows(test: sp.Basic) -> sp.Basic:
    return _positive(on.at_all_rows(test))


def _definite(matrix: sp.Expr) -> sp.Basic:
    return _positive(on.definite(matrix))


def _conjuncts(conditions: Sequence[sp.Basic]) -> list[sp.Basic]:
    return [x for c in conditions for x in (c.args if isinstance(c, sp.And) else [c])]


def _is_on_totals(condition: sp.Basic) -> bool:
    """Whether it compares totals, and does not only count the rows that fail a test."""
    totals = condition.atoms(on.total)
    if all(isinstance(x.args[0], sp.Piecewise) for x in totals):
        return False
    _require(isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le))
    return True
