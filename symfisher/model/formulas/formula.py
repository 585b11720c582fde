"""The result of a derivation, as users hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher import check, evaluate, present
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.definite import OnSymmetricDirections, PositiveDefinite, definite_form
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.writable import writable
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import Antiderivative, ImplicitRoot
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.check.references.results import AtLargeSize
from symfisher.check.report import Report, joined
from symfisher.compare.agreement import Agreement, compared
from symfisher.declare import Scope
from symfisher.derive.indexed.conditions import at_every_index
from symfisher.derive.indexed.leading import growing_symbol, leading
from symfisher.derive.matrix.definitions import Abbreviation
from symfisher.errors import ArgumentError, CheckFailedError, NoClosedFormError
from symfisher.evaluate.evaluator import is_open
from symfisher.model.claims import Claim
from symfisher.model.formulas import arithmetic, derivatives, parts, substitution
from symfisher.model.formulas.operands import Made, Operation, constant_claim, scope_of
from symfisher.model.reading.arguments import Input
from symfisher.present import plots
from symfisher.present.steps.telling import Steps
from symfisher.public import Public, guarded
from symfisher.result import About, Result, Root

_LARGEST_UNFOLDED_POWER = 10**4


def _operator(operation: Operation, reflected: bool = False) -> Callable[..., Any]:
    @guarded
    def method(self: Formula, other: Any) -> Formula:
        if isinstance(other, str):
            raise ArgumentError(
                'Text is no operand. Write it as in formula("n*J", J=..., given=...).'
            )
        if reflected and operation is arithmetic.multiply and np.ndim(other) == 1:
            other = [other]  # as in NumPy, a flat array on the left is a row
        second = other if isinstance(other, Formula) else constant(other, self._symbols)
        return made(operation, [second, self] if reflected else [self, second])

    return method


def _comparison(relation: type[sp.Rel]) -> Callable[..., Any]:
    return lambda self, other: relation(self._sympy_(), sp.sympify(other, strict=True))


class Formula(Public):
    """A derived expression, which was compared with independent numerics when it was made.

    `quick_check` is the report of that comparison. Parts, arithmetic and `subs` give formulas too.
    SymPy's functions take a formula, and `sympy.sympify` gives it as plain SymPy.
    """

    __iter__ = None
    __array_ufunc__ = None
    _op_priority = 100.0  # above SymPy's own, so that its operators hand over to these

    def __init__(
        self,
        claim: Claim,
        own_symbols: Mapping[sp.Basic, sp.Basic] | None = None,
        operands: Sequence[Formula] = (),
        is_literal: bool = False,
    ) -> None:
        """One that `is_literal` is its `operands` put together as they stand."""
        self._claim, self._result = claim, claim.shown
        self._own_symbols = dict(own_symbols or {})
        self._operands, self._is_literal = tuple(operands), is_literal
        self.quick_check = self._check(thorough=False)
        if self.quick_check.verdict == "disagrees":
            raise CheckFailedError(
                f"The derived formula was withheld: {self.quick_check}. "
                "This is a fault in symfisher; please report the declaration."
            )
        if self.quick_check.has_no_value:
            raise NoClosedFormError(
                f"The result was withheld, since {self.quick_check.detail}. Check that the model, "
                "and what is asked of it, are real and finite for the declared values."
            )

    # What it says

    @property
    def expr(self) -> sp.Basic:
        """The formula as plain SymPy, in the user's own symbols."""
        expr = self._written.expr.xreplace(self._own_symbols)
        for symbol, meaning in reversed(self._abbreviations.items()):
            expr = expr.xreplace({symbol: meaning})
        return writable(expr)

    @property
    def where(self) -> dict[sp.Basic, sp.Basic]:
        """The definition of each auxiliary symbol in `expr`."""
        return {
            symbol.xreplace(self._own_symbols): writable(self._as_declared(meaning))
            for definition in self._written.where
            for symbol, meaning in definition.meanings.items()
            if symbol not in self._abbreviations
        }

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """Where the formula holds and is finite: the declared limits, narrowed by derived ones."""
        result = self._result
        # A count's limit reads as it was derived: n > 2 rather than n >= 3.
        strict = {(c.lhs, c.rhs + 1): c for c in result.conditions if isinstance(c, sp.Gt)}
        limits = (
            strict.get(c.args, c) if isinstance(c, sp.Ge) and c.lhs.is_integer else c
            for c in result.valid_domain.conditions
        )
        definite = (
            PositiveDefinite(form)
            for m in result.domain.matrices
            if (form := definite_form(m.symbol, m.within)) is not None
        )
        stated = (*(at_every_index(c, result) for c in limits), *definite, *self._provisos)
        return tuple(writable(self._as_declared(condition)) for condition in stated)

    @property
    def shape(self) -> tuple[Any, ...]:
        """The rows and columns, which may be symbols. A scalar has none, and a tuple its length."""
        expr = self._result.expr.xreplace(self._own_symbols)
        sizes = (len(expr),) if isinstance(expr, sp.Tuple) else getattr(expr, "shape", ())
        return tuple(int(size) if sp.S(size).is_Integer else size for size in sizes)

    @property
    def steps(self) -> Steps:
        """The derivation as it was carried out: records with a `rule` and an `equation`.

        It prints as text, and has `markdown()` and `latex()`.
        """
        return Steps.of(self._written, str(self.quick_check), self._provisos, self._own_symbols)

    @property
    def is_closed_form(self) -> bool:
        """False when an integral or an infinite sum is left."""
        return not is_open(self._result.written)

    @property
    def is_exact(self) -> bool:
        """False for an approximation that holds for a large sample, which is shown with ≈."""
        return self._result.exact

    # Formulas from formulas

    def block(self, row: Input, column: Input = None) -> Formula:
        """The block for two parameters, by name; with one name, its block on the diagonal."""
        return self[row] if column is None else self[row, column]

    def entry(self, row: Input, column: Input = None) -> Formula:
        """One entry, as in entry("C[i, j]", "C[k, l]"). Indices count from 0, and may be names."""
        return self.block(row, column)

    @guarded
    def __getitem__(self, place: Any) -> Formula:
        return made(partial(parts.part, place), [self])

    @property
    def T(self) -> Formula:
        """The transpose."""
        return made(arithmetic.transpose, [self])

    def inv(self) -> Formula:
        """The inverse."""
        return made(arithmetic.inverse, [self])

    def det(self) -> Formula:
        """The determinant."""
        return made(arithmetic.determinant, [self])

    def trace(self) -> Formula:
        """The sum of the diagonal."""
        return made(arithmetic.trace, [self])

    def diff(self, name: str | sp.Basic) -> Formula:
        """The derivative in a scalar symbol, entry by entry."""
        return made(partial(derivatives.derivative, name), [self])

    def subs(
        self, values: Any = (), value: Input = None, /, *, given: Input = None, **named: Input
    ) -> Formula:
        """The formula with values for symbols: `subs(k=2)`, `subs("k", 2)`, or a mapping.

        A value may be an expression, whose new symbols `given` declares. At a removable
        singularity the limit is taken, and a value outside the conditions is refused.
        """
        try:
            pairs = [*dict(values if value is None else [(values, value)]).items(), *named.items()]
        except (TypeError, ValueError):
            raise ArgumentError("subs takes names with their values, as in subs(k=2).") from None
        others = [new for _, new in pairs if isinstance(new, Formula)]
        return made(partial(substitution.substitute, pairs, given), [self, *others])

    def leading(self, size: str | sp.Basic = "N") -> Formula:
        """The leading term of each entry as the symbol `size` grows. It is not exact."""
        whole = self._result
        if sp.Tuple(whole.written, *whole.conditions).has(sp.MatrixSymbol, sp.Trace, Data):
            raise NoClosedFormError("A leading term is found for formulas without matrices only.")
        whole = replace(whole, domain=replace(whole.domain, matrices=()))
        symbol = growing_symbol(whole, size)
        result = leading(whole, symbol)
        claim = Claim(result, AtLargeSize(whole, result.expr, symbol))
        return Formula(claim, self._own_symbols, [self])

    __add__, __radd__ = _operator(arithmetic.add), _operator(arithmetic.add, True)
    __sub__, __rsub__ = _operator(arithmetic.subtract), _operator(arithmetic.subtract, True)
    __mul__, __rmul__ = _operator(arithmetic.multiply), _operator(arithmetic.multiply, True)
    __truediv__, __rtruediv__ = _operator(arithmetic.divide), _operator(arithmetic.divide, True)
    __pow__, __rpow__ = _operator(arithmetic.power), _operator(arithmetic.power, True)
    __matmul__, __rmatmul__ = __mul__, __rmul__

    def __neg__(self) -> Formula:
        return self * -1

    def __abs__(self) -> Formula:
        return made(arithmetic.absolute, [self])

    def __pos__(self) -> Formula:
        return self

    # Handing it over

    def latex(self, symbols: Mapping[Any, str] | None = None, *, width: float = 345) -> str:
        """The formula for a paper, without the surrounding dollar signs.

        `symbols` gives the spelling of names, and lines break to fit `width` points.
        """
        sign = "" if self.is_exact else r"\approx "
        return sign + present.as_latex(self._written, symbols, width)

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function that takes the symbols by keyword and is nan outside the conditions."""
        return evaluate.compile_result((self._quicker or self)._result, backend)

    def code(self, language: str, name: str | None = None, *, plain: bool = False) -> str:
        """Stand-alone source of the same function, in a language such as "python" or "c".

        The others are "r", "octave" (MATLAB), "julia", "jax" and "torch".
        With `plain` it is the formula as written, and its header says where that loses digits.
        """
        from symfisher import export  # few calls need it, and it is slow to load

        return export.code((self._quicker or self)._result, language, name, self._caveat, plain)

    def plot(self, /, *, ax: Any = None, entry: Any = None, **values: Any) -> Any:
        """Draw the formula against one or two symbols, and return the Matplotlib axes.

        A tuple is a range to sweep, a number fixes a symbol, and a list draws a curve for each
        value. A symbol without a value is swept over its domain. `entry` picks one of a matrix.
        """
        return plots.plot_formula(self._result, self.compile(), values, entry, ax)

    def verify(self) -> Report:
        """Compare the formula thoroughly with numerics that start from the declaration."""
        report, short = self._check(thorough=True), self._written
        if short is self._result or not report.ok:
            return report
        rewritten = check.thorough(short, check.same_as(self._result))
        return rewritten if rewritten.verdict == "disagrees" else report

    def check(self, candidate: Any) -> Agreement:
        """Is this other formula the same? It is text, LaTeX, SymPy, or a function of keywords.

        >>> from symfisher import families
        >>> families.poisson().fisher(n="n").check(r"\\frac{n}{\\mu}")
        proved equal
        """
        other = candidate._result if isinstance(candidate, Formula) else candidate
        return compared(
            other, self._written, present.latex_of, present.inline, bool(self._provisos)
        )

    def __repr__(self) -> str:
        text = present.as_text(self._written)
        return with_caveats(text if self.is_exact else "≈ " + text.replace("\n", "\n  "), self)

    def _repr_latex_(self) -> str:
        return for_notebook(self.latex(width=520), self)

    # What lets it stand wherever SymPy expects an expression

    @property
    def _is_chain(self) -> bool:
        """Whether it is too long to be written without the names in `where`."""
        return not self._result.can_unfold(self._result.expr)

    def _sympy_(self) -> sp.Basic:
        """The expression, with the parts that `where` merely names put back."""
        if self._is_chain:
            raise TooLargeError
        expr = self.expr
        roots = {
            x.symbol: ImplicitRoot.of(d.potential.args[0], d.targets[0], x).xreplace(
                self._own_symbols
            )
            for d in self._result.where
            if isinstance(d, Root) and isinstance(d.potential, Antiderivative)
            for x in d.unknowns.variables
        }
        for symbol, meaning in reversed((self.where | roots).items()):
            if (
                isinstance(meaning, sp.Expr)
                and not meaning.has(Data)
                and not isinstance(symbol, sp.IndexedBase)
            ):
                expr = expr.xreplace({symbol: meaning})
        return expr

    def _latex(self, printer: Any) -> str:
        return self.latex()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """This is how SymPy's Matrix reads an object that it does not know."""
        expr = self._sympy_()
        if expr.is_Matrix and not isinstance(expr, sp.MatrixBase):
            if self._unknown_names:
                raise ArgumentError("This formula is no array of numbers. Use compile().")
            return np.asarray(self.compile()(), dtype=dtype)
        return np.array(expr.tolist() if expr.is_Matrix else [[expr]], dtype=dtype or object)

    @property
    def _unknown_names(self) -> set[str]:
        whole = self._result.written if self._is_chain else self._sympy_()
        found = {str(getattr(x, "base", x)) for x in whole.free_symbols}
        return found - set(map(str, self.where))

    def __float__(self) -> float:
        if self.shape or self._unknown_names:
            raise ArgumentError("This formula is not one number. Use compile() to evaluate it.")
        return float(self.compile()())

    def __eq__(self, other: object) -> bool:
        if self._is_chain or getattr(other, "_is_chain", False):
            return isinstance(other, Formula) and self._result.written == other._result.written
        return bool(self._sympy_() == (other._sympy_() if isinstance(other, Formula) else other))

    __lt__, __le__, __gt__, __ge__ = map(_comparison, (sp.Lt, sp.Le, sp.Gt, sp.Ge))

    def __hash__(self) -> int:
        return hash(self._result.expr if self._is_chain else self._sympy_())

    def __getstate__(self) -> dict[str, Any]:
        """A closure does not pickle, so what it makes goes in its place."""
        claim = replace(self._claim, computed_as=None)
        return {**vars(self), "_quicker": self._quicker, "_claim": claim}

    def _named(self, about: About) -> Formula:
        """The same formula, as a quantity that has a name."""
        old = self._result.about
        about = replace(
            old, quantity=about.quantity, of=about.of, size=about.size, subject=about.subject
        )
        result = replace(self._claim.result, about=about)
        return Formula(replace(self._claim, result=result), self._own_symbols, [self], True)

    def _made(self, operation: Operation, operands: list[Formula]) -> Formula:
        def formula_of(chosen: list[Formula]) -> Formula:
            found: Made = operation(*(operand._claim for operand in chosen))
            own = {s.name: x for f in reversed(chosen) for s, x in f._own_symbols.items()}
            symbols = {s: own[s.name] for s in found.claim.shown.domain.symbols if s.name in own}
            return Formula(found.claim, symbols, chosen, found.is_literal)

        # A derivative that was left standing is no form to work on.
        formula = formula_of(
            [
                f._quicker if f._quicker and f._result.expr.has(sp.Derivative) else f
                for f in operands
            ]
        )
        if any(operand._quicker for operand in operands):
            formula._quicker = formula_of([operand._quicker or operand for operand in operands])
        return formula

    def _check(self, thorough: bool) -> Report:
        reports = [f._check(True) if thorough else f.quick_check for f in self._operands]
        if not (self._is_literal and reports):
            run = check.thorough if thorough else check.quick
            reports.append(run(self._claim.result, self._claim.reference))
        return joined(reports)

    def _as_declared(self, statement: sp.Basic) -> sp.Basic:
        return present.with_named_ones(replace_symbols(statement, self._own_symbols))

    @cached_property
    @guarded
    def _written(self) -> Result:
        """The form for readers, if it agrees with the derived one, which all else works on."""
        short, whole = present.shortened(self._result), self._result
        return short if short is whole or check.quick(short, check.same_as(whole)).ok else whole

    @cached_property
    def _quicker(self) -> Formula | None:
        make = self._claim.computed_as
        return Formula(make()) if make else None

    @cached_property
    def _abbreviations(self) -> dict[sp.Basic, sp.Basic]:
        """They stay beside a huge power, which SymPy would work out if a number were its base."""
        short = [d for d in self._result.where if isinstance(d, Abbreviation)]
        powers = self._result.expr.atoms(sp.Pow) if short else ()
        if any(x.exp.is_Integer and x.exp > _LARGEST_UNFOLDED_POWER for x in powers):
            return {}
        return {d.symbol: self._as_declared(d.expr) for d in short}

    @property
    def _symbols(self) -> Scope:
        return scope_of(self._claim)

    @property
    def _is_zero(self) -> bool:
        expr = self._result.expr
        if expr.has(sp.MatrixExpr):
            return isinstance(expr, sp.ZeroMatrix)
        return is_zero(expr, self._result.valid_domain)

    @property
    def _provisos(self) -> tuple[sp.Basic, ...]:
        """Conditions on how the formula is read, which no domain holds."""
        return tuple(OnSymmetricDirections(with_sizes(x)) for x in self._claim.short_in)

    @property
    def _caveat(self) -> str:
        """What stands beside the formula wherever it is shown, unless the check agreed."""
        return "" if self.quick_check.ok else f"Not confirmed: the check was {self.quick_check}."


class _Constant(Formula):
    """An expression that the user wrote, so that there is nothing to check."""

    def _check(self, thorough: bool) -> Report:
        return Report("agrees", "", 0, 0.0)


def checked(claim: Claim, scope: Scope, about: About | None = None) -> Formula:
    formula = Formula(claim.described(scope, about), scope.own_symbols)
    used = {getattr(symbol, "base", symbol).name for symbol in formula._result.domain.symbols}
    listed = {name: x for name, x in scope.listed.items() if name in used}
    return formula.subs(listed) if listed else formula


def constant(value: Input, scope: Scope) -> Formula:
    """A number, an array or a SymPy expression as an operand."""
    claim, own_symbols = constant_claim(value, scope)
    return _Constant(claim, own_symbols)


def made(operation: Operation, operands: list[Formula]) -> Formula:
    """A kind of formula that has its own way of making others decides."""
    special = (f for f in operands if type(f)._made is not Formula._made)
    return next(special, operands[0])._made(operation, operands)


def with_caveats(text: str, *formulas: Formula) -> str:
    """A text that shows these formulas, which says so if a check did not confirm one."""
    return "\n".join([text, *dict.fromkeys(f._caveat for f in formulas if f._caveat)])


def for_notebook(latex: str, *formulas: Formula) -> str:
    is_open = any(formula._caveat for formula in formulas)
    caveat = r"\quad \text{(not confirmed: the check was inconclusive)}" * is_open
    return rf"$\displaystyle {latex}{caveat}$"
