"""A syntax tree to SymPy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import sympy as sp
from sympy.functions.special.bessel import BesselBase

from symfisher.declare import functions, limits, names, operations
from symfisher.declare.complex_numbers import COMPLEX_FUNCTIONS, UNIT, joined
from symfisher.declare.functions import ALIASES, ANY_ARITY, FUNCTIONS, require_arity
from symfisher.declare.limits import Refusal
from symfisher.declare.objects import BINDERS, as_tree, read_leaf
from symfisher.declare.operations import MATRIX_FUNCTIONS
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError

RELATIONS = {
    name: getattr(sp, name) for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge", "And", "Or", "Not")
}
_SEQUENCES = ("list", "tuple", "group")


def build(tree: Node, source: UserInput, table: Table) -> sp.Basic:
    return _Builder(source, table).value(tree)


def function_name(call: Node) -> str:
    name = names.in_latin(call.value)
    return ALIASES.get(name, name)


@dataclass(frozen=True)
class _Builder:
    """One method for each kind of node."""

    source: UserInput
    table: Table

    def value(self, node: Node) -> sp.Basic:
        with self.source.reporting(node.start):
            return getattr(self, "_" + node.kind)(node)

    def _values(self, nodes: tuple[Node, ...]) -> list[sp.Basic]:
        return [self.value(node) for node in nodes]

    def _scalars(self, nodes: tuple[Node, ...]) -> list[sp.Expr]:
        return [operations.scalar(self.value(node)) for node in nodes]

    def _conditions(self, nodes: tuple[Node, ...]) -> list[sp.Basic]:
        return [operations.condition(self.value(node)) for node in nodes]

    def _object(self, node: Node) -> sp.Basic:
        own = node.value
        parts = (
            sp.Tuple(*self._scalars(arg.args)) if arg.kind == "tuple" else self.value(arg)
            for arg in node.args
        )
        value = own.func(*parts) if node.args else read_leaf(own, self.table)
        if isinstance(own, sp.MatrixSymbol):
            rows, columns = (self.value(as_tree(size)) for size in own.shape)
            if (rows, columns) != getattr(value, "shape", None):
                raise Refusal(
                    f"{own.name} is {rows} × {columns} here, but is declared otherwise. "
                    f"Declare it with that shape, as in {own.name} in R({rows}, {columns})."
                )
        return value

    def _number(self, node: Node) -> sp.Basic:
        return limits.decimal(node.value)

    def _name(self, node: Node) -> sp.Basic:
        name = node.value
        if name not in self.table:
            if name in names.CONSTANTS:
                return names.CONSTANTS[name]
            if (self.source.text or "")[node.start + len(name) :].lstrip().startswith("("):
                raise self._unknown_call(node, 1)
            if name in _CALLABLE:
                raise Refusal(
                    f"{names.undeclared_message(name, self.table.symbols)} "
                    f"For the function write {name}(x), and {name}(x)^2 for its square."
                )
        return self.table.symbol(name)

    def _pair(self, node: Node) -> sp.Basic:
        return joined(*self._values(node.args))

    def _group(self, node: Node) -> sp.Basic:
        return self.value(node.args[0])

    def _negative(self, node: Node) -> sp.Basic:
        return operations.multiply([sp.S.NegativeOne, *self._values(node.args)])

    def _reciprocal(self, node: Node) -> sp.Basic:
        divisor = self.value(node.args[0])
        if operations.is_matrix(divisor) and divisor.cols != 1:
            raise Refusal("a matrix cannot be a divisor. Multiply by inv() of it.")
        return operations.power(divisor, sp.S.NegativeOne)

    def _sum(self, node: Node) -> sp.Basic:
        return operations.add(self._values(node.args))

    def _product(self, node: Node) -> sp.Basic:
        return operations.multiply(self._values(node.args))

    def _power(self, node: Node) -> sp.Basic:
        base, exponent = node.args
        if exponent.kind == "name" and exponent.value == "T" and "T" not in self.table:
            raise Refusal("T is not declared. Write A.T for a transpose, or declare T in given=.")
        if exponent.kind == "name" and exponent.value == "H" and "H" not in self.table:
            return COMPLEX_FUNCTIONS["adjoint"](self.value(base))
        return operations.power(self.value(base), self.value(exponent))

    def _entry(self, node: Node) -> sp.Basic:
        matrix, *indices = self._values(node.args)
        return self.table.entry(matrix, indices)

    def _list(self, node: Node) -> sp.Basic:
        return operations.literal(
            [
                self._values(row.args) if row.kind in ("list", "tuple") else self.value(row)
                for row in node.args
            ]
        )

    _tuple = _list

    def _compare(self, node: Node) -> sp.Basic:
        pairs = pairwise(self._scalars(node.args))
        return sp.And(*(sp.Rel(a, b, sign) for (a, b), sign in zip(pairs, node.value, strict=True)))

    def _and(self, node: Node) -> sp.Basic:
        return sp.And(*self._conditions(node.args))

    def _or(self, node: Node) -> sp.Basic:
        return sp.Or(*self._conditions(node.args))

    def _not(self, node: Node) -> sp.Basic:
        return sp.Not(*self._conditions(node.args))

    def _keyword(self, node: Node) -> sp.Basic:
        raise Refusal(f"{node.value}= is not taken here. Pass it by position, or compare with ==.")

    def _call(self, node: Node) -> sp.Basic:
        name = function_name(node)
        self._refuse_product(node, name)
        if name in FUNCTIONS or name in COMPLEX_FUNCTIONS:
            values = self._values(node.args)
            if name in COMPLEX_FUNCTIONS and (name != "Abs" or sp.Tuple(*values).has(UNIT)):
                require_arity(name, len(values), (1,))
                return COMPLEX_FUNCTIONS[name](*values)
            return operations.entrywise(lambda *x: functions.apply(name, x), values)
        if name in MATRIX_FUNCTIONS:
            return self._matrix_call(name, node.args)
        if name in BINDERS:
            return self._bound(name, node.args)
        if name in ("And", "Or", "Not"):
            require_arity(name, len(node.args), (1,) if name == "Not" else ANY_ARITY)
            return RELATIONS[name](*self._conditions(node.args))
        if name in RELATIONS:
            require_arity(name, len(node.args), (2,))
            return RELATIONS[name](*self._scalars(node.args))
        if name in _FORMS:
            return _FORMS[name](self, node.args)
        raise self._unknown_call(node, len(node.args))

    def _unknown_call(self, node: Node, count: int) -> Refusal:
        if (name := function_name(node)) in FUNCTIONS:
            require_arity(name, count, FUNCTIONS[name].arity)
        if name in MATRIX_FUNCTIONS:
            require_arity(name, count, (len(MATRIX_FUNCTIONS[name][1]),))
        if name in _CALLABLE:
            return Refusal(f"{name} takes more than one argument.")
        if name == "DiracDelta":
            return Refusal("write a point mass as Piecewise((mass, x == 0), (density, True)).")
        hint = names.suggestion(node.value, [f for f in _CALLABLE if len(f) > 2 or f == "ln"])
        return Refusal(
            f"{node.value} is no known function.{hint} "
            f"For a product, declare {node.value} in given=."
        )

    def _refuse_product(self, node: Node, name: str) -> None:
        """A symbol before a bracket may be meant as a factor, as in gamma(1 - p)."""
        written = node.value
        if name not in _CALLABLE:
            if written in self.table or written in names.CONSTANTS:
                raise Refusal(f"{written} is not a function. Write {written}*(...) for a product.")
        elif self.source.text and written in self.table.symbols and _may_be_a_factor(node):
            spellings = [name, *(alias for alias in ALIASES if ALIASES[alias] == name)]
            free = next((s for s in spellings if s not in self.table.symbols), None)
            remedy = f"write {free}(...)" if free else f"give the symbol {written} another name"
            raise Refusal(
                f"{written} is both a declared symbol and a function, so this is ambiguous. "
                f"Write {written}*(...) for a product; for the function, {remedy}."
            )

    def _matrix_call(self, name: str, args: tuple[Node, ...]) -> sp.Basic:
        function, keywords = MATRIX_FUNCTIONS["OneMatrix" if name == "ones" and args[1:] else name]
        require_arity(name, len(args), (len(keywords),))
        values = []
        for keyword, arg in zip(keywords, args, strict=True):
            if arg.kind == "keyword" and arg.value == keyword:
                arg = arg.args[0]
            if keyword == "bands" and arg.kind in _SEQUENCES:
                values.append(self._scalars(arg.args))
            else:
                value = self.value(arg)
                values.append(operations.size(value) if keyword == "d" else value)
        try:
            return function(*values)
        except DeclarationError as error:
            raise Refusal(str(error)) from None

    def _bound(self, name: str, args: tuple[Node, ...]) -> sp.Basic:
        ranges = args[1:]
        if not ranges or not all(map(is_range, ranges)):
            raise Refusal(f"this has no range. Write it as {name}(term, (i, lower, upper)).")
        inner, bounds = self, []
        for variable, *ends in (item.args for item in reversed(ranges)):
            values = inner._scalars(tuple(ends))
            table, symbol = inner.table.binding(variable.value, BINDERS[name], values)
            inner = replace(self, table=table)
            bounds.append((symbol, *values))
        return BINDERS[name](*inner._scalars(args[:1]), *reversed(bounds))

    def _vector(self, args: tuple[Node, ...]) -> sp.Basic:
        if len(args) != 2 or not is_range(args[1]):
            raise Refusal("write this as vector(entry, (j, 0, M - 1)).")
        variable, *ends = args[1].args
        first, last = self._scalars(tuple(ends))
        table, j = self.table.binding(variable.value, sp.Sum, [first, last])
        (entry,) = replace(self, table=table)._scalars(args[:1])
        return operations.vector(entry, j, first, last)

    def _piecewise(self, args: tuple[Node, ...]) -> sp.Basic:
        if not args or any(arg.kind != "tuple" or len(arg.args) != 2 for arg in args):
            raise Refusal("write this as Piecewise((a, x < 0), (b, True)).")
        pieces = [(*self._scalars(arg.args[:1]), *self._conditions(arg.args[1:])) for arg in args]
        return limits.require_defined(sp.Piecewise(*pieces))

    def _derivative(self, args: tuple[Node, ...]) -> sp.Basic:
        """Only one that has no other name: of zeta, or of a Bessel function in its order."""
        require_arity("Derivative", len(args), (2,))
        by = args[1].args if args[1].kind == "tuple" else args[1:]
        function, symbol, order, *_ = *self._scalars((args[0], *by[:2])), sp.S.One
        is_nameless = isinstance(function, sp.zeta | BesselBase) and function.args[0] == symbol
        if not (
            is_nameless
            and symbol.is_Symbol
            and order.is_Integer
            and 0 < order <= limits.MAX_ARGUMENTS
        ):
            raise Refusal(
                "a derivative is read only as in Derivative(zeta(s), (s, 2)). Write others out."
            )
        return sp.Derivative(function, (symbol, order))

    def _at(self, args: tuple[Node, ...]) -> sp.Basic:
        if len(args) != 3 or args[1].kind != "name":
            raise Refusal("write this as Subs(Derivative(zeta(s), s), s, a + 1).")
        table, symbol = self.table.binding(args[1].value, sp.Integral, [-sp.oo, sp.oo])
        if not isinstance(slope := replace(self, table=table).value(args[0]), sp.Derivative):
            raise Refusal("Subs is read only around a Derivative. Write the value in.")
        return slope.subs(symbol, *self._scalars(args[2:]))

    def _hyper(self, args: tuple[Node, ...]) -> sp.Basic:
        if len(args) != 3 or any(arg.kind not in _SEQUENCES for arg in args[:2]):
            raise Refusal("write this as hyper([a, b], [c], z).")
        upper, lower, (z,) = map(self._scalars, (args[0].args, args[1].args, args[2:]))
        for value in (*upper, *lower, z):
            limits.require_at_most(value, limits.MAX_FACTORIAL, "this argument of hyper")
        return limits.require_real(sp.hyper(upper, lower, z))


# These calls each take their arguments in a form of their own.
_FORMS = {
    "Piecewise": _Builder._piecewise,
    "vector": _Builder._vector,
    "hyper": _Builder._hyper,
    "Derivative": _Builder._derivative,
    "Subs": _Builder._at,
}
_CALLABLE = (
    *FUNCTIONS,
    *COMPLEX_FUNCTIONS,
    *MATRIX_FUNCTIONS,
    *BINDERS,
    *RELATIONS,
    *_FORMS,
    *ALIASES,
)


def is_range(node: Node) -> bool:
    return node.kind == "tuple" and len(node.args) == 3 and node.args[0].kind == "name"


def _may_be_a_factor(call: Node) -> bool:
    """Only a sum needs brackets as a factor. gamma(x + gamma) is taken to be the function."""
    if len(call.args) != 1 or call.args[0].kind != "sum":
        return False
    argument = call.args[0]
    mentions_name = any(n.kind == "name" and n.value == call.value for n in argument.walk())
    return not mentions_name or any(term.kind == "negative" for term in argument.args)
