"""A pass that bounds the errors of a program on arrays by a few numbers for each array.

It adds almost nothing to the time, but it judges all the entries of a vector by the worst, and it
leaves overflow and underflow to the floating-point exceptions. The fine bounds cost more: they
follow the error of each entry, and allow for underflow.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.error_bounds import COMPARISONS, is_whole, plus
from symfisher.evaluate.accuracy.ranges import Interval, interval_of
from symfisher.evaluate.matrices.arrays import nodes
from symfisher.evaluate.matrices.quick.routines import NEGLIGIBLE, STILL_LINEAR, TINY
from symfisher.evaluate.portable.python import has_array_form
from symfisher.program.constants import as_double
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.operations import FUNCTIONS
from symfisher.program.terms import Term, Writer

_ALL, _NONNEGATIVE = Interval(), Interval(0)
_MAY_UNDERFLOW = {"mul", "div", "pow", *FUNCTIONS} - {"floor", "sqrt", "log"}
_MOVES = {
    **dict.fromkeys(("transposed", "as_row", "as_column", "diag", "diagonal", "vec"), slice(1)),
    **dict.fromkeys(("repeated", "filled", "unvec", "column", "item", "entry"), slice(1)),
    **dict.fromkeys(("vector", "row", "rows", "joined", "beside", "blocks"), slice(None)),
}
"""The operations that only move entries, with the arguments that hold those."""


@dataclass(frozen=True)
class Value:
    """Its error is at most rel·|term| + off, in roundoffs. Only a fine `rel` can be an array.

    `beside` is that same error as a share of the two diagonal entries, where that is known.
    """

    term: Term
    rank: int = 0
    interval: Interval = _ALL
    rel: Any = 0
    off: Term | None = None
    is_whole: bool = False
    beside: Term | None = None
    by_columns: Any = None  # the norm of the error in each column, as a share of the column's
    rows: tuple[Any, ...] = ()  # X and w with their errors, if it is Xᵀ diag(w) X


def _worse(a: Any, b: Any) -> Any:
    return a + b if isinstance(a, Term) or isinstance(b, Term) else max(a, b)


def _is_power_of_two(x: Value) -> bool:
    return x.interval.low == x.interval.high and abs(math.frexp(x.interval.low)[0]) == 0.5


def _unknown(op: str) -> NotPortableError:
    return NotPortableError(f"there is no quick bound for {op}")


class QuickBounds:
    """The bounds hold if all of `needs` do."""

    def __init__(self, is_fine: bool) -> None:
        self.write, self._is_fine = Writer(), is_fine
        self.needs: dict[Term, None] = {}

    def input(self, rank: int, interval: Interval, is_whole: bool) -> Value:
        term = self.write.input(rank)
        value = Value(term, rank, interval, is_whole=is_whole)
        if interval.low == -interval.high:
            self._need(self._most(value) <= interval.high)
        else:
            low, high = (self.write(end, term) if rank else term for end in ("smallest", "largest"))
            self._need(low >= interval.low, high <= interval.high)
        return value

    def run(self, program: Program, inputs: list[Value]) -> list[Value]:
        values: dict[int, Value] = {}
        for place, step in program.floating:
            args = [values[arg] for arg in step.args]
            values[place] = inputs[step.detail] if step.op == "input" else self._value(step, args)
        return [values[place] for place in program.outputs]

    def error(self, x: Value) -> Term:
        """Gives the bound in the shape of the value."""
        return plus(x.rel * abs(x.term), x.off)

    def is_accurate(self, x: Value, allowed: float) -> Term:
        if x.beside:
            return x.beside <= allowed
        if x.rank:
            return self.write("is_accurate", x.term, self.error(x), allowed)
        return self.error(x) - allowed * abs(x.term) <= NEGLIGIBLE

    def _need(self, *tests: Term) -> None:
        self.needs |= dict.fromkeys(tests)

    def _size(self, x: Value) -> Term:
        """Gives a bound on the sizes of the entries, in one number unless the bounds are fine."""
        if x.rank == 1 and not self._is_fine:
            return self._most(x)
        return x.term if x.interval.sign > 0 else abs(x.term)

    def _small(self, error: Any) -> None:
        if isinstance(error, Term):
            self._need(self.write("largest", error) <= STILL_LINEAR)

    def _most(self, x: Value) -> Term:
        if not x.rank:
            return self._size(x)
        if x.interval.sign < 0:
            return -self.write("smallest", x.term)
        return self.write("largest" if x.interval.sign else "most", x.term)

    def _off(self, x: Value) -> Term | None:
        """Gives the whole error as an absolute one."""
        return plus(x.rel and x.rel * self._size(x), x.off)

    def _worst(self, x: Value) -> Any:
        """Gives the whole error as one number."""
        return plus(x.rel and x.rel * self._most(x), x.off and self.write("largest", x.off)) or 0

    def _rel(self, x: Value) -> Any:
        """Gives the whole error as a relative one."""
        if not x.off:
            return x.rel
        self._small(rel := x.rel + self._over(x.off, x))
        return rel

    def _over(self, off: Term, x: Value) -> Term:
        is_whole = x.rank and not self._is_fine
        return self.write("relative", off, x.term) if is_whole else off / self._size(x)

    def _moved_by(self, x: Value) -> Any:
        """Gives the error of an argument, for the relative error of a value."""
        return (self._off(x) or 0) if self._is_fine else self._worst(x)

    def _times(self, off: Term | None, x: Value) -> Term | None:
        if off and x.rank == 1 and not self._is_fine:
            return self.write("times_size", off, x.term)
        return off and off * self._size(x)

    def _value(self, step: Instruction, args: list[Value]) -> Value:
        op, ranks = step.op, [x.rank for x in args]
        if node := getattr(nodes, op, None):
            if op not in _MOVES and not hasattr(self, f"_{op}"):
                raise _unknown(op)
            args = [replace(x, rel=0, off=self._off(x)) if self._may_vary(x) else x for x in args]
            made = Value(self.write(op, *(x.term for x in args)), node.ranked(*ranks))
            return (
                self._moved(op, made, args)
                if op in _MOVES
                else getattr(self, f"_{op}")(made, *args)
            )
        found = replace(self._of_entries(step, args), rank=max(ranks, default=0))
        if is_whole(step, [x.is_whole for x in args], False):
            return replace(found, rel=0, off=None, is_whole=True)
        return self._tiny(found) if op in _MAY_UNDERFLOW else found

    def _may_vary(self, x: Value) -> bool:
        return bool(self._is_fine and x.rank and isinstance(x.rel, Term))

    def _tiny(self, x: Value) -> Value:
        if not self._is_fine or x.is_whole:
            return x
        return replace(x, off=plus(x.off, self.write.term(TINY)))

    def _of_entries(self, step: Instruction, args: list[Value]) -> Value:
        op, terms = step.op, [x.term for x in args]
        if op == "same":
            return args[0]
        if op == "midpoint":
            return Value(args[0].term)
        if op in COMPARISONS:
            self._rel(args[0])  # so that the sign is sure
            return Value(self.write("compare", *terms, 0, detail=COMPARISONS[op]))
        if op in ("both", "either"):
            return Value(self.write(op, *terms))
        if not (has_array_form(op) and (op in FUNCTIONS or hasattr(self, f"_{op}"))):
            raise _unknown(op)
        span = interval_of(step, [x.interval for x in args])
        made = Value(self.write(op, *terms), max((x.rank for x in args), default=0), span)
        return getattr(self, f"_{op}", self._function)(step, made, *args)

    def _const(self, step: Instruction, made: Value) -> Value:
        number, is_exact = as_double(step.detail)
        return replace(made, term=self.write.term(number), rel=1 - is_exact)

    def _neg(self, _: Instruction, made: Value, x: Value) -> Value:
        return replace(made, rel=x.rel, off=x.off)

    _abs = _neg

    def _add(self, step: Instruction, made: Value, a: Value, b: Value) -> Value:
        if a.interval.sign * b.interval.sign == (1 if step.op == "add" else -1):
            return replace(made, rel=_worse(a.rel, b.rel) + 1, off=plus(a.off, b.off))
        return replace(made, rel=1, off=plus(self._off(a), self._off(b)))

    _sub = _add

    def _mul(self, _: Any, made: Value, a: Value, b: Value) -> Value:
        if a.rank > b.rank:
            a, b = b, a
        both = a.off and b.off and ROUNDOFF * a.off * b.off
        off = plus(self._times(a.off, b), self._times(b.off, a), both)
        span = made.interval if a is not b else Interval(0, made.interval.high)
        is_exact = _is_power_of_two(a) or _is_power_of_two(b)
        made = replace(made, interval=span, rel=a.rel + b.rel + int(not is_exact), off=off)
        if b.beside and not (a.rank or a.off) and a.interval.sign > 0:
            return replace(made, beside=a.rel + b.beside + 1)
        return made

    def _div(self, _: Instruction, made: Value, a: Value, b: Value) -> Value:
        off = a.off and self._over(a.off, b)
        return replace(made, rel=a.rel + self._rel(b) + 1, off=off)

    def _powi(self, step: Instruction, made: Value, x: Value) -> Value:
        def times(a: Value, b: Value) -> Value:
            return self._tiny(self._mul(None, replace(made, term=a.term * b.term), a, b))

        def raised(n: int) -> Value:
            square = x if n == 1 else times(raised(n // 2), raised(n // 2))
            return times(square, x) if n % 2 and n > 1 else square

        return replace(raised(step.detail), interval=made.interval)

    def _pow(self, _: Instruction, made: Value, x: Value, y: Value) -> Value:
        logs = Value(self.write("log", abs(x.term)), x.rank)
        moved = (error := self._moved_by(y)) and error * self._size(logs)
        return self._growing(made, 2, plus(moved, (rel := self._rel(x)) and rel * self._size(y)))

    def _growing(self, made: Value, ulps: float, rel: Any) -> Value:
        self._small(rel)
        return replace(made, rel=ulps + (rel or 0))

    def _select(self, _: Instruction, made: Value, test: Value, yes: Value, no: Value) -> Value:
        rel, is_count = _worse(yes.rel, no.rel), yes.is_whole and no.is_whole
        return replace(made, rel=rel, off=plus(yes.off, no.off), is_whole=is_count)

    def _function(self, step: Instruction, made: Value, *args: Value) -> Value:
        function, x = FUNCTIONS[step.op], args[0]
        if function.is_for_positives:
            self._need((self.write("smallest", x.term) if x.rank else x.term) > 0)
        if function.gain is not None:
            return self._growing(made, function.ulps, function.gain * sum(map(self._rel, args)))
        if step.op == "exp":
            return self._growing(made, function.ulps, self._moved_by(x))
        off = function.slack and self.write.term(function.slack / ROUNDOFF)
        for arg, slope in zip(args, function.slopes, strict=True):
            arg = replace(arg, rel=arg.rel + function.argument_ulps)
            if arg.rel or arg.off:
                factor = slope(made.term, args[-1].term, x.term)
                error = self._moved_by(arg) if factor == 1 else self.error(arg) * abs(factor)
                if function.linear_while == "relative error":
                    self._rel(arg)
                elif function.linear_while:
                    self._small(self._moved_by(arg) if function.linear_while == "error" else error)
                off = plus(off, error)
        return replace(made, rel=function.ulps, off=off or None)

    def _moved(self, op: str, made: Value, args: list[Value]) -> Value:
        parts = args[_MOVES[op]]
        if any(x.rel or x.off for x in args if x not in parts):
            raise _unknown("a place that is computed")
        signs = {x.interval.sign for x in parts}
        made = replace(made, interval=_NONNEGATIVE if signs == {1} else _ALL)
        if not any(x.off for x in parts):
            return replace(made, rel=reduce(_worse, (x.rel for x in parts)))
        errors = [x.term for x in args]
        errors[_MOVES[op]] = map(self.error, parts)
        return replace(made, off=self.write(op, *errors))

    def _places(self, made: Value, _: Value) -> Value:
        return replace(made, interval=_NONNEGATIVE, is_whole=True)

    _eye = _places

    def _angle(self, made: Value, x: Value, high: Value, _: Value, *powers: Value) -> Value:
        rate = 7 * abs(high.term)
        for base, exponent in zip(powers[::2], powers[1::2], strict=True):
            rate *= self.write("pow", abs(base.term), exponent.term)
        return replace(made, rel=3, off=1e-6 * rate * self._most(x) + TINY)

    def _smallest(self, made: Value, x: Value) -> Value:
        return replace(made, rel=x.rel, off=x.off and self.write("largest", x.off))

    def _total(self, made: Value, x: Value) -> Value:
        if not x.interval.sign:
            return replace(made, off=self.write("total_error", x.term, x.rel, x.off or 0))
        span = _NONNEGATIVE if x.interval.sign > 0 else Interval(high=0)
        off = x.off and self.write("total_off", x.off, x.term)
        return replace(made, interval=span, rel=x.rel + 4, off=off)

    def _made(self, op: str, *args: Value) -> Value:
        return self._value(Instruction(op), list(args))

    def _trace(self, _: Value, x: Value) -> Value:
        return self._made("total", self._made("diagonal", x))

    def _outer(self, made: Value, a: Value, b: Value) -> Value:
        op, off = self.write.instructions[made.term.place].op, None
        if a.off or b.off:
            left, right = self.error(a), self.error(b)
            off = self.write(op, left, abs(b.term) + ROUNDOFF * right)
            off += self.write(op, abs(a.term), right)
        return self._tiny(replace(made, rel=1 if off else a.rel + b.rel + 1, off=off))

    _kron = _scaled_rows = _outer

    def _matmul(self, made: Value, a: Value, b: Value) -> Value:
        parts = a.term, a.off or 0, b.term, b.off or 0, a.rel + b.rel, self._most(a)
        return replace(made, off=self.write("matmul_error", *parts))

    def _gram(self, made: Value, x: Value) -> Value:
        return self._weighted_gram(made, x, Value(self.write.term(1), 0, _NONNEGATIVE))

    def _weighted_gram(self, made: Value, x: Value, w: Value) -> Value:
        if w.interval.sign < 1:
            return self._made(
                "matmul", self._made("transposed", x), self._made("scaled_rows", w, x)
            )
        ulps, off = (x.by_columns, None) if x.by_columns and not w.rank else (x.rel, x.off)
        moved = w.off and self.write("weights_error", made.term, x.term, w.term, w.off)
        rel = plus(moved, w.rel, 2 * ulps) or 0
        beside = self.write("gram_error", made.term, x.term, rel, off or 0, w.term)
        made = replace(made, off=self.write("beside_diagonal", made.term, beside), beside=beside)
        return made if off else replace(made, rows=(x.term, ulps, w.term, w.rel, w.off or 0))

    def _innovations(self, made: Value, x: Value, r: Value) -> Value:
        gap, moved = 1 - abs(r.term), self._worst(r)
        off = ((1 + moved) * self._most(x) + 2 * self._worst(x)) / self.write("sqrt", gap)
        made = self._tiny(self._growing(replace(made, off=off), 6, moved and moved / gap))
        by_columns = None if x.off else made.rel + 2 * (1 + moved + 2 * x.rel) / gap
        return replace(made, by_columns=by_columns)

    def _band_error(self, middle: Value, side: Value, ulps: float) -> tuple[Term, Term]:
        """Gives the largest sum of a row, and its error with so many more roundings."""
        size = self._most(middle) + 2 * self._most(side)
        return size, ulps * size + self._worst(middle) + 2 * self._worst(side)

    def _banded(self, made: Value, middle: Value, side: Value, x: Value) -> Value:
        size, error = self._band_error(middle, side, 3)
        return self._tiny(replace(made, rel=1, off=error * self._most(x) + size * self._worst(x)))

    def _dominance(self, middle: Value, side: Value) -> Term:
        margin = self.write("dominance", middle.term, side.term)
        self._need(self._band_error(middle, side, 4)[1] < STILL_LINEAR * margin)
        return margin

    def _banded_definite(self, made: Value, middle: Value, side: Value) -> Value:
        return replace(made, term=self._dominance(middle, side))

    def _banded_solve(self, made: Value, middle: Value, side: Value, x: Value) -> Value:
        residual = self._band_error(middle, side, 4)[1] * self._most(made) + self._worst(x)
        off = (residual + TINY) / self._dominance(middle, side)
        # Beside a solve it costs little to follow the error of each entry from here on.
        return replace(made, off=self.write("full_like", made.term, off))

    def _factored(self, a: Value) -> Term:
        errors = (a.beside, 0) if a.beside else (a.rel, a.off or 0)
        return self.write("factored", a.term, *errors)

    def _from_factors(self, op: str, a: Value) -> tuple[Term, Term]:
        rows = a.rows if op == "inverse_of" else ()
        found = self.write(f"{op}_gram" if rows else op, self._factored(a), *rows)
        return self.write("part_of", found, 0), self.write("part_of", found, 1)

    def _definite(self, made: Value, a: Value) -> Value:
        """Gives the condition number, which is positive. Any other matrix raises an exception."""
        return replace(made, term=self.write("part_of", self._factored(a), 0))

    def _logdet(self, made: Value, a: Value) -> Value:
        term, off = self._from_factors("logdet_of", a)
        return replace(made, term=term, off=off)

    def _det(self, made: Value, a: Value) -> Value:
        return self._made("exp", self._logdet(made, a))

    def _inverse(self, made: Value, a: Value) -> Value:
        term, reach = self._from_factors("inverse_of", a)
        return replace(made, term=term, off=self.write("outer", reach, reach))

    def _solve(self, made: Value, a: Value, b: Value) -> Value:
        inverse, reach = self._from_factors("inverse_of", a)
        off = self.write("solve_error", inverse, reach, b.term, b.rel, b.off or 0)
        return replace(made, term=inverse @ b.term, off=off)
