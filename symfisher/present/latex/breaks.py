"""Breaking a long expression into lines, between terms and inside products and brackets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from symfisher.present.latex.brackets import environment
from symfisher.present.latex.printer import PaperPrinter
from symfisher.present.latex.width import TALL, width
from symfisher.present.layout import Between, ordered_terms, signed, split_product

_TIMES = r"\times "
_MARGIN = 14  # in points, for the sign or the bracket that a piece is given
_LEAST_ROOM = 130
_CLOSERS = re.compile(r"(?:\s*\\Bigr(?:\\[a-z]+|\\?.)(?:\^\{[^{}]*\})?|\s*[,;]|\s*\\, ?d.*)*")


class Piece(NamedTuple):
    """What stays on one line. `joint` goes before it if it starts a line."""

    tex: str
    joint: str = ""


def filled(pieces: Sequence[Piece], room: float) -> list[str]:
    """As few lines as hold the pieces."""
    lines = [pieces[0].tex]
    for tex, joint in pieces[1:]:
        if width(lines[-1]) + width(tex) <= room:
            lines[-1] += " " + tex
        else:
            lines.append(joint + tex)
    return lines


def pieces_of(expr: sp.Basic, room: float, printer: PaperPrinter) -> list[Piece]:
    """The expression in pieces that each fit the room, as far as it can be broken."""
    return _Breaker(printer).pieces(expr, room)


def prefixed(prefix: str, pieces: list[Piece], joint: str = "") -> list[Piece]:
    return [Piece(prefix + pieces[0].tex, joint), *pieces[1:]]


def _suffixed(pieces: list[Piece], suffix: str) -> list[Piece]:
    return [*pieces[:-1], pieces[-1]._replace(tex=pieces[-1].tex + suffix)]


class _Breaker:
    def __init__(self, printer: PaperPrinter) -> None:
        self._printer = printer

    def pieces(self, expr: sp.Basic, room: float) -> list[Piece]:
        """Those of a part that many entries share are found once."""
        known = self._printer.pieces
        if (expr, room) not in known:
            known[expr, room] = self._broken(expr, room)
        return list(known[expr, room])

    def _broken(self, expr: sp.Basic, room: float) -> list[Piece]:
        whole, room = self._printer.doprint(expr), max(room, _LEAST_ROOM)
        if width(whole) <= room - _MARGIN or not expr.args or isinstance(expr, sp.MatrixBase):
            return [Piece(whole)]
        if isinstance(expr, sp.Add):
            return self._sum(expr, room)
        if isinstance(expr, sp.MatMul):
            return self._product(*split_product(expr), room)
        if isinstance(expr, sp.Mul) or (expr.is_Pow and not expr.is_Matrix):
            return self._product(expr, [], room)
        if isinstance(expr, Between):
            lower, upper = expr.args
            sign = "< " if isinstance(lower, sp.Gt) else r"\leq "
            return [*self.pieces(lower.rhs, room), *prefixed(sign, self.pieces(upper, room))]
        if isinstance(expr, sp.Piecewise):
            return self._cases(expr, room)
        return self._around_arguments(expr, room)

    def _width(self, expr: sp.Basic) -> float:
        return width(self._printer.doprint(expr))

    def _sum(self, total: sp.Expr, room: float) -> list[Piece]:
        found: list[Piece] = []
        for term in ordered_terms(total):
            pieces = self.pieces(term, room - _MARGIN / 2)
            found += prefixed("+ ", pieces) if found and pieces[0].tex[0] != "-" else pieces
        return found

    def _product(self, scalar: sp.Expr, matrices: list[sp.Expr], room: float) -> list[Piece]:
        """The narrow factors stay in a fraction, and the others follow it."""
        sign, scalar = signed(scalar)
        narrow, wide = sorted(sp.Mul.make_args(scalar), key=self._width), []
        while narrow and self._width(sp.Mul(*narrow)) > room - 2 * _MARGIN:
            wide.append(narrow.pop())
        wide.sort(key=lambda factor: (isinstance(factor, sp.Integral | sp.Sum), _is_below(factor)))
        factors = [*([] if sp.Mul(*narrow) == 1 else [sp.Mul(*narrow)]), *wide, *matrices]
        found: list[Piece] = []
        for factor in factors:
            pieces = self._factor(
                factor, room - _MARGIN / 2, is_alone=len(factors) == 1 and not sign
            )
            is_number = found and re.match(r"\d|\\frac", pieces[0].tex)
            found += prefixed(_TIMES, pieces) if is_number else prefixed("", pieces, _TIMES)
        return prefixed(sign and "- ", found)

    def _factor(self, factor: sp.Basic, room: float, is_alone: bool) -> list[Piece]:
        if isinstance(factor, sp.Add | sp.KroneckerProduct) and not is_alone:
            return self._bracketed(factor, room)
        if factor.is_Matrix or not factor.is_Pow or self._width(factor) <= room - _MARGIN:
            fits = factor.is_Mul and not factor.is_Matrix
            return [Piece(self._printer.doprint(factor))] if fits else self.pieces(factor, room)
        base, exponent = factor.args
        if not exponent.is_Atom and self._width(exponent) > room / 2:
            logarithm = exponent * sp.log(base, evaluate=False)
            return prefixed(r"\exp", self._bracketed(logarithm, room - _MARGIN))
        script = str(exponent) if exponent.is_Rational else self._printer.doprint(exponent)
        return _suffixed(self._bracketed(base, room - width(f"^{{{script}}}")), f"^{{{script}}}")

    def _bracketed(self, expr: sp.Basic, room: float) -> list[Piece]:
        pieces = self.pieces(expr, room - _MARGIN)
        if len(pieces) == 1:
            return [Piece(self._printer.in_brackets(expr))]
        size = r"\bigg" if any(TALL.search(piece.tex) for piece in pieces) else r"\Big"
        return _suffixed(prefixed(f"{size}l[", pieces), f"{size}r]")

    def _cases(self, cases: sp.Piecewise, room: float) -> list[Piece]:
        rows = []
        for value, condition in cases.args:
            pieces = self.pieces(value, room - 4 * _MARGIN)
            tests = [Piece(r"\quad\text{otherwise}")]
            if condition != sp.true:
                tests = prefixed(r"\quad\text{for } ", self.pieces(condition, room - 6 * _MARGIN))
            lines = filled([*pieces, *tests], room - 4 * _MARGIN)
            rows.append(environment("aligned", [f"& {line}" for line in lines]))
        return [Piece(environment("cases", rows))]

    def _around_arguments(self, expr: sp.Basic, room: float) -> list[Piece]:
        """Any other node prints around its wide arguments, in brackets of a fixed size."""
        wide = [arg for arg in expr.args if arg.args and self._width(arg) > room / 5]
        texts, holes = self._printer.around(expr, wide)
        found, opening = [], texts[0]
        for hole, text in zip(holes, texts[1:], strict=True):
            closing = _CLOSERS.match(text)[0] if hole is not holes[-1] else text  # type: ignore[index]
            pieces = self.pieces(hole, room - min(width(opening) + width(closing), room / 3))
            found += _suffixed(prefixed(opening, pieces), closing)
            opening = text.removeprefix(closing)
        return [*found, Piece(opening)] if opening.strip() else found


def _is_below(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.could_extract_minus_sign())
