"""C99, with nothing but math.h."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from symfisher.evaluate.portable.library import kind_of, returned_kinds
from symfisher.evaluate.portable.python import NATIVE
from symfisher.export.printer import Printer

_KEYWORDS = """auto break case char const continue default do double else enum extern float for goto
if inline int long register restrict return short signed sizeof static struct switch typedef union
unsigned void volatile while asm typeof bool true false complex imaginary I NULL EOF errno stdin
stdout stderr linux unix i386 main out cell_ NAN INFINITY signgam alignas alignof constexpr nullptr
static_assert thread_local typeof_unqual class new delete this template operator private public
protected namespace try catch throw and or not xor compl bitand bitor friend virtual using explicit
export mutable typename typeid concept requires decltype noexcept"""
_LIBRARY = """y0 y1 yn j0 j1 jn cbrt ceil round rint trunc hypot fmod modf frexp exp2 exp10 log10
fdim remainder finite drem isnan isinf isfinite signbit significand scalb div exit free rand time
copysign fpclassify ilogb isnormal isgreater isless isunordered islessequal isgreaterequal ldexp fma
islessgreater llrint llround lrint lround nan nearbyint nextafter nexttoward remquo scalbn scalbln
gamma sincos"""
_HELPERS = {
    "polynomial": """static double polynomial(double x, const double *coefficients, int count)
{
    double total = coefficients[0];
    for (int k = 1; k < count; k++)
        total = total * x + coefficients[k];
    return total;
}""",
    "trips": "static double trips(double count)\n{\n    return count > 0 ? floor(count) : 0;\n}",
}
_CALLS = {name: name for name in (*NATIVE, "log2")} | {
    "abs": "fabs",
    "gamma": "tgamma",
    "loggamma": "lgamma",
    "minimum": "fmin",
    "maximum": "fmax",
    "binade": "logb",
    "power_of_two": "ldexp(1.0, (int) {0})",
    "product_error": "fma({0}, {1}, -{2})",
    "where": "({0} ? {1} : {2})",
    "negated": "!{0}",
    "some": "({0})",
    "every": "({0})",
    "item": "{0}[(long) {1}]",
    "is_finite": "isfinite",
    "is_infinite": "isinf",
    "is_missing": "isnan",
}


class C(Printer):
    title = "C"
    keywords = frozenset(_KEYWORDS.split())
    calls, helpers = _CALLS, _HELPERS
    spellings = {  # noqa: RUF012
        "nan": "NAN",
        "inf": "INFINITY",
        "True": "1",
        "False": "0",
        "&": "&&",
        "|": "||",
        "break": "break;",
        "tuple": "(const double[]){{{}}}",
    }
    remark, indent, has_integers, knows_lengths = "// ", "    ", True, False

    def function_name(self, name: str) -> str:
        """All carry a prefix, so that two files can be joined."""
        own = super().function_name(name)
        return f"{self.prefix}_{name}" if own == name else own

    def number(self, value: float) -> str:
        return super().number(float(value))

    def _with_strength(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.BinOp(ast.Name() as base, ast.Pow(), ast.Constant(2)):
                node = ast.BinOp(base, ast.Mult(), base)
        return super()._with_strength(node)

    def listed(self, nodes: Iterable[ast.expr]) -> str:
        return ", ".join(map(self.alone, nodes))

    def power(self, base: ast.expr, exponent: ast.expr) -> str:
        is_whole = isinstance(exponent, ast.Constant) and isinstance(exponent.value, int)
        count = ast.unparse(exponent) if is_whole else self.expression(exponent)
        return f"pow({self.expression(base)}, {count})"

    def statement(self, node: ast.stmt) -> list[str]:
        if isinstance(node, ast.For) and self.is_in_body:
            added = (x.target for x in node.body if isinstance(x, ast.AugAssign))
            totals = list(map(ast.unparse, added))
            self.kinds.names |= dict.fromkeys(totals, "Real")
            first = [self.assigning(name, ast.Constant(0)) for name in totals]
            index, (start, end) = ast.unparse(node.target), node.iter.args[:2]  # type: ignore[attr-defined]
            limits = f"{index} = {self.expression(start)}; {index} <= {self.expression(end)}"
            return [*first, f"for (double {limits}; {index}++) {{", *self.block(node.body), "}"]
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Return) and (
            tables := self._tables(node)
        ):
            return [*tables, *self.statement(node)]
        if isinstance(node, ast.AugAssign) and self.is_in_body:
            return [f"{ast.unparse(node.target)} += {self.expression(node.value)};"]
        lines = super().statement(node)
        return (
            [*lines, *self._leaving()]
            if self.is_in_body and lines[0].startswith("int valid ")
            else lines
        )

    def _tables(self, node: ast.stmt) -> list[str]:
        """Declares the coefficients of each polynomial, and puts their name in the call."""
        lines = []
        for found in list(ast.walk(node)):
            match found:
                case ast.Call(ast.Name(id="polynomial"), [x, ast.Tuple(elts=items)]):
                    names = (f"coefficients{k or ''}" for k in itertools.count())
                    self.declared.add(name := next(n for n in names if n not in self.declared))
                    lines.append(f"static const double {name}[] = {{{self.listed(items)}}};")
                    found.args = [x, ast.Name(name), ast.Name(str(len(items)))]
        return lines

    def _leaving(self) -> list[str]:
        if not self.interface.shape:
            return ["if (!valid)", "    return NAN;"]
        return [
            "if (!valid) {",
            f"    {self._each_cell()}",
            "        out[cell_] = NAN;",
            "    return;",
            "}",
        ]

    def _each_cell(self) -> str:
        return f"for (int cell_ = 0; cell_ < {len(self.interface.columns or ())}; cell_++)"

    @classmethod
    def is_taken(cls, name: str) -> bool:
        known = {*_LIBRARY.split(), *_CALLS.values()}
        return super().is_taken(name) or bool(known & {name, re.sub("[fl]$", "", name)})

    def comment(self, lines: Sequence[str], indent: str = "") -> list[str]:  # type: ignore[override]
        # A backslash, or the trigraph for one, would carry a comment on to the next line.
        found = super().comment((line.replace("??", "? ?") for line in lines), indent)
        return [line + "." * line.endswith("\\") for line in found]

    def _type(self, kind: str) -> str:
        types = {
            "Flag": "int ",
            "DoubleDouble": f"{self.prefix}_DoubleDouble ",
            "Sequence": "const double *",
        }
        return types.get(kind, "double ")

    def _prototype(self, function: ast.FunctionDef) -> str:
        parameters = [self._type(kind_of(x.annotation)) + x.arg for x in function.args.args]
        kinds = returned_kinds(function)
        if kinds[1:]:
            parameters += [f"{self._type(kind)}*_out{i}" for i, kind in enumerate(kinds, start=1)]
        returned = "void " if kinds[1:] else self._type(kinds[0])
        listed = ", ".join(parameters) or "void"
        return f"static {returned}{self.function_name(function.name)}({listed})"

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        self.declared = {x.arg for x in function.args.args}
        head = [*self.comment([note] if note else []), self._prototype(function)]
        return [*head, "{", *self._unused(function)]

    def _unused(self, function: ast.FunctionDef) -> list[str]:
        read = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        return [f"    (void) {x.arg};" for x in function.args.args if x.arg not in read]

    def block(self, statements: Sequence[ast.stmt]) -> list[str]:
        outer = set(self.declared)
        lines = super().block(statements)
        self.declared = outer
        return lines

    def _declaration(self, name: str) -> str:
        is_new = name not in self.declared
        self.declared.add(name)
        return self._type(self.kinds.names[name]) * is_new + name

    def assigning(self, name: str, value: ast.expr) -> str:
        return f"{self._declaration(name)} = {self.alone(value)};"

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        if not values[1:]:
            return [f"return {self.alone(values[0])};"]
        return [f"*_out{i} = {self.expression(x)};" for i, x in enumerate(values, start=1)]

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        new = [f"{self._declaration(name)};" for name in names if name not in self.declared]
        arguments = ", ".join([*map(self.expression, call.args), *(f"&{name}" for name in names)])
        return [*new, f"{self.function_name(ast.unparse(call.func))}({arguments});"]

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        return [f"if ({self.expression(test)})", self.indent + self.unpacking(names, call)[0]]

    def loop(self, variable: str, count: str) -> str:
        return f"for (double {variable} = 0; {variable} < {count}; {variable}++) {{"

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name == "Parts":
            return f"({self.prefix}_DoubleDouble){{{self.listed(arguments)}}}"
        match name, arguments:
            case "polynomial", [x, ast.Tuple(elts=items) as table]:
                return f"{self.helper(name)}({self.listed([x, table])}, {len(items)})"
            case "some" | "every", [test]:
                return self.expression(test)
        return super().call(name, arguments)

    def private(self) -> dict[str, str]:
        """Each comes after those that it calls, and so needs no prototype."""
        found = super().private()
        names = map(self.function_name, [*self.used_helpers, *self.functions])
        return {name: found[name] for name in names}

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        head += "\n// Link with -lm. Do not compile with -ffast-math."
        kind = f"typedef struct {{ double high, low, scale, error; }} {self.prefix}_DoubleDouble;"
        kinds = [kind] * (f"{self.prefix}_exact" in private)
        parts = [head, "#include <math.h>", *kinds, *private.values(), *publics.values()]
        return "\n\n".join(parts) + "\n"

    def usage(self) -> list[str]:
        interface, usage = self.interface, super().usage()
        if interface.shape:
            sizes = " by ".join(map(str, interface.shape))
            what = "result, by rows" if interface.rank > 1 else "entries"
            usage.append(f"out receives the {sizes} {what}.")
        if unused := [x.name for x in interface.scalars if not x.is_needed]:
            usage.append(f"The value does not depend on {', '.join(unused)}, which may be NAN.")
        return usage

    def public(self) -> str:
        interface, columns = self.interface, self.interface.columns or []
        kinds = {"scalar": "Real", "sequence": "Sequence"}
        parameters = [self._type(kinds[x.kind]) + x.name for x in interface.arguments]
        parameters += [f"double out[{len(columns)}]"] * bool(interface.shape)
        kind = "void" if interface.shape else "double"
        head = f"{kind} {self.name}({', '.join(parameters) or 'void'})"
        lines = self._short_lines(self.short) if self.short else self._long_lines(columns)
        return self.joined([head, "{", *lines, "}"])

    def _short_lines(self, function: ast.FunctionDef) -> list[str]:
        self.declared = set(self.argument_names())
        (lines, cells), has_poles = self.body(), self.interface.has_poles
        if self.interface.shape:
            sources = (
                f"out[{cells.index(x)}]" if x in cells[:j] and " " in x else x
                for j, x in enumerate(cells)
            )
            last = [f"out[{j}] = {source};" for j, source in enumerate(sources)]
            last += [
                self._each_cell(),
                "    out[cell_] = isinf(out[cell_]) ? NAN : out[cell_];",
            ] * has_poles
        elif has_poles:
            last = [f"double result = {cells[0]};", "return isinf(result) ? NAN : result;"]
        else:
            last = [f"return {cells[0]};"]
        return [*self._unused(function), *lines, *(self.indent + line for line in last)]

    def _long_lines(self, columns: list[int]) -> list[str]:
        names, main = self.argument_names(), self.main
        if not self.interface.shape:
            return [f"    return {main}({', '.join(names)});"]
        firsts = [columns.index(i) for i in range(max(columns) + 1)]
        call = f"{main}({', '.join([*names, *(f'&out[{j}]' for j in firsts)])});"
        lines = [call if firsts[1:] else f"out[0] = {main}({', '.join(names)});"]
        lines += [f"out[{j}] = out[{firsts[i]}];" for j, i in enumerate(columns) if j not in firsts]
        return [self.indent + line for line in lines]
