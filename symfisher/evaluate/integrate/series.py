"""Sums over one range, for many parameter points at once.

Terms are added until they are negligible, past every breakpoint and peak. A long smooth tail
is faded out with an error function, and what the fading removes is integrated instead. By Poisson's
summation formula the two differ by a term that falls as exp(-(π·width)²).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb

from symfisher.errors import AccuracyError
from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate.breakpoints import breakpoints
from symfisher.evaluate.integrate.kernel import Kernel, as_doubles, blocks
from symfisher.evaluate.integrate.logarithms import in_logarithms
from symfisher.evaluate.integrate.nodes import at_node, on_grid, require_real, sample, wanted_bits
from symfisher.evaluate.integrate.quadrature import Quadrature
from symfisher.evaluate.integrate.scan import Scan
from symfisher.program import balls
from symfisher.program.instructions import ROUNDOFF, Program
from symfisher.program.loops import Total

_BITS = 54
_TERMS_AT_ONCE = 2**14
_HEADS = (2**9, 2**13, 2**17)  # the numbers of terms after which a smooth tail is tried
_MOST_TERMS = 2**20
_MOST_FINITE_TERMS = 2**25
_MOST_BALL_TERMS = 2**21
_STENCIL = np.array([(-1) ** j * math.comb(16, j) / 2**16 for j in range(17)])
_PERIODIC = (sp.sin, sp.cos, sp.tan, sp.floor, sp.ceiling, sp.Mod, sp.frac)


class Outcome(NamedTuple):
    """`sums` is shaped (values, points). `terms` counts those that were added plainly."""

    sums: Extended
    terms: Any
    omitted: Any  # the binary logarithm of a bound on what is left out
    faded: Any


class Series:
    """Finds the values of a Total of sums."""

    _heads: tuple[int, ...]
    _first_terms, _heads, _most_terms = 64, _HEADS, _MOST_TERMS

    def __init__(self, total: Total) -> None:
        self._total, self.bodies, self.terms = total, total.bodies, total.terms
        self.is_infinite = total.end == sp.oo
        # A convolution inside a double sum costs the cube of its index, which limits the probes.
        inner = sp.Tuple(*total.bodies).atoms(sp.Sum)
        ends = (sp.Tuple(*s.limits).free_symbols for s in inner)
        self._grows_dearer = any(total.variable in used and len(used) > 2 for used in ends)
        marks = breakpoints(total.bodies, total.variable) if self.is_infinite else [total.end]
        self.marks = total.lower([total.start, *marks], total.inputs)
        self._scan = Scan(total if self.is_infinite else replace(total, bodies=()), [total.start])

    @cached_property
    def _fading(self) -> tuple[Total, Quadrature]:
        """The faded terms and the integral of the rest. Both take a start, a width and a reach."""
        start, width, reach = fade = sp.symbols("start width reach", cls=sp.Dummy, real=True)
        u = (self._total.variable - start - reach) / width
        kept = tuple(body * sp.erfc(u) / 2 for body in self.bodies)
        removed = tuple(body * sp.erfc(-u, evaluate=False) / 2 for body in self.bodies)
        faded = replace(self._total, bodies=kept, start=start, inputs=(*self._total.inputs, *fade))
        return faded, Quadrature(replace(faded, kind=sp.Integral, bodies=removed))

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        sums = self._outcome(inputs, size, _BITS).sums
        return [sums.take(j) for j in range(2 * len(self.bodies))]

    def quickly(self, inputs: Sequence[Extended], size: int) -> list[Extended]:
        return self._in_doubles.on_arrays(inputs, size)

    @cached_property
    def _in_doubles(self) -> Series:
        return _InDoubles(self._total)

    def _outcome(self, inputs: Sequence[Extended], size: int, bits: int) -> Outcome:
        first, *marks = (mark.double for mark in sample(self.marks, inputs, size, worst=1e-13))
        if self.is_infinite:
            places = [*marks, *self._scan.places(inputs, size, bits)]
            return self._infinite(inputs, first, np.reshape(places, (-1, size)), bits)
        count = marks[0] - first + 1
        good = (abs(count) <= _MOST_FINITE_TERMS) & (abs(count - np.rint(count)) < 1e-9)
        count = np.where(good, np.rint(count), 0).astype(int)
        # As in SymPy, a sum whose limits are reversed is minus that of the terms between them.
        sums = self._sum(self._total, inputs, first + np.minimum(count, 0), abs(count))
        sign = np.where(good, np.where(count < 0, -1, 1), np.nan)
        sums = sums._replace(mantissa=sums.mantissa * sign)
        return Outcome(
            sums, count, np.full((len(self.bodies), size), -np.inf), np.zeros(size, bool)
        )

    def _infinite(self, inputs: Sequence[Extended], first: Any, marks: Any, bits: int) -> Outcome:
        m, size = len(self.bodies), len(first)
        sums = w.stacked([w.extended(0.0).filled(size)] * (2 * m))
        found = Outcome(
            sums, np.zeros(size, int), np.full((m, size), -np.inf), np.zeros(size, bool)
        )
        farthest = np.fmax.reduce(marks, axis=0, initial=-np.inf)
        todo, done = np.arange(size), 0
        while len(todo) and done < self._most_terms:
            at, length = w.taken(inputs, todo), max(done, self._first_terms)
            block = self._sum(self._total, at, first[todo] + done, np.full(len(todo), length))
            total = w.add(sums.take((..., todo)), block).filled()
            done = found.terms[todo] = done + length
            omitted = self._beyond(at, first[todo] + done, done)
            over = (omitted <= total.log2[m:] - bits).all(axis=0)
            over &= first[todo] + done > farthest[todo] + 1
            rest = np.flatnonzero(~over & np.isfinite(total.mantissa).all(axis=0))
            if done in self._heads and len(rest) and not sp.Tuple(*self.bodies).has(*_PERIODIC):
                start, ahead = first[todo[rest]] + done, marks[:, todo[rest]]
                head = total.take((..., rest))
                whole, smooth = self._with_tail(w.taken(at, rest), head, start, ahead, bits)
                total.put((..., rest[smooth]), whole.take((..., smooth)))
                found.faded[todo[rest[smooth]]], rest = True, rest[~smooth]
            found.omitted[:, todo[over]] = omitted[:, over]
            sums.put((..., todo), total)
            todo = todo[rest]
        sums.mantissa[:, todo] = np.nan
        sums.error[:m] += np.nan_to_num(np.exp2(found.omitted - sums.log2[:m]))
        return found

    def _sum(self, total: Total, inputs: Sequence[Extended], first: Any, counts: Any) -> Extended:
        """The sums of counts[i] terms from first[i] on, then those of their absolute values."""
        size, ends = len(counts), np.cumsum(counts)
        sums = w.stacked([w.extended(0.0).filled(size)] * (2 * len(total.bodies)))
        for start in range(0, ends[-1], _TERMS_AT_ONCE):
            flat = np.arange(start, min(start + _TERMS_AT_ONCE, ends[-1]))
            point = np.searchsorted(ends, flat, side="right")
            index = w.extended(first[point] + (flat - (ends - counts)[point]))
            terms = sample(total.terms, [*w.taken(inputs, point), index], len(flat))
            touched, group = np.arange(point[0], point[-1] + 1), point - point[0]
            parts = [w.totals(t, group, len(touched)) for t in (*terms, *map(w.absolute, terms))]
            sums.put((..., touched), w.add(sums.take((..., touched)), w.stacked(parts)))
        return sums

    _integrals = staticmethod(Quadrature.on_arrays)

    def _around(self, inputs: Sequence[Extended], indices: Any) -> Extended:
        """The terms at indices shaped (points, j), as (bodies, points, j)."""
        return on_grid(self.terms, inputs, np.arange(len(indices)), indices)

    def _beyond(self, inputs: Sequence[Extended], index: Any, done: int) -> Any:
        """A rough bound on the terms from `index` on, from probes ever farther out."""
        reach = done * (2 ** np.arange(1, 7) - 1)
        if self._grows_dearer:
            reach = done * np.arange(1, 7) // 6
        steps = np.concatenate([np.arange(6), reach + np.arange(6)])
        return self._largest(inputs, index[:, None] + steps, 16 * (done + steps))

    def _largest(self, inputs: Sequence[Extended], indices: Any, weights: Any) -> Any:
        """The binary logarithm of a bound on the weighted terms, for each body and point."""
        terms = self._around(inputs, indices)
        return (terms.log2 + terms.error / w.LN2 + np.log2(weights)).max(axis=-1)

    def _with_tail(
        self, inputs: Sequence[Extended], head: Extended, start: Any, marks: Any, bits: int
    ) -> tuple[Extended, Any]:
        """The whole sums, and at which points the terms are smooth enough for them to hold."""
        (kept, removed), (width, reach) = self._fading, _fade(bits)
        size, m = len(start), len(self.bodies)
        at = [*inputs, *(w.extended(value).filled(size) for value in (start, width, reach))]
        tail = w.stacked(self._integrals(removed, at, size))
        whole = w.add(w.add(head, self._sum(kept, at, start, np.full(size, 2 * reach))), tail)
        smooth = np.ones(size, bool)
        for centre in (start + reach, *np.fmax(marks, start)):
            terms = self._around(inputs, np.rint(centre)[:, None] + np.arange(-8, 9))
            level = whole.log2[m:, :, None]
            values = terms.mantissa * np.exp2(terms.exponent - level)
            noise = np.exp2(terms.log2_error - level) @ abs(_STENCIL)
            smooth &= ~(abs(values @ _STENCIL) > 2.0**-45 + 2 * noise).any(axis=0)
            smooth &= np.isfinite(terms.mantissa).all(axis=(0, 2))
        return whole, smooth & np.isfinite(whole.mantissa).all(axis=0)

    @np.errstate(all="ignore")
    def on_balls(self, inputs: Sequence[acb]) -> list[acb]:
        bits, exact, m = wanted_bits(), [z.mid() for z in inputs], len(self.bodies)
        plan = self._outcome(w.at_one_point(exact), 1, bits)
        count = int(plan.terms[0])
        if np.isnan(plan.sums.mantissa).any() and (self.is_infinite or count == 0):
            raise AccuracyError("a sum diverges, converges too slowly or has too many terms")
        first = at_node(self.marks.only([0]), exact, bits)[0]
        sums = _sum_of_balls(self.terms, inputs, first + min(count, 0), abs(count))
        if plan.faded[0]:
            (kept, removed), (width, reach) = self._fading, _fade(bits)
            at = [*inputs, first + count, acb(width), acb(reach)]
            fading = _sum_of_balls(kept.terms, at, first + count, 2 * reach)
            sums = balls.sum_of_rows([sums, fading, removed.on_balls(at)[:m]], m)
        radii = map(balls.power_of_two, plan.omitted[:, 0])
        sign = -1 if count < 0 else 1
        values = [balls.widened(sign * z, r) for z, r in zip(sums[:m], radii, strict=True)]
        return values + [acb(balls.power_of_two(mass)) for mass in plan.sums.log2[m:, 0]]


class _InDoubles(Series):
    """The first attempt, which gives up where a term overflows or the sum is long."""

    _first_terms, _heads, _most_terms = 32, _HEADS[:1], 2**13
    _integrals = staticmethod(Quadrature.quickly)

    def __init__(self, total: Total) -> None:
        self._kernel = cache(self._new_kernel)
        self._kernel(total)
        super().__init__(total)

    def _new_kernel(self, total: Total) -> Kernel:
        bodies = tuple(map(in_logarithms, total.bodies))
        return Kernel(replace(total, bodies=bodies).terms)

    def _terms(self, total: Total, inputs: Sequence[Extended], first: Any, steps: Any) -> Any:
        """For each block of points, its rows and a table of the terms and their errors."""
        values, ulps = as_doubles(inputs)
        for rows in blocks(len(first), steps.shape[-1]):
            start = first[rows, None]
            index = (start[:1] if (start == start[0]).all() else start) + steps
            table, is_known = self._kernel(total)([*(x[rows, None] for x in values), index], ulps)
            if not is_known.all():
                np.copyto(table, np.nan, where=~is_known)
            yield rows, table

    def _sum(self, total: Total, inputs: Sequence[Extended], first: Any, counts: Any) -> Extended:
        counts = np.where(counts <= self._most_terms, counts, np.nan)
        steps = np.arange(np.fmax.reduce(counts, initial=1))
        sums, is_even = np.empty((3, len(total.bodies), len(first))), (counts == len(steps)).all()
        for rows, table in self._terms(total, inputs, first, steps):
            terms = table if is_even else np.where(steps < counts[rows, None], table, 0)
            sums[:2, :, rows], sums[2, :, rows] = terms.sum(axis=-1), abs(terms[0]).sum(axis=-1)
        value, noise, mass = sums + 0 * counts
        found = w.with_radius(value, ROUNDOFF * (noise + 4 * mass)), w.extended(mass)
        return Extended(*map(np.concatenate, zip(*(x.filled() for x in found), strict=True)))

    def _near(self, inputs: Sequence[Extended], indices: Any) -> Any:
        found = self._terms(self._total, inputs, indices[:, 0], indices[0] - indices[0, 0])
        return (table for _, table in found)

    def _around(self, inputs: Sequence[Extended], indices: Any) -> Extended:
        values, errors = np.concatenate([*self._near(inputs, indices)], axis=2)
        return w.with_radius(values, ROUNDOFF * errors).filled()

    def _largest(self, inputs: Sequence[Extended], indices: Any, weights: Any) -> Any:
        sums = np.concatenate([abs(x) @ weights for x in self._near(inputs, indices)], axis=2)
        return np.log2(sums[0] + ROUNDOFF * sums[1])


def _fade(bits: int) -> tuple[int, int]:
    """The width of the fade, and how far it reaches on either side of its centre."""
    width = 1 + math.isqrt(bits) // 2
    return width, width * (2 + math.isqrt(bits))


def _sum_of_balls(program: Program, inputs: Sequence[acb], first: acb, count: int) -> list[acb]:
    if count > _MOST_BALL_TERMS:
        raise AccuracyError("a sum needs extra precision, and has too many terms for that")
    rows = (balls.run_balls(program, [*inputs, first + offset]) for offset in range(count))
    return balls.sum_of_rows((require_real(program, row) for row in rows), len(program.outputs))
