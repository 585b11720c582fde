"""What a compiled formula in matrices works out once, and keeps between calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.blocks import Blocks, joined
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of, second_differential
from symfisher.algebra.matrix.entrywise.nodes import INDEX
from symfisher.algebra.matrix.entrywise.words import DiagonalWords
from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.algebra.matrix.forms import Form, kronecker_pair
from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.matrix.words import Words
from symfisher.derive.matrix.definitions import auxiliary_domain
from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.matrices.factorisations import Array, Doubles
from symfisher.precision import private_mp
from symfisher.result import Alias, Result


class Plan:
    """Facts about the nodes of one result."""

    def __init__(self, result: Result) -> None:
        self.definitions: dict[sp.Basic, Any] = {s: d for d in result.where for s in d.meanings}
        defined = [part for definition in result.where for part in definition.meanings.values()]
        whole = sp.Tuple(result.expr, *defined, *result.conditions)
        ranges = {x: x.args[1:] for x in whole.atoms(sp.Sum)} | {
            x: x.args[2] for x in whole.atoms(Least)
        }
        self.indices = {INDEX, *(limits[0] for found in ranges.values() for limits in found)}
        self.extents = [
            (x, sp.prod(hi - lo + 1 for _, lo, hi in found)) for x, found in ranges.items()
        ]
        self.extents += [(x, sp.S(x.rows) * x.cols) for x in whole.atoms(sp.MatrixExpr)]
        self.newton_system = cache(self._newton_system)
        self.reach = cache(self._reach)
        self.words = Words(result.domain + auxiliary_domain(result.where))
        self.is_symmetric = cache(self.words.is_symmetric)
        self.kronecker_pair = cache(self._kronecker_pair)
        self._scalar_function = cache(_scalar_function)

    def _reach(self, node: sp.Basic) -> frozenset[sp.Basic]:
        """The symbols that a node depends on, auxiliary ones and what defines them included."""
        definition = self.definitions.get(node)
        if isinstance(definition, Alias):
            return self.reach(definition.expr) | {node}
        if definition is not None:
            parts = sp.Tuple(
                definition.potential, *definition.targets, *definition.domain.conditions
            )
            outside = parts.free_symbols - set(definition.unknowns)
            return frozenset({node}).union(*map(self.reach, outside))
        if isinstance(node, sp.Symbol | sp.MatrixSymbol):
            return frozenset({node}).union(*map(self.reach, node.args))
        parts = [*node] if isinstance(node, sp.MatrixBase) else node.args
        return frozenset().union(*map(self.reach, parts))

    def _kronecker_pair(self, matrix: sp.MatrixExpr) -> tuple[sp.MatrixExpr, sp.MatrixExpr] | None:
        return kronecker_pair(matrix, self.words) if matrix.has(sp.KroneckerProduct) else None

    def _newton_system(
        self, root: MatrixRoot
    ) -> tuple[sp.MatrixExpr, sp.MatrixExpr, sp.Expr, tuple[Coordinate, ...]]:
        """The gradient and Hessian, in vech coordinates, of what the root minimises."""
        coordinates = coordinates_of(root.unknowns, root.domain)
        words = (DiagonalWords if root.potential.has(sp.Sum) else Words)(self.words.domain)
        form = Form(second_differential(root.potential, coordinates, words), coordinates)
        gaps = [
            nodes.product(sp.Transpose(c.spread), nodes.Vec(gap)) if gap.is_Matrix else gap
            for c, gap in zip(
                coordinates, map(nodes.difference, root.gradients, root.targets), strict=True
            )
        ]
        hessian = Blocks(form, "vech").matrix(words)
        height = root.potential - sum(map(nodes.inner, root.unknowns, root.targets))
        return joined([[gap] for gap in gaps]), joined([[hessian]]), height, coordinates

    def function(self, node: sp.Basic, backend: Doubles) -> Callable[..., Array]:
        """A SymPy function of scalars, on arrays."""
        return self._scalar_function(
            node.func, tuple(x if x.is_Number else None for x in node.args), backend.name
        )


def _scalar_function(function: type, fixed: tuple[Any, ...], backend: str) -> Callable[..., Array]:
    args = [sp.Symbol(f"x{i}", real=True) if x is None else x for i, x in enumerate(fixed)]
    compiled = CompiledFormula(Result(function(*args), Domain()), backend)

    def call(*values: Array) -> Array:
        passed = {f"x{i}": v for i, v in enumerate(values) if fixed[i] is None}
        return compiled(**passed) if backend == "numpy" else compiled.in_mpmath(passed, private_mp)

    return call if backend == "numpy" else np.frompyfunc(call, len(args), 1)
