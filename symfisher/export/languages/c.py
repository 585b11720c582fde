"""C99, with nothing but math.h."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from symfisher.evaluate.portable.library import kind_of, returned_kinds
from symfisher.evaluate.portable.python import NATIVE
from symfisher.export.printer import Printer

_KEYWORDS = """auto break case char const continue default do double else enum extern float for goto
if inline int long register restrict return short signed sizeof static struct switch typedef union
unsigned void volatile while asm typeof bool true false complex imaginary I NULL EOF errno stdin
stdout stderr linux unix i386 main out NAN INFINITY signgam alignas alignof constexpr nullptr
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
        "tuple": "((const double[]){{{}}})",
    }
    remark, indent, prefixes_routines, has_integers = "// ", "    ", True, True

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
            "DoubleDouble": f"{self.name}_DoubleDouble ",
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
        read = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        unused = [f"    (void) {name};" for name in sorted(self.declared - read)]
        return [*self.comment([note] if note else []), self._prototype(function), "{", *unused]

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
        return f"{self._declaration(name)} = {self.expression(value)};"

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        if not values[1:]:
            return [f"return {self.expression(values[0])};"]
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
            return f"({self.name}_DoubleDouble){{{self.listed(arguments)}}}"
        match name, arguments:
            case "polynomial", [x, ast.Tuple(elts=items) as table]:
                return f"{self.helper(name)}({self.listed([x, table])}, {len(items)})"
            case "some" | "every", [test]:
                return self.expression(test)
        return super().call(name, arguments)

    def module(self, header: Sequence[str]) -> str:
        interface = self.interface
        body = [self._public(), *self.definitions()]
        helpers = [
            self.helpers[n].replace(f" {n}(", f" {self.helper(n)}(") for n in self.used_helpers
        ]
        declared = [f"{self._prototype(function)};" for function in self.functions.values()]
        declared += [text.split("\n")[0] + ";" for text in helpers]
        if "exact" in self.functions:
            declared.insert(
                0, f"typedef struct {{ double high, low, scale, error; }} {self.name}_DoubleDouble;"
            )
        usage = self.usage([x.name for x in interface.arguments])
        if interface.shape:
            usage.append(
                f"out receives the {' by '.join(map(str, interface.shape))} result, by rows."
            )
        if unused := [x.name for x in interface.scalars if not x.is_needed]:
            usage.append(f"The value does not depend on {', '.join(unused)}, which may be NAN.")
        usage.append("Link with -lm. Do not compile with -ffast-math.")
        head = "\n".join(self.comment([*header, "", *usage]))
        return (
            "\n\n".join([head, "#include <math.h>", self.joined(declared), *body, *helpers]) + "\n"
        )

    def _public(self) -> str:
        interface, columns = self.interface, self.interface.columns or []
        kinds = {"scalar": "Real", "sequence": "Sequence"}
        parameters = [self._type(kinds[x.kind]) + x.name for x in interface.arguments]
        names, main = [x.name for x in interface.arguments], self.main
        if not interface.shape:
            head = f"double {self.name}({', '.join(parameters) or 'void'})"
            return self.joined([head, "{", f"    return {main}({', '.join(names)});", "}"])
        firsts = [columns.index(i) for i in range(max(columns) + 1)]
        call = f"{main}({', '.join([*names, *(f'&out[{j}]' for j in firsts)])});"
        lines = [call if firsts[1:] else f"out[0] = {main}({', '.join(names)});"]
        lines += [f"out[{j}] = out[{firsts[i]}];" for j, i in enumerate(columns) if j not in firsts]
        head = f"void {self.name}({', '.join([*parameters, f'double out[{len(columns)}]'])})"
        return self.joined([head, "{", *(self.indent + line for line in lines), "}"])
