"""Writing a program with Python's own operators, as the passes from program to program do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from symfisher.program.instructions import Builder, Program

_OF_UFUNCS = {"subtract": "sub", "multiply": "mul", "divide": "div", "absolute": "abs"}


def _operator(op: str, is_reflected: bool = False) -> Callable[..., Term]:
    def method(*terms: Any) -> Term:
        return terms[0].write(op, *(terms[::-1] if is_reflected else terms))

    return method


def _comparison(sign: str) -> Callable[[Term, Any], Term]:
    return lambda left, right: left.write("compare", left, right, detail=sign)


@dataclass(frozen=True)
class Term:
    """A value of the program that is being written. NumPy's functions take it, too."""

    write: Writer = field(compare=False)
    place: int

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __matmul__, __neg__, __abs__ = _operator("matmul"), _operator("neg"), _operator("abs")
    __and__, __or__, __invert__ = _operator("both"), _operator("either"), _operator("negated")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals = _comparison("==")

    @property
    def T(self) -> Term:
        return self.write("transposed", self)

    def part(self, position: int) -> Term:
        return self.write("part", self, detail=position)

    def __array_ufunc__(self, ufunc: Any, _: str, *args: Any) -> Term:
        return self.write(_OF_UFUNCS.get(ufunc.__name__, ufunc.__name__), *args)


class Writer(Builder):
    """Call it with an operation and its arguments, which are terms or Python's numbers.

    Passes use these operations besides: number and flag (`detail` is a float, or a bool), compare
    (`detail` is the sign), negated, and within (`detail` holds the two ends).
    """

    def __init__(self, start: Program | None = None) -> None:
        super().__init__()
        self.inputs: list[Any] = list(start.inputs) if start else []
        for op, args, detail in start.instructions if start else ():
            self.emit(op, *args, detail=detail)

    def __call__(self, op: str, *args: Term | float, detail: Any = None) -> Term:
        return Term(self, self.emit(op, *(self.term(x).place for x in args), detail=detail))

    def term(self, value: Term | float) -> Term:
        if isinstance(value, Term):
            return value
        return (
            self("flag", detail=value)
            if type(value) is bool
            else self("number", detail=float(value))
        )

    def input(self, label: Any) -> Term:
        self.inputs.append(label)
        return self("input", detail=len(self.inputs) - 1)

    def all_of(self, tests: Iterable[Term]) -> Term:
        tests = list(tests)
        return reduce(Term.__and__, tests) if tests else self.term(True)

    def program(self, outputs: Sequence[Term | float], is_entrywise: bool = True) -> Program:
        places = tuple(self.term(output).place for output in outputs)
        return Program(tuple(self.inputs), tuple(self.instructions), places, is_entrywise)
