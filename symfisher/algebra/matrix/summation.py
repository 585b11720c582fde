"""A multilinear form as an expression again, with its sums as products where they can be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, at_index
from symfisher.algebra.matrix.entrywise.words import sum_over_index
from symfisher.algebra.matrix.multilinear import Monomial, Multilinear, summation_index, trace_over
from symfisher.algebra.matrix.nodes import Direction, inner, product
from symfisher.algebra.matrix.words import Words, hide_matrices, trace_argument
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.parts import gather, parts

Sizes = Mapping[sp.Symbol, sp.Expr]  # of the sum over each index
Naming = Callable[[sp.MatrixExpr], sp.MatrixExpr]


def written(form: Multilinear, words: Words, name: Naming = lambda vector: vector) -> sp.Expr:
    """`name` may put a symbol for a vector of weights."""
    terms = with_idle_sums_closed(form, words).terms.items()
    found = sp.Add(*(_with_directions(c, set(x.atoms), x.ranges, words, name) for x, c in terms))
    return found.xreplace({x: words.scalar(x) for x in found.atoms(sp.Trace) if x.has(Direction)})


def in_sums(form: Multilinear, words: Words) -> sp.Expr:
    """Each weight stays beside the entries of its directions, where others can be added to it."""
    terms = with_idle_sums_closed(form, words).terms.items()
    return sp.Add(*(_nested(sp.Mul(c, *key.atoms), key.ranges, words) for key, c in terms))


def with_idle_sums_closed(form: Multilinear, words: Words) -> Multilinear:
    """A sum over an index that no direction has goes into the coefficient."""

    def closed(key: Monomial, c: sp.Expr) -> tuple[Monomial, sp.Expr]:
        used = {i: n for i, n in key.ranges.items() if sp.Tuple(*key.atoms).has(i)}
        c = _total(c, {i: n for i, n in key.ranges.items() if i not in used}, words)
        first = {index: summation_index(k) for k, index in enumerate(used)}
        atoms = frozenset(atom.xreplace(first) for atom in key.atoms)
        return Monomial(atoms, tuple(used.values())), c.xreplace(first)

    return Multilinear.of_terms(closed(*term) for term in form.terms.items())


def without_deltas(expr: sp.Basic, words: Words) -> sp.Basic:
    """Entries of diagonal matrices leave such factors in a double sum."""

    def again(total: sp.Sum) -> sp.Expr:
        body, ranges = total.function, {}
        for k, (index, _, last) in enumerate(reversed(total.limits)):
            body, ranges[summation_index(k)] = at_index(body, summation_index(k), index), last + 1
        return _total(body, ranges, words)

    sums = (x for x in expr.atoms(sp.Sum) if x.has(sp.KroneckerDelta) and x.limits[1:])
    return expr.xreplace({x: again(x) for x in sums if all(end == 0 for _, end, _ in x.limits)})


def _with_directions(
    c: sp.Expr, atoms: set[sp.Expr], sizes: Sizes, words: Words, name: Naming
) -> sp.Expr:
    if len(sizes) == 1:
        ((index, size),) = sizes.items()
        own = [atom for atom in sp.ordered(atoms) if atom.has(index)]
        if len(own) <= 2 and all(_is_entry_of_vector(atom, index) for atom in own):
            factor, weight = words.tidy(c).as_independent(index, as_Add=False)
            weight, (first, *second) = at_index(weight, INDEX, index), (x.parent for x in own)
            if second:
                other = second[0] if weight == 1 else product(Diagonal(size, size, weight), *second)
            else:
                other = sp.OneMatrix(size, 1) if weight == 1 else name(Entries(size, weight))
            return sp.Mul(factor, *atoms.difference(own), inner(other, first))
    return _nested(sp.Mul(c, *atoms), sizes, words)


def _is_entry_of_vector(atom: sp.Expr, index: sp.Symbol) -> bool:
    is_entry = isinstance(atom, MatrixElement) and atom.indices == (index, 0)
    return is_entry and atom.parent.cols == 1 and not atom.parent.has(index)


def _total(body: sp.Expr, sizes: Sizes, words: Words) -> sp.Expr:
    """Terms that are no products of matrices share one sum for each set of coupled indices."""
    if not sizes:
        return body
    plain, back = hide_matrices(body)
    moving = [*sizes, *(mask for mask, atom in back.items() if atom.has(*sizes))]
    closed, left = [], []
    for part, c in parts(plain, moving, highest_power=3).items():
        c, groups = c.xreplace(back), list[tuple[sp.Expr, Sizes]]()
        part, ranges = _on_diagonals(part.xreplace(back), sizes)
        fixed, part = part.as_independent(*ranges, as_Add=False)
        c *= fixed
        for factor, own in _independent(part, ranges):
            factor, own = _as_products(factor, own, words)
            c, groups = (c, [*groups, (factor, own)]) if own else (c * factor, groups)
        if len(groups) == 1:
            left.append((tuple(groups[0][1].items()), c * groups[0][0]))
        else:
            closed.append(sp.Mul(c, *(_nested(x, own, words) for x, own in groups)))
    sums = (_nested(words.tidy(x), dict(own), words) for own, x in gather(left).items())
    return sp.Add(*closed, *sums)


def _on_diagonals(term: sp.Expr, sizes: Sizes) -> tuple[sp.Expr, Sizes]:
    for factor in sp.Mul.make_args(term):
        delta = factor.as_base_exp()[0]
        if isinstance(delta, sp.KroneckerDelta) and {*delta.args} <= {*sizes}:
            kept, other = (index for index in sizes if index in delta.args)
            if sizes[kept] == sizes[other]:
                left = {index: size for index, size in sizes.items() if index != other}
                return _on_diagonals(term.xreplace({other: kept}), left)
    return term, sizes


def _independent(term: sp.Expr, sizes: Sizes) -> Iterator[tuple[sp.Expr, Sizes]]:
    """The factor of each group of indices that no factor ties to another."""
    factors = sp.Mul.make_args(term)
    links = [(i, j) for f in factors for i in sizes for j in sizes if f.has(i) and f.has(j)]
    for group in sp.utilities.iterables.connected_components((list(sizes), links)):
        own = {index: sizes[index] for index in sizes if index in group}
        yield sp.Mul(*(f for f in factors if f.has(*own))), own


def _as_products(term: sp.Expr, sizes: Sizes, words: Words) -> tuple[sp.Expr, Sizes]:
    """A sum over an index that picks just two rows or columns is a product or a trace."""
    left = dict(sizes)
    for index in sizes:
        rest, own = term.as_independent(index, as_Add=False)
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(own)]
        if own == 1 or (
            _is_entry_of_vector(own, index) and words.domain.set_of(own.parent).has_fixed_total
        ):
            term = rest * sum_over_index(at_index(own, INDEX, index), left.pop(index), words.domain)
        elif all(_is_entry_of_product(x, index) and n in (1, 2) for x, n in powers):
            entries = [x for x, n in powers for _ in range(n)]
            if sum(x.indices.count(index) for x in entries) == 2:
                term = rest * _over_units(entries, index, left.pop(index), words)
    return term, left


def _is_entry_of_product(x: sp.Expr, index: sp.Symbol) -> bool:
    return isinstance(x, MatrixElement) and x.parent.is_MatMul and not x.parent.has(index)


def _over_units(entries: list[sp.Expr], index: sp.Symbol, size: sp.Expr, words: Words) -> sp.Expr:
    both = [Direction(name, size, 1) for name in ("e'", "e''")]
    fresh = iter(both)

    def opened(entry: sp.Expr) -> sp.Expr:
        factors = trace_argument(entry).args
        turned = (isinstance(f, sp.Transpose) for f in factors)
        units = (
            f if not f.has(index) else next(fresh).T if is_row else next(fresh)
            for f, is_row in zip(factors, turned, strict=True)
        )
        return sp.Trace(product(*units))

    return trace_over(list(map(opened, entries)), both[0], both[1], words)


def _nested(body: sp.Expr, sizes: Sizes, words: Words) -> sp.Expr:
    if not sizes:
        return body
    factor, body = body.as_independent(*sizes, as_Add=False)
    fresh = numbered_names("j", [*words.domain.symbols, *body.atoms(sp.Symbol, sp.MatrixSymbol)])
    shown = [INDEX, *(sp.Symbol(name, integer=True) for name in islice(fresh, len(sizes) - 1))]
    for index, new in zip(sizes, shown, strict=True):
        body = at_index(body, new, index)
    limits = [(new, 0, size - 1) for new, size in zip(shown, sizes.values(), strict=True)]
    return factor * sp.Sum(body, *reversed(limits))
