"""The formulas of one observation, carried to the rows of a design and added over them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.calculus import Coordinate, Steps, differential, leftwards, rightwards
from symfisher.algebra.matrix.conditions import at_every_entry
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, Indexwise, entry_of
from symfisher.algebra.matrix.entrywise.words import sum_over_index
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import inner, product
from symfisher.algebra.matrix.words import Words, hide_matrices, mask_with_signs
from symfisher.algebra.names import numbered_names, unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import derivative, with_own_bound_symbols
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.likelihood import require_no_steps
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.family import inherited_conditions
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError
from symfisher.result import Alias, Definition, Result, step

Values = Mapping[sp.Basic, sp.Basic]

LONGEST_TIDIED = 250  # a longer entry was tidied once, and a second search seldom pays
_SHORT, _LONG, _MOST_WRITTEN_OUT = 12, 30, 8


def varies(expr: sp.Basic) -> bool:
    """Whether it differs from row to row."""
    return INDEX in expr.free_symbols


def column_of(entry: sp.Expr, size: sp.Expr) -> sp.MatrixExpr:
    """The vector with this general entry."""
    return entry.parent if getattr(entry, "indices", ()) == (INDEX, 0) else Entries(size, entry)


def conditions_for(
    old: Domain, values: Values, domain: Domain, size: sp.Expr
) -> tuple[sp.Basic, ...]:
    """What it takes, beyond `domain`, for the values of some symbols of `old` to lie in it."""
    scalars = {s: x for s, x in values.items() if not s.is_Matrix}
    plain, leaves = _masked(scalars, domain)
    within = _with_leaves(domain, leaves)
    tied, free = sp.sift(old.constraints, lambda c: c.has(sp.MatrixExpr), binary=True)
    plain_old = Domain(old.variables, tuple(free))
    change = Change.between(plain_old, (), plain, (), within)
    found = [c for c in change.domain.conditions if c not in within.conditions]
    found += essential([c for c in plain_old.conditions if not c.has(*values)], within)
    found = [*replace_symbols(tuple(found), leaves), *replace_symbols(tuple(tied), values)]
    counts = (x for s, x in scalars.items() if s.is_integer and not x.is_integer)
    found += (sp.Eq(x, sp.floor(x, evaluate=False), evaluate=False) for x in counts)
    matrices = {s: x for s, x in values.items() if s.is_Matrix and s != x}
    if matrices:
        found += inherited_conditions(Domain(matrices=old.matrices), matrices, Words(domain))
    return tuple(dict.fromkeys(at_every_entry(c, size) if varies(c) else c for c in found))


def _masked(values: Values, domain: Domain) -> tuple[dict, dict[sp.Basic, sp.Basic]]:
    """The values with a symbol for each entry of a matrix, and the way back."""
    plain, back = mask_with_signs(sp.Tuple(*values.values()), domain)
    named = {m: sp.Symbol(str(x).replace(", 0]", "]"), **m.assumptions0) for m, x in back.items()}
    leaves = {named[mask]: x for mask, x in back.items()}
    return dict(zip(values, plain.xreplace(named), strict=True)), leaves


def inside_matrix() -> NoClosedFormError:
    return NoClosedFormError(
        "A symbol inside a vector or a matrix cannot have a predictor. Give all the predictors in "
        "one call, or declare the model with index=."
    )


def _with_leaves(domain: Domain, leaves: Iterable[sp.Symbol]) -> Domain:
    variables = (Variable(x, sp.S.Zero if x.is_positive else -sp.oo) for x in leaves)
    return replace(domain, matrices=()).extended(*variables)


class Rowwise:
    """A result about one observation, whose symbols take `values` that may differ by row.

    What differs by row is named once, as a vector in `where`.
    """

    def __init__(self, one: Result, values: Values, domain: Domain, size: sp.Expr) -> None:
        self.one, self.domain, self.size = one, domain, size
        self.conditions = conditions_for(narrow(one.domain, *one.conditions), values, domain, size)
        self.where: list[Definition] = []
        moving = [symbol for symbol, x in values.items() if varies(x)]
        if any(vector.has(*moving) for vector in one.written.atoms(Indexwise)):
            raise inside_matrix()
        tested = (d for d in needed(one.where, *one.conditions) if isinstance(d, Alias))
        for alias in (d for d in tested if d.symbol.is_Symbol and d.expr.has(*moving)):
            raise NoClosedFormError(
                f"The formula for one observation has a condition that rests on {alias.symbol}, "
                "which would differ by row. Put the predictor on another parameter, or use joint()."
            )
        # The old symbols get other names meanwhile, since the new ones may reuse theirs.
        self._held = {s: sp.Dummy(s.name, **s.assumptions0) for s in values if not s.is_Matrix}
        self._values = values
        self._plain, self._leaves = _masked({s: values[s] for s in self._held}, domain)
        self._back = {s: x for s, x in values.items() if s.is_Matrix} | self._leaves
        for symbol, held in self._held.items():
            self._back[held] = self._named(symbol.name, values[symbol])
        for definition in one.where:
            self._define(definition)
        own = replace_symbols(one.valid_domain.split(list(self._held))[0], self._held)
        self._tidying = _with_leaves(domain, self._leaves) + replace(own, constraints=())

    def result(self, expr: sp.Basic, rule: str) -> Result:
        last = step(rule, label("F", expr), expr)
        where = needed(self.where, expr, *self.conditions)
        found = Result(expr, self.domain, self.conditions, where, (*self.one.steps, last))
        return replace(found, is_mean_of_logarithm=self.one.is_mean_of_logarithm)

    def entry(self, expr: sp.Basic) -> sp.Basic:
        """An expression in the old symbols, at a general row."""
        return self._restored(expr.xreplace(self._held))

    def _restored(self, expr: sp.Basic) -> sp.Basic:
        expr = expr.replace(sp.Derivative, self._at_a_point) if expr.has(sp.Derivative) else expr
        expr = with_own_bound_symbols(expr, [INDEX, *self.domain.symbols])
        # SymPy simplifies the argument of each new polylog, which need not end if it has matrices.
        places = (x.args[1] for x in sp.ordered(expr.atoms(sp.polylog)))
        bound = {symbol for total in expr.atoms(sp.Sum, sp.Integral) for symbol in total.variables}
        named = {z: self._named("q", z.xreplace(self._back)) for z in places if not z.has(*bound)}
        return expr.xreplace(named | self._back)

    def _varies(self, expr: sp.Basic) -> bool:
        return any(varies(self._back.get(symbol, symbol)) for symbol in expr.free_symbols)

    def _at_a_point(self, function: sp.Expr, *orders: sp.Tuple) -> sp.Expr:
        """A derivative is taken in a symbol of its own, since it cannot be in an entry."""
        own = {x: sp.Dummy("s", real=True) for x, _ in orders if x in self._back}
        slope = sp.Derivative(function.xreplace(own), *sp.Tuple(*orders).xreplace(own))
        return sp.Subs(slope, list(own.values()), list(own)) if own else slope

    def _define(self, definition: Definition) -> None:
        meanings = {symbol: self.entry(x) for symbol, x in definition.meanings.items()}
        if isinstance(definition, Alias) and not definition.symbol.is_Matrix:
            symbol = definition.symbol
            # A recursion that is the same in all rows would grow exponentially if written out.
            is_recursive = len(self.one.where) > _MOST_WRITTEN_OUT and not varies(meanings[symbol])
            if is_recursive and symbol.name == unused_name(symbol.name, self.domain.symbols):
                self.where.append(Alias(symbol, meanings[symbol]))
                return
            self._held[symbol] = held = sp.Dummy(symbol.name, **symbol.assumptions0)
            self._back[held] = self._named(symbol.name, meanings[symbol])
        elif any(map(varies, meanings.values())):
            raise NoClosedFormError(
                f"The formula for one observation needs {min(meanings, key=str)}, which has no "
                "closed form and would differ by row. Put the predictor on another parameter."
            )
        else:
            self.where.append(replace_symbols(definition, self._values))

    def _named(self, name: str, entry: sp.Expr) -> sp.Expr:
        """The entry of a vector that has a name, if it differs by row."""
        if not varies(entry):
            return entry
        column = column_of(entry, self.size)
        known = (d.symbol for d in self.where if isinstance(d, Alias) and d.expr == column)
        symbol = column if isinstance(column, sp.MatrixSymbol) else next(known, None)
        if symbol is None:
            taken = [*self.domain.symbols, *(s for d in self.where for s in d.meanings)]
            symbol = sp.MatrixSymbol(unused_name(name, taken), self.size, 1)
            self.where.append(Alias(symbol, column))
        return entry_of(symbol)

    def _short(self, factor: sp.Expr) -> sp.Expr:
        """A long factor that all rows share gets a name too, since an inverse repeats it often."""
        if length(factor) <= _LONG and not factor.has(sp.Integral, sp.Sum):
            return factor
        for known in (d for d in self.where if isinstance(d, Alias) and d.expr == factor):
            return known.symbol
        taken = [*self.domain.symbols, *(s for d in self.where for s in d.meanings)]
        symbol = sp.Symbol(next(numbered_names("c_", taken, 1)), real=True)
        self.where.append(Alias(symbol, factor))
        return symbol

    def summed(
        self, form: Form, coordinates: Sequence[Coordinate], bends: Values | None = None
    ) -> Metric:
        """A linear or bilinear form, pulled back and added over the rows, such as Jᵀ I J.

        Each coefficient becomes a diagonal matrix. `bends` has a factor for the second
        differential of some old parameters, which is added.
        """
        moves: dict[sp.Basic, sp.Basic] = {}
        directions = {}
        for c in form.coordinates:
            for old, side in ((c.left, leftwards), (c.right, rightwards)):
                directions[old] = self._direction(c.symbol, side(coordinates), moves)
        plain, hidden = hide_matrices(form.expr.xreplace(self._held))
        for mask, x in hidden.items():
            if x.has(*directions):
                moves[mask] = self._restored(x.xreplace(directions))
                if varies(moves[mask]):
                    raise inside_matrix()
        kept = {mask: x for mask, x in hidden.items() if mask not in moves}
        whole = plain.xreplace(kept | directions)
        for old, factor in (bends or {}).items():
            whole += factor.xreplace(self._held) * self._bend(old, coordinates, moves)
        found = parts(whole, list(moves))
        weights = {w: self._split(w) for w in dict.fromkeys(found.values())}
        # Under a plain sum, a short weight reads better than a name.
        is_vector = {pair: any(moves[x].is_Matrix for x in pair.free_symbols) for pair in found}
        cores = [(weights[w][1], is_vector[pair]) for pair, w in found.items()]
        named = [x for x, in_matrix in cores if length(x) > (0 if in_matrix else _SHORT)]
        named = [x for x in dict.fromkeys(named) if not x.is_Atom]
        names = {core: f"w_{k}" if named[1:] else "w" for k, core in enumerate(named, start=1)}
        terms = []
        for pair, weight in found.items():
            factor, core = weights[weight]
            entry = self._restored(core)
            entry = self._named(names[core], entry) if core in names else entry
            entry *= sp.Mul(*(self._short(self._restored(x)) for x in sp.Mul.make_args(factor)))
            terms.append(self._total(entry, [moves[x] for x in sp.Mul.make_args(pair)]))
        metric = Metric(self.domain, Form(sp.Add(*terms), tuple(coordinates)), self.conditions)
        metric = replace(metric, where=tuple(self.where))
        expr = metric.words.scalar(metric.information.expr)
        last = step(
            "the sum over the rows, by the chain rule, as a form in the directions",
            label(unused_name("g", metric.symbols)),
            expr,
        )
        steps = (*self.one.steps, last)
        return replace(metric, information=Form(expr, tuple(coordinates)), steps=steps)

    def differential(self, old: sp.Basic, steps: Sequence[Steps]) -> sp.Basic:
        """That of an old parameter at a general row, in each of these steps in turn."""
        if old not in self._held:
            return reduce(differential, steps, self._values.get(old, old))
        expr = held = self._held[old]
        for own in steps:
            slopes = self._slopes(self._plain[old], own)
            first = (
                self._by_value(s, old) * (entry_of(x) if x.is_Matrix else x) for s, x in slopes
            )
            expr = differential(expr, {**own, held: sp.Add(*first).xreplace(self._leaves)})
        return self._restored(expr)

    def tidied(self, weight: sp.Expr) -> sp.Expr:
        """A scalar at a general row, in the names of its parameters or without, if shorter."""
        masks = {x: mask for mask, x in self._back.items() if isinstance(x, MatrixElement)}
        return self._restored(sp.Mul(*self._split(weight.xreplace(masks))))

    def _direction(self, old: sp.Basic, steps: Steps, moves: dict) -> sp.Basic:
        """The move of an old parameter. A symbol stands for each new move, and joins `moves`."""
        if old.is_Matrix:
            return differential(self._values.get(old, old), steps)
        value = self._plain.get(old, old)
        slopes = self._slopes(value, steps)
        return sp.Add(*(self._by_value(s, old) * self._placeholder(x, moves) for s, x in slopes))

    def _bend(self, old: sp.Basic, coordinates: Sequence[Coordinate], moves: dict) -> sp.Expr:
        terms, right = [], rightwards(coordinates)
        for slope, move in self._slopes(self._plain.get(old, old), leftwards(coordinates)):
            for bend, other in self._slopes(slope, right):
                pair = self._placeholder(move, moves) * self._placeholder(other, moves)
                terms.append(self._by_value(bend, old) * pair)
            if move.has(*right):
                turn = self._placeholder(differential(move, right), moves)
                terms.append(self._by_value(slope, old) * turn)
        return sp.Add(*terms)

    def _slopes(self, value: sp.Expr, steps: Steps) -> Iterator[tuple[sp.Expr, sp.Basic]]:
        """Each partial derivative, with the move of its scalar or of its vector."""
        for x in sp.ordered(value.free_symbols):
            if (meaning := self._leaves.get(x, x)).has(*steps):
                require_no_steps([value], [x])
                moved = meaning.parent if varies(meaning) else meaning
                yield derivative(value, x), differential(moved, steps)

    def _placeholder(self, move: sp.Basic, moves: dict) -> sp.Symbol:
        symbol = next((symbol for symbol, x in moves.items() if x == move), sp.Dummy(real=True))
        moves[symbol] = move
        return symbol

    def _by_value(self, slope: sp.Expr, old: sp.Basic) -> sp.Expr:
        """The slope of a link in terms of its value, if that is shorter and brings no pole."""
        if slope.is_Atom:
            return slope
        value, mu, found = self._plain[old], self._held[old], [slope]
        for factor in (mu, mu**2, 1 - mu, mu * (1 - mu), mu * (1 - mu) * (1 - 2 * mu)):
            rest = tidy(slope / factor.xreplace({mu: value}), self._tidying)
            if not any(power.exp.is_negative for power in rest.atoms(sp.Pow)):
                found.append(factor * rest)
        return min(found, key=lambda x: (len(x.free_symbols & {*self._leaves}), length(x)))

    def _split(self, weight: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """A weight's constants and covariates, and the rest of it, which is worth a name."""
        # Tidying takes the square of a sign as 1, but a covariate may well be 0.
        signs = sp.Tuple(*self._plain.values()).atoms(sp.sign)
        if length(weight) <= LONGEST_TIDIED and not weight.has(
            sp.Integral, sp.Sum, sp.Derivative, *signs
        ):
            values = {self._held[symbol]: x for symbol, x in self._plain.items()}
            forms = (tidy(x, self._tidying) for x in (weight, weight.xreplace(values)))
            weight = min(weight, *forms, key=lambda x: (self._varies(x), length(x)))

        def is_plain(factor: sp.Expr) -> bool:
            base, power = factor.as_base_exp()
            is_covariate = isinstance(getattr(self._leaves.get(base), "parent", 0), sp.MatrixSymbol)
            is_power = bool(power.is_Integer and power.is_positive)
            return (is_covariate and is_power) or not self._varies(factor)

        plain, rest = sp.sift(sp.Mul.make_args(weight), is_plain, binary=True)
        return sp.Mul(*plain), sp.Mul(*rest)

    def _total(self, weight: sp.Expr, moves: Sequence[sp.Basic]) -> sp.Expr:
        """The sum over the rows of a weight times moves, each a scalar or a vector."""
        vectors, scalars = sp.sift(moves, lambda x: bool(x.is_Matrix), binary=True)
        if not vectors:
            return sp.Mul(*scalars, sum_over_index(weight, self.size, self.domain))
        left, right = [*vectors, sp.OneMatrix(self.size, 1)][:2]
        return sp.Mul(*scalars, inner(left, product(Diagonal(self.size, self.size, weight), right)))
