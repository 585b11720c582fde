"""The value of a formula in matrices by mpmath alone, with every matrix formed in full."""

import itertools
from functools import reduce

import mpmath as mp
import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.nodes import Data, Unvec, Vec, Written
from symfisher.algebra.matrix.pencil import Eigenvalues

_NAMES = {"Abs": "fabs", "polygamma": "psi", "Mod": "fmod"}


class _Point:
    def __init__(self, values, where):
        self.known, self.where = values, where

    def __call__(self, node):
        if node not in self.known:
            self.known[node] = self._value(node)
        return self.known[node]

    def _value(self, node):
        if node in self.where:
            return self(self.where[node])
        if node.is_Matrix:
            return self._matrix(node)
        if node.is_Atom and not node.is_Indexed:
            return bool(node) if node.is_Boolean else mp.mpmathify(node.evalf(mp.mp.dps + 10))
        match node:
            case sp.Sum() | sp.Product():
                spans = (range(int(self(a)), int(self(b)) + 1) for _, a, b in node.limits)
                places = (
                    dict(zip(node.variables, k, strict=True)) for k in itertools.product(*spans)
                )
                terms = (self(_bound(node.function, place)) for place in places)
                return mp.fsum(terms) if isinstance(node, sp.Sum) else mp.fprod(terms)
            case MatrixElement():
                return self(node.parent)[int(self(node.i)), int(self(node.j))]
            case sp.Indexed():
                return self(node.base)[int(self(node.indices[0])), 0]
            case sp.Trace():
                return np.trace(self(node.arg))
            case sp.Determinant():
                return mp.det(mp.matrix(self(node.arg).tolist()))
            case sp.Piecewise():
                return next(self(value) for value, test in node.args if self(test))
        return _scalar(node, [self(arg) for arg in node.args])

    def _matrix(self, node):
        parts = (self(arg) for arg in node.args)
        match node:
            case Data():
                return _array(node.values)
            case Written():
                return next(parts)
            case sp.MatAdd():
                return sum(parts)
            case sp.MatMul():
                return reduce(
                    lambda a, b: a @ b if np.ndim(a) and np.ndim(b) else np.multiply(a, b), parts
                )
            case sp.MatPow():
                return _power(self(node.base), node.exp)
            case sp.Transpose():
                return next(parts).T
            case sp.KroneckerProduct():
                return reduce(np.kron, parts)
            case Vec() | Unvec():
                return next(parts).reshape((int(self(node.rows)), -1), order="F")
            case sp.BlockMatrix():
                return np.block([[self(x) for x in row] for row in node.blocks.tolist()])
            case Eigenvalues():
                root = _power(self(node.args[1]), -sp.S.Half)
                plain = mp.matrix((root @ self(node.args[0]) @ root).tolist())
                return _array(mp.eigsy(plain, eigvals_only=True).tolist())
        rows, columns = (sp.Integer(int(self(sp.S(n)))) for n in node.shape)
        return _array(
            [[self(node._entry(sp.S(i), sp.S(j))) for j in range(columns)] for i in range(rows)]
        )


def _bound(expr, indices):
    """Puts numbers for the indices, except where an inner sum or table binds them again."""
    if expr in indices:
        return sp.Integer(indices[expr])
    if expr.free_symbols.isdisjoint(indices):
        return expr
    args = [_bound(arg, indices) for arg in expr.args]
    return (
        sp.Expr.__new__(MatrixElement, *args)
        if isinstance(expr, MatrixElement)
        else expr.func(*args)
    )


def _scalar(node, args):
    if node.is_Add or node.is_Mul:
        return (mp.fsum if node.is_Add else mp.fprod)(args)
    if node.is_Pow:
        return args[0] ** args[1]
    if node.is_Relational:
        return bool(node.func(sp.Integer(int(mp.sign(args[0] - args[1]))), 0))
    combined = {sp.And: all, sp.Or: any, sp.Min: min, sp.Max: max}.get(node.func)
    if combined or isinstance(node, sp.KroneckerDelta):
        return combined(args) if combined else mp.mpf(args[0] == args[1])
    name = type(node).__name__
    return getattr(mp, _NAMES.get(name, name))(*args)


def _array(values):
    return np.frompyfunc(mp.mpmathify, 1, 1)(np.array(values, object))


def _power(matrix, exponent):
    matrix = mp.matrix(matrix.tolist())
    if exponent.q == 2:
        values, axes = mp.eigsy(matrix)
        matrix = axes * mp.diag([mp.sqrt(x) for x in values]) * axes.T
    return _array((matrix ** int(exponent.p)).tolist())


def by_mpmath(expr, where, point, digits=120):
    """`point` has a double or an array for each name. The sizes of matrices may be left out."""
    whole, values = sp.Tuple(expr, *where.values()), {}
    with mp.workdps(digits):
        for symbol in whole.atoms(sp.MatrixSymbol, sp.IndexedBase) - where.keys():
            array = np.asarray(point[symbol.name], float)
            values[symbol] = _array(array.reshape(len(array), -1))
            sizes = zip(symbol.shape or (), values[symbol].shape, strict=False)
            values |= {size: mp.mpf(count) for size, count in sizes}
        scalars = (s for s in whole.atoms(sp.Symbol) if np.ndim(point.get(s.name, [])) == 0)
        found = _Point(values | {s: mp.mpf(float(point[s.name])) for s in scalars}, where)(expr)
    return found[:, 0] if expr.is_Matrix and expr.cols == 1 != expr.rows else found


def scale_of(expected):
    """An entry of a square matrix is measured against its two diagonal entries, too."""
    size = abs(np.asarray(expected, float))
    if size.ndim == 2 and size.shape[0] == size.shape[1]:
        roots = np.sqrt(np.diag(size))
        return np.maximum(size, np.outer(roots, roots))
    return size


def allowed_error(expr, where, point, expected, tries=3):
    """1e-12, or what moving the arguments by up to 4 ulp does, if that is more."""
    allowed, random = 1e-12 * scale_of(expected) + 1e-300, np.random.default_rng(0)
    for _ in range(tries):
        moved = {}
        for name, value in point.items():
            steps = random.integers(-4, 5, np.shape(value))
            if np.ndim(value) == 2 and np.array_equal(value, np.transpose(value)):
                steps = np.tril(steps) + np.tril(steps, -1).T
            moved[name] = value if isinstance(value, int) else value + steps * np.spacing(value)
        change = np.asarray(by_mpmath(expr, where, moved) - expected, float)
        allowed = np.maximum(allowed, abs(change))
    return allowed
