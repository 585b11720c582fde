"""Julia, for one point at a time, with SpecialFunctions only if the formula calls for it."""

from __future__ import annotations

import ast
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import takewhile

from symfisher.evaluate.accuracy.ranges import Interval, interval_of
from symfisher.evaluate.portable.python import NATIVE, Expanded
from symfisher.export.printer import OPERATORS, Printer, has_operator
from symfisher.program.instructions import Instruction

_KEYWORDS = """baremodule begin break catch const continue do else elseif end export false finally
for function global if import let local macro module quote return struct true try using while in isa
where abstract mutable primitive type outer public ccall cglobal Base Core Main Float64 Real NaN Inf
AbstractVector ArgumentError DomainError AmosException Union Int"""
_IN_PUBLIC = ("fill", "collect", "reshape", "replace", "evalpoly", "result")
_ATTEMPTED = {
    "polygamma": "polygamma",
    "besseli": "besseli",
    "besselk": "besselk",
    "besseli_scaled": "besselix",
    "besselk_scaled": "besselkx",
    "exp1": "expint",
    "Ei": "expinti",
}
_IMPORTED = {"gamma", "loggamma", "logabsgamma", "digamma", "trigamma"}
_IMPORTED |= {"erf", "erfc", "erfcx", "erfi", "AmosException", *_ATTEMPTED.values()}
_FROM_ZERO, _UNIT, _FINITE = Interval(0, math.inf), Interval(-1, 1), Interval(-1e308, 1e308)
_DOMAINS = {  # where a function is safe, and what stands in for it elsewhere
    **{f: (_FROM_ZERO, f"x < 0 ? NaN : {f}(x)") for f in ("sqrt", "log", "log2")},
    **{f: (_FROM_ZERO, f"x < 0 ? NaN : {f}(x)") for f in ("digamma", "trigamma")},
    **{f: (_UNIT, f"abs(x) > 1 ? NaN : {f}(x)") for f in ("asin", "acos", "atanh")},
    **{f: (_FINITE, f"isinf(x) ? NaN : {f}(x)") for f in ("sin", "cos", "tan")},
    "log1p": (Interval(-1, math.inf), "x < -1 ? NaN : log1p(x)"),
    "acosh": (Interval(1, math.inf), "x < 1 ? NaN : acosh(x)"),
    "gamma": (_FROM_ZERO, "x < 0 && x == floor(x) ? NaN : gamma(x)"),
    "loggamma": (Interval(math.ulp(0), math.inf), "logabsgamma(x)[1]"),
}
_HELPERS = {
    **{f"real_{f}": f"real_{f}(x) = {body}" for f, (_, body) in _DOMAINS.items()},
    "real_power": "real_power(x, y) = x < 0 && !isinteger(y) ? NaN : float(x)^y",
    "or_nan": """# SpecialFunctions throws outside a function's domain, and where it overflows.
function or_nan(f, arguments...)
    try
        return all(isfinite, arguments) ? f(arguments...) : NaN
    catch problem
        problem isa Union{DomainError,AmosException} || rethrow()
        return NaN
    end
end""",
    "trips": "trips(count) = count > 0 ? floor(count) : 0.0",
    "item": "item(values, i) = 0 <= i < length(values) ? values[floor(Int, i) + 1] : NaN",
    "span": """# The indices of a sum, as floats, since a power of an integer may overflow.
function span(from, to)
    from <= to || return 1.0:0.0
    to - from < 2^25 || throw(ArgumentError("a sum has too many terms"))
    return float(from):to
end""",
}
_CALLS = {name: name for name in (*NATIVE, "log2", "abs", "length", "float")} | {
    "atan2": "atan",
    "pow": "real_power",
    "minimum": "min",
    "maximum": "max",
    "binade": "(frexp({0})[2] - 1.0)",
    "power_of_two": "exp2",
    "product_error": "fma({0}, {1}, -{2})",
    "where": "({0} ? {1} : {2})",
    "negated": "!{0}",
    "some": "{0}",
    "every": "{0}",
    "Parts": "(high={0}, low={1}, scale={2}, error={3})",
    "refuse": "throw(ArgumentError({0}))",
    "is_finite": "isfinite",
    "is_infinite": "isinf",
    "is_missing": "isnan",
}
_SHORT_CALLS = {
    "pi": "pi",
    "euler_gamma": "MathConstants.eulergamma",
    **{name: name for name in ("digamma", "trigamma", "erfcx", "erfi")},
    **{name: f"or_nan({theirs}, {{*}})" for name, theirs in _ATTEMPTED.items()},
}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}


class Julia(Printer):
    title = "Julia"
    keywords = frozenset(_KEYWORDS.split())
    calls, short_calls, helpers = _CALLS, _SHORT_CALLS, _HELPERS
    spellings = {  # noqa: RUF012
        "nan": "NaN",
        "inf": "Inf",
        "True": "true",
        "False": "false",
        "&": "&&",
        "|": "||",
        "**": "^",
        "tuple": "({})",
    }
    indent, block_end, has_integers, leads_with_operators = "    ", "end", True, False
    ranges: dict[str, Interval]  # of the values in the exported function, as far as they are known

    @classmethod
    def reserved(cls) -> frozenset[str]:
        return super().reserved().union(_IN_PUBLIC, _IMPORTED)

    @classmethod
    def reserved_in_short(cls) -> frozenset[str]:
        return super().reserved_in_short().union(_IN_PUBLIC, _IMPORTED, ["MathConstants"])

    def function_name(self, name: str) -> str:
        """With an underscore, since a variable of the same name would replace the function."""
        return "_" + (name if self.prefix == self.name else super().function_name(name))

    def _range(self, node: ast.expr) -> Interval:
        match node:
            case ast.Constant(value=int(value) | float(value)):
                return Interval(value, value)
            case ast.Name(id=name) if self.is_in_body:
                return self.ranges.get(name, Interval())
            case ast.Call(ast.Name(id="pi" | "euler_gamma")):
                return Interval(0.5, 4)
            case ast.Call(ast.Name(id="abs" | "exp" | "sqrt" | "cosh" | "erfc" | "erfcx")):
                return _FROM_ZERO
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(2 | 4)):
                return _FROM_ZERO
            case ast.BinOp(left, ast.Pow()) if self._range(left).low > 0:
                return _FROM_ZERO
            case ast.BinOp(_, ast.Div(), right) if not self._range(right).least:
                return Interval()  # a zero has either sign
            case ast.UnaryOp(operand=operand):
                return Interval(*(-end for end in reversed(self._range(operand))))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                sides = [self._range(left), self._range(right)]
                return interval_of(Instruction(_ARITHMETIC[type(op)], (0, 1), None), sides)
        return Interval()

    def _is_within(self, node: ast.expr, domain: Interval) -> bool:
        found = self._range(node)
        return domain.low <= found.low and found.high <= domain.high

    def _learn(self, valid: ast.expr) -> None:
        """Narrows the ranges by the tests that have passed."""
        for test in _conjuncts(valid):
            if isinstance(test, ast.Compare) and isinstance(test.left, ast.Name):
                (low, high), other = self._range(test.left), self._range(test.comparators[0])
                match test.ops[0]:
                    case ast.Gt() | ast.GtE() as op:
                        end = math.nextafter(other.low, math.inf)
                        low = max(low, end if isinstance(op, ast.Gt) else other.low)
                    case ast.Lt() | ast.LtE():
                        high = min(high, other.high)
                self.ranges[test.left.id] = Interval(low, high)

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        is_own = name in _DOMAINS and name in self.calls
        if is_own and not self._is_within(arguments[0], _DOMAINS[name][0]):
            return super().call(f"real_{name}", arguments)
        match name, arguments:
            case "polynomial", [x, ast.Tuple(elts=items)]:
                return f"evalpoly({self.alone(x)}, ({self.listed(reversed(items))}))"
            case "polygamma", [order, x] if not isinstance(order, ast.Constant):
                whole = "(m, x) -> isinteger(m) ? polygamma(Int(m), x) : NaN"
                return f"{self.helper('or_nan')}({whole}, {self.listed([order, x])})"
            case "refuse", [ast.Constant(value=str(text))]:
                return self.calls[name].format(f'"{text}"')
            case "where", _:
                return self.calls[name].format(*(self.expression(_as_float(x)) for x in arguments))
        return super().call(name, arguments)

    def power(self, base: ast.expr, exponent: ast.expr) -> str:
        is_whole = re.fullmatch(r"-?\d+", ast.unparse(exponent))
        if is_whole or self._is_within(base, _FROM_ZERO):
            return super().power(base, exponent)
        return self.call("real_power", [base, exponent])

    def _with_strength(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Call(ast.Name(id="some" | "every"), [test]):
                return self._with_strength(test)
            case ast.Call(ast.Name(id="within")):
                return self._with_strength(Expanded().visit(node))
        return super()._with_strength(node)

    def _operation(self, node: ast.BinOp) -> tuple[str, int]:
        """Comparisons need no brackets, and two bounds on one value make a chain."""
        if not isinstance(node.op, ast.BitAnd):
            return super()._operation(node)
        tests = (
            self.expression(x) if isinstance(x, ast.Compare) else self.operand(x)
            for x in _conjuncts(node)
        )
        bounds = r"(?:^|(?<=&& ))(\w+) >(=?) ([-\w.]+) && \1 (?=<)"
        return re.sub(bounds, r"\3 <\2 \1 ", " && ".join(tests)), OPERATORS[ast.BitAnd][1]

    def listed(self, nodes: Iterable[ast.expr]) -> str:
        return ", ".join(map(self.alone, nodes))

    def assigning(self, name: str, value: ast.expr) -> str:
        return f"{name} = {self.alone(_as_float(value))}"

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.AugAssign(target=ast.Name(id=name), op=ast.Add(), value=value):
                return [f"{name} += {self.alone(value)}"]
            case ast.For(ast.Name(id=index), ast.Call(ast.Name(id="over"), over), body):
                totals = [ast.unparse(x.target) for x in body if isinstance(x, ast.AugAssign)]
                self.ranges[index] = Interval(self._range(over[0]).low, math.inf)
                head = f"for {index} in {self.call('span', over[:2])}"
                return [f"{' = '.join(totals)} = 0.0", head, *self.block(body), "end"]
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if self.is_in_body:
                lines = super().statement(node)
                self.ranges[name] = self._range(value)
                if name == "valid":
                    self._learn(value)
                    sizes = ", ".join(map(str, self.interface.shape))
                    lines.append(f"valid || return {f'fill(NaN, {sizes})' if sizes else 'NaN'}")
                return lines
        return super().statement(node)

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        names = ", ".join(argument.arg for argument in function.args.args)
        head = f"function {self.function_name(function.name)}({names})"
        return [*self.comment([note] if note else []), head]

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        return [f"{', '.join(names)} = {self.expression(call)}"]

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        return [f"if {self.expression(test)}", self.indent + self.unpacking(names, call)[0], "end"]

    def branch(self, test: str) -> str:
        return f"if {test}"

    def loop(self, variable: str, count: str) -> str:
        last = f"{float(count) - 1}" if count[0].isdigit() else f"({count} - 1)"
        return f"for {'_' if variable == 'pass_' else variable} in 0.0:{last}"

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        body = "\n\n".join([*_callees_first(private), *publics.values()])
        if private:
            for name in publics:  # a variable of that name would be global too
                variable = rf'(#.*|".*"|function \w+)|(?<![\w.]){name}(?![\w=])'
                body = re.sub(variable, lambda found: found[1] or f"_{found[0]}", body)
            body = re.sub(r"^(?=function [A-Za-z])", "global ", body, flags=re.MULTILINE)
            body = f"let  # keeps the helpers private\n{textwrap.indent(body, self.indent)}\nend"
        pattern = r"\b\w+(?=\()|(?<=_or_nan\()\w+|AmosException"
        names = ", ".join(sorted(_IMPORTED & {*re.findall(pattern, re.sub("#.*", "", body))}))
        imports = [self.joined([f"using SpecialFunctions: {names}"])] * bool(names)
        return "\n\n".join([head, *imports, body]) + "\n"

    def usage(self) -> list[str]:
        usage = [
            f"It takes one point. For more, broadcast it: {self.name}.(...).",
            *super().usage(),
        ]
        if unused := [x.name for x in self.interface.scalars if not x.is_needed]:
            usage.append(
                f"No value is needed for {', '.join(unused)}: pass NaN, or leave it out at the end."
            )
        return usage

    def public(self) -> str:
        interface, self.ranges = self.interface, {}
        arguments, names = interface.arguments, self.argument_names()
        optional = list(takewhile(lambda x: not x.is_needed and not x.is_sequence, arguments[::-1]))
        signature = ", ".join(
            f"{x.name}::{'AbstractVector{<:Real}' if x.is_sequence else 'Real'}"
            + "=NaN" * (x in optional)
            for x in arguments
        )
        doubles = (
            f"{'collect(Float64, ' if x.is_sequence else 'Float64('}{x.name})" for x in arguments
        )
        first = [f"{self.indent}{', '.join(names)} = {', '.join(doubles)}"] * bool(names)
        if self.short:
            lines, cells = self.body()
        else:
            call = f"{self.main}({', '.join(names)})"
            cells = [f"v{k + 1}" for k in interface.columns or [0]]
            lines = [
                f"{self.indent}{', '.join(sorted(set(cells), key=lambda x: int(x[1:])))} = {call}"
            ]
        head = self.joined([f"function {self.name}({signature})", *first, *lines])
        return "\n".join([head, *self._ending(cells), "end"])

    def _ending(self, cells: Sequence[str]) -> list[str]:
        shape, has_poles = self.interface.shape, self.interface.has_poles
        start = f"{self.indent}{'result =' if has_poles else 'return'} "
        if shape[1:] and shape[1] > 1:  # a break would start a row
            lines = [f"{start}Float64[", *(2 * self.indent + x for x in _rows(cells, shape[1]))]
            lines.append(f"{self.indent}]")
        elif shape:
            vector = f"Float64[{', '.join(cells)}]"
            lines = [self.joined([start + (f"reshape({vector}, :, 1)" if shape[1:] else vector)])]
        else:
            is_exact = re.fullmatch(r"-?\d+|pi|MathConstants.\w+", cells[0])
            lines = [self.joined([start + (f"Float64({cells[0]})" if is_exact else cells[0])])]
        finite = (
            "replace(result, Inf => NaN, -Inf => NaN)" if shape else "isinf(result) ? NaN : result"
        )
        return lines + [f"{self.indent}return {finite}"] * has_poles


def _callees_first(functions: Mapping[str, str]) -> list[str]:
    """Julia boxes a local function that is defined after its caller, which is slow."""
    calls = {
        name: [x for x in re.findall(r"\b_\w+(?=\()", text) if x != name]
        for name, text in functions.items()
    }
    return [functions[name] for name in TopologicalSorter(calls).static_order()]


def _as_float(node: ast.expr) -> ast.expr:
    """So that a variable keeps one type, and no power of it overflows."""
    if re.fullmatch(r"-?\d+", text := ast.unparse(node)):
        return ast.parse(f"{text}.0", mode="eval").body
    return ast.Call(ast.Name("float"), [node], []) if text.startswith("length(") else node


def _conjuncts(test: ast.expr) -> Iterator[ast.expr]:
    match test:
        case ast.BinOp(left, ast.BitAnd(), right):
            yield from _conjuncts(left)
            yield from _conjuncts(right)
        case ast.Call(ast.Name(id="within")):
            yield from _conjuncts(Expanded().visit(test))
        case _:
            yield test


def _rows(cells: Sequence[str], width: int) -> Iterator[str]:
    """In columns. A space parts two cells, so one that keeps a space gets brackets."""
    tight = (re.sub(r" ([*/]) ", r"\1", x) for x in cells)
    texts = [f"({x})" if has_operator(x) else x for x in tight]
    sizes = [max(map(len, texts[j::width])) for j in range(width)]
    for start in range(0, len(texts), width):
        yield "  ".join(map(str.ljust, texts[start : start + width], sizes)).rstrip()
