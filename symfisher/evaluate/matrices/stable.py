"""Rewrites of a formula in matrices that keep it from cancelling or overflowing."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Indexwise, over_entries
from symfisher.algebra.matrix.nodes import product, total
from symfisher.algebra.matrix.pencil import Eigenvalues
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.field import Field, TooLargeError
from symfisher.evaluate.matrices.arrays.nodes import rank_of
from symfisher.program.matrices import BeyondRounding, SameShape
from symfisher.program.patterns import element

_LONGEST_SUM = 30  # operations
midpoint = sp.Function("midpoint")


class BelowLargest(SameShape):
    """A matrix, less about its largest entry."""


class Factor(SameShape):
    """Some square L for which L Lᵀ is the matrix."""


def stable(expr: sp.Basic) -> sp.Basic:
    expr = replace_symbols(
        expr, {x: y for x in expr.atoms(sp.MatMul) if (y := _whitened(x)) is not None}
    )
    expr = with_weights_joined(expr)
    signs = (x for x in expr.atoms(sp.Gt, sp.Lt) if x.rhs == 0 and _is_eigenvalue(x.lhs))
    expr = expr.xreplace({x: x.func(_with_its_sign(x.lhs), 0, evaluate=False) for x in signs})
    exponents = (x.function.exp for x in expr.atoms(sp.Sum) if isinstance(x.function, sp.exp))
    for logits in sp.ordered({x.parent for x in exponents if isinstance(x, MatrixElement)}):
        expr = _shifted(expr, logits)
    # An integral or a series has an arithmetic of its own, which does not overflow.
    series = (x for x in expr.atoms(sp.Sum) if sp.Tuple(*x.limits).has(sp.oo, -sp.oo))
    loops = sp.Tuple(*series, *expr.atoms(sp.Integral, sp.Product, sp.Derivative, sp.Subs))
    outside = expr.atoms(sp.Mul) - loops.atoms(sp.Mul)
    products = (x for x in outside if not x.is_Matrix and x.has(sp.exp))
    return replace_symbols(expr, {x: y for x in products if (y := _with_small_exponents(x))})


def _is_eigenvalue(x: sp.Expr) -> bool:
    return isinstance(x, MatrixElement) and isinstance(x.parent, Eigenvalues)


def _with_its_sign(eigenvalue: MatrixElement) -> sp.Expr:
    """By Sylvester's law the direction alone sets the sign. It is 0 where a rank is lost."""
    direction, size = eigenvalue.parent.args[0], eigenvalue.parent.rows
    own = sp.Abs(element(direction, INDEX, INDEX), evaluate=False)
    whole = over_entries(own, size)
    scales = Diagonal(
        size, size, own + whole / 10**60 + sp.KroneckerDelta(whole, 0, evaluate=False)
    )
    return element(BeyondRounding(Eigenvalues(direction, scales)), *eigenvalue.indices)


def _whitened(matrix: sp.MatMul) -> sp.MatrixExpr | None:
    """Puts a Cholesky factor for the square root R in R f(R A R) R, which allows any factor."""
    scale, (root, *others) = matrix.as_coeff_matrices()
    if not (isinstance(root, sp.MatPow) and root.exp == sp.S.Half and others[1:] == [root]):
        return None
    factor, inner = Factor(root.base), {}
    for x in others[0].atoms(sp.MatMul):
        weight, parts = x.as_coeff_matrices()
        if len(parts) == 3 and parts[0] == parts[2] == root:
            inner[x] = product(weight, sp.Transpose(factor), parts[1], factor)

    def is_function(x: sp.Basic) -> bool:
        if x in inner or isinstance(x, sp.Identity) or not x.is_Matrix:
            return True
        return isinstance(x, sp.MatAdd | sp.MatMul | sp.MatPow) and all(map(is_function, x.args))

    if not (inner and is_function(others[0])):
        return None
    return product(scale, factor, others[0].xreplace(inner), sp.Transpose(factor))


def with_weights_joined(expr: sp.Basic) -> sp.Basic:
    return replace_symbols(expr, {x: _with_one_weight(x) for x in expr.atoms(sp.MatAdd)})


def _with_one_weight(matrix: sp.MatAdd) -> sp.MatrixExpr:
    """Writes Xᵀ V X + Xᵀ W X with one diagonal, in which the weights cancel in the algebra."""
    groups: dict[tuple[sp.Basic, ...], list[tuple[sp.Expr, sp.MatrixExpr]]] = defaultdict(list)
    for term in matrix.args:
        scale, factors = term.as_coeff_matrices() if term.is_MatMul else (1, [term])
        if len(factors) == 3 and isinstance(factors[1], Diagonal):
            groups[factors[0], factors[2]].append((scale * factors[1].body, term))
        else:
            groups[term,].append((sp.S.One, term))
    terms = []
    for (left, *right), members in groups.items():
        if right and members[1:]:
            weight = _factored(sp.Add(*(body for body, _ in members)))
            terms.append(product(left, Diagonal(left.cols, right[0].rows, weight), *right))
        else:
            terms += [term for _, term in members]
    return total(*terms) if len(terms) < len(matrix.args) else matrix


def _factored(weight: sp.Expr) -> sp.Expr:
    masks = {x: sp.Dummy(real=True) for x in weight.atoms(MatrixElement, sp.Sum, sp.Trace)}
    try:
        field = Field(plain := weight.xreplace(masks))
        found = field.factored(field(plain)).xreplace({mask: x for x, mask in masks.items()})
    except TooLargeError:
        return weight
    return min(found, weight, key=lambda x: len(list(sp.preorder_traversal(x))))


def with_differences_joined(expr: sp.Basic) -> sp.Basic:
    """Puts a difference such as 1 - 1/(1 + exp(z)) over one denominator, if no sign is left."""
    changes = {}
    for x in expr.atoms(sp.Add):
        if rank_of(x) and any(sp.denom(term).has(sp.Add) for term in x.args):
            masks = {f: sp.Dummy() for f in x.atoms(sp.Function)}
            if sp.count_ops(plain := x.xreplace(masks)) <= _LONGEST_SUM:
                found = sp.factor(plain)
                terms = (term for total in found.atoms(sp.Add) for term in total.args)
                if not any(term.could_extract_minus_sign() for term in terms):
                    changes[x] = found.xreplace({mask: f for f, mask in masks.items()})
    return expr.xreplace(changes)


def _with_small_exponents(term: sp.Mul) -> sp.Expr | None:
    """Divides the larger exponential out of each divisor such as 1 + exp(z)."""

    def apart(x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        grown, rest = sp.sift(sp.Mul.make_args(x), lambda f: isinstance(f, sp.exp), binary=True)
        return sp.Add(*(f.exp for f in grown)), sp.Mul(*rest)

    (exponent, rest), factors, is_changed = apart(term), [], False
    for factor in sp.Mul.make_args(rest):
        base, power = factor.as_base_exp()
        if base.is_Add and len(base.args) == 2 and power.is_Integer:
            (s, a), (t, b) = map(apart, base.args)
            if (
                s != t
                and a.is_positive
                and b.is_positive
                and (s - t).has(MatrixElement, sp.Indexed)
            ):
                larger = midpoint((s + t + sp.Abs(s - t, evaluate=False)) / 2)
                factor = (a * sp.exp(s - larger) + b * sp.exp(t - larger)) ** power
                exponent, is_changed = exponent + power * larger, True
        factors.append(factor)
    return sp.Mul(*factors, sp.exp(exponent)) if is_changed else None


def _shifted(expr: sp.Basic, logits: sp.MatrixExpr) -> sp.Basic:
    """Subtracts the largest logit in each part that does not change when all are shifted."""
    growth = {call: _degree_of_exponent(call.exp, logits) for call in expr.atoms(sp.exp)}
    changes = {}
    for call in (call for call, degree in growth.items() if degree):
        entries = (x for x in call.atoms(MatrixElement) if x.parent == logits)
        changes[call] = call.xreplace(
            {x: element(BelowLargest(logits), *x.indices) for x in entries}
        )

    def degree(node: sp.Basic) -> sp.Expr:
        """The node is exp(c·degree) times larger for logits that are c larger, or this is nan."""
        if node in changes or not node.has(*changes):
            return growth[node] if node in changes else sp.S.Zero
        if isinstance(node, sp.Sum | sp.Transpose | sp.Trace | MatrixElement | Indexwise):
            return degree(node.args[-1 if isinstance(node, Indexwise) else 0])
        if isinstance(node, sp.Pow | sp.MatPow) and node.exp.is_Rational:
            return node.exp * degree(node.base)
        degrees = [degree(part) for part in node.args]
        if isinstance(node, sp.Mul):
            return sp.Add(*degrees)
        return (
            degrees[0]
            if set(degrees) == {degrees[0] if isinstance(node, sp.Add) else 0}
            else sp.nan
        )

    def parts(node: sp.Basic) -> dict[sp.Basic, sp.Basic]:
        if isinstance(node, sp.Expr) and degree(node) == 0:
            return {node: node.xreplace(changes)}
        if isinstance(node, sp.log) and (power := degree(node.args[0])) is not sp.nan:
            largest = element(logits, 0, 0) - element(BelowLargest(logits), 0, 0)
            return {node: power * largest + node.xreplace(changes)}
        return {old: new for part in node.args for old, new in parts(part).items()}

    return replace_symbols(expr, parts(expr)) if changes else expr


def _degree_of_exponent(exponent: sp.Expr, logits: sp.MatrixExpr) -> sp.Expr | None:
    """Gives the sum of the coefficients, for an exponent that is a combination of logits."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(exponent)]
    is_linear = all(isinstance(x, MatrixElement) and x.parent == logits for _, x in terms)
    return sp.Add(*(weight for weight, _ in terms)) if is_linear else None
