"""A function file for Octave and MATLAB, in the syntax that both accept."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence

from symfisher.evaluate.portable.library import returned_kinds
from symfisher.evaluate.portable.python import NATIVE
from symfisher.export.languages import methods
from symfisher.export.matrices import spellings
from symfisher.export.printer import Printer, by_columns

_KEYWORDS = """break case catch classdef continue do else elseif end endif endfor endwhile endswitch
endfunction end_try_catch endparfor enumeration events for function global if methods otherwise
parfor persistent properties return spmd switch try until unwind_protect while arguments nargin
nargout varargin varargout ans NaN Inf true false isempty reshape cell cat numel zeros double
prod sum result_ found_ at_ shape_ k_"""
# Outside these ranges the built-in functions return complex numbers, or stop with an error.
_REAL_WHERE = {
    "sqrt": "x >= 0",
    "log": "x >= 0",
    "log2": "x >= 0",
    "log1p": "x >= -1",
    "asin": "abs(x) <= 1",
    "acos": "abs(x) <= 1",
    "atanh": "abs(x) <= 1",
    "acosh": "x >= 1",
    "gammaln": "x >= 0",
}
_HELPERS = methods.OCTAVE | {
    f"real_{name}": f"function y = real_{name}(x)\n  x(~({test})) = NaN;\n  y = {name}(x);\nend"
    for name, test in _REAL_WHERE.items()
}
_HELPERS |= {
    f"real_{name}": f"""function y = real_{name}(order, x, is_scaled)
  blank = zeros(size(order + x));
  y = {name}(order + blank, x + blank, is_scaled);
  y(x < 0 & ({is_complex}) & ~blank) = NaN;
  y = real(y);
end"""
    for name, is_complex in (("besseli", "order ~= floor(order)"), ("besselk", "true"))
} | {
    "real_gammainc": """function y = real_gammainc(a, x, tail)
  is_valid = a >= 0 & x >= 0;
  y = gammainc(choose_by(is_valid, x, 0), choose_by(is_valid, a, 1), tail);
  y(~is_valid) = NaN;
end""",
    "real_betainc": """function y = real_betainc(a, b, x)
  is_valid = a > 0 & b > 0 & x >= 0 & x <= 1;
  y = betainc(choose_by(is_valid, x, 0), choose_by(is_valid, a, 1), choose_by(is_valid, b, 1));
  y(~is_valid) = NaN;
end""",
    "pow": """function z = pow(x, y)
  sign = choose_by(x < 0, choose_by(y == floor(y), 1 - 2 * mod(y, 2), NaN), 1);
  z = sign .* abs(x) .^ y;
end""",
    "where": """function result = where(test, yes, no)
  if isscalar(test)
    if test, result = yes; else, result = no; end
  else
    result = no + zeros(size(test));
    if isscalar(yes), result(test) = yes; else, result(test) = yes(test); end
  end
end""",
    "polynomial": """function total = polynomial(x, coefficients)
  total = coefficients(1);
  for k = 2:numel(coefficients)
    total = total .* x + coefficients(k);
  end
end""",
    "item": """function found = item(values, index)
  found = reshape(values(min(max(index + 1, 1), numel(values))), size(index));
end""",
    "trips": "function count = trips(wanted)\n  count = floor(max([0; wanted(:)]));\nend",
    "field": "function value = field(number, name)\n  value = number.(name);\nend",
    "points": """function [shape, varargout] = points(varargin)
  % The size that the values broadcast to, and each as a column over the points.
  blank = 0;
  for k = 1:nargin
    blank = blank + zeros(size(varargin{k}));
  end
  shape = size(blank);
  varargout = cell(1, nargin);
  for k = 1:nargin
    varargout{k} = reshape(reals(varargin{k}, Inf) + blank, [], 1);
  end
end""",
    "assembled": """function result = assembled(cells, count, shape)
  result = zeros(numel(cells), count);
  for k = 1:numel(cells)
    result(k, :) = cells{k};
  end
  result = reshape(result, [shape, count]);
end""",
    "choose_by": """function result = choose_by(test, yes, no)
  blank = zeros(size(test + yes + no));
  [test, yes, result] = deal(test & ~blank, yes + blank, no + blank);
  result(test) = yes(test);
end""",
    "doubles": """function varargout = doubles(varargin)
  if ~all(cellfun('isreal', varargin)), error('every argument must be real'); end
  varargout = varargin;
  for k = 1:nargin, varargout{k} = full(double(varargin{k})); end
end""",
    "stacked": """function result = stacked(valid, shape, varargin)
  result = zeros(numel(valid), numel(varargin));
  for k = 1:numel(varargin)
    x = varargin{k};
    if ~isscalar(x) && numel(x) ~= numel(valid), x = x + zeros(size(valid)); end
    result(:, k) = x(:);
  end
  result(~valid, :) = NaN;
  result = reshape(result.', [shape, numel(valid)]);
end""",
    "span": """function [index, axis] = span(first, last, varargin)
  % The indices of a sum, along a new last axis.
  x = reshape(last - first + 1, [], 1);
  count = max([1; x(isfinite(x))]);
  if count > 2^25, error('a sum has too many terms'); end
  axis = max(cellfun(@ndims, [{first, last}, varargin])) + 1;
  index = first + reshape(0:count - 1, [ones(1, axis - 1), count]);
end""",
    "entry": "function found = entry(m, i, j)\n  found = item(m, i + size(m, 1) * j);\nend",
    "total": """function x = total(m)
  % In pairs, so that a long sum keeps its digits.
  x = [m(:); 0];
  while numel(x) > 1
    x = sum(reshape([x; zeros(mod(numel(x), 2), 1)], 2, []), 1).';
  end
end""",
    "column_largest": "function x = column_largest(m)\n  x = max(m, [], 1) + 0 * sum(m, 1);\nend",
    "largest": "function x = largest(m)\n  x = column_largest(m(:));\nend",
    "rows_at": "function m = rows_at(m, places)\n  m = m(places + 1, :);\nend",
    "rough_inverse": "function x = rough_inverse(m)\n  [x, ~] = inv(m);\nend",
    "cholesky": """function x = cholesky(m)
  [x, failed] = chol(m, 'lower');
  if failed, x = NaN(size(m)); end
end""",
    "triangle": """function x = triangle(m)
  [~, x] = qr([m; zeros(size(m, 2))], 0);
end""",
    "det_sign": """function x = det_sign(m)
  [~, u, p] = lu(m);
  x = det(p) * prod(sign(diag(u)));
end""",
    "rough_logdet": "function x = rough_logdet(m)\n  x = sum(log(abs(diag(lu(m)))));\nend",
    "eigenvectors": """function x = eigenvectors(m)
  x = NaN(size(m));
  if all(isfinite(m(:))), [x, ~] = eig((m + m.') / 2); end
end""",
    "spectrum": """function x = spectrum(m)
  x = NaN(size(m, 1), 1);
  if all(isfinite(m(:))), x = sort(eig((m + m.') / 2)); end
end""",
    "rough_tridiagonal": """function x = rough_tridiagonal(middle, side, right)
  n = numel(middle);
  [u, failed] = chol(spdiags([side, middle, circshift(side, 1)], -1:1, n, n));
  x = NaN(size(right));
  if ~failed && all(isfinite(middle + side)), x = full(u \\ (u.' \\ right)); end
end""",
    "reals": """function x = reals(x, most_axes)
  if ~isreal(x), error('every argument must be real'); end
  if sum(size(x) > 1) > most_axes, error('a matrix or a vector takes one value in each call'); end
  x = full(double(x));
end""",
    "as_column": "function x = as_column(x)\n  x = reshape(reals(x, 1), [], 1);\nend",
}
_PLAIN = (*NATIVE, "abs")
_CALLS = {name: name for name in _PLAIN if name not in (*_REAL_WHERE, "pow", "loggamma")} | {
    **{name.replace("gammaln", "loggamma"): f"real_{name}" for name in _REAL_WHERE},
    "minimum": "min",
    "maximum": "max",
    "binade": "floor(log2({0}))",
    "power_of_two": "(2 .^ {0})",
    "negated": "~{0}",
    "some": "any(reshape({0}, [], 1))",
    "every": "all(reshape({0}, [], 1))",
    "Parts": "struct('high', {0}, 'low', {1}, 'scale', {2}, 'error', {3})",
    "length": "numel",
    "refuse": "error({0});",
    "matmul": "({0} * {1})",
    "transposed": "{0}.'",
    "filled": "({0} + zeros({1}, {2}))",
    "reshaped": "reshape({0}, {1}, [])",
    "listed": "{0}.'",
    "indices": "(0:{0} - 1).'",
    "beside": "horzcat",
    "above": "vertcat",
    "diag": "full(diag({0}))",
    "diagonal": "diag",
    "per_row": "({0})",
    "rows_of": "size({0}, 1)",
    "columns_of": "size({0}, 2)",
    "row_norms": "sqrt(sum({0} .^ 2, 2))",
    "is_missing": "isnan",
}
_SHORT_CALLS = {
    "beta_share": "real_betainc",
    "lower_share": "real_gammainc({0}, {1}, 'lower')",
    "upper_share": "real_gammainc({0}, {1}, 'upper')",
    "pi": "pi",
    "is_finite": "isfinite",
    "is_infinite": "isinf",
    "where": "choose_by",
    "erfcx": "erfcx",
    "besseli_scaled": "real_besseli({0}, {1}, 1)",
    "besselk_scaled": "real_besselk({0}, {1}, 1)",
    "besseli": "real_besseli({0}, {1}, 0)",
    "besselk": "real_besselk({0}, {1}, 0)",
}


class Octave(Printer):
    title = "Octave"
    keywords = frozenset({*_KEYWORDS.split(), *_REAL_WHERE, "loggamma"})
    calls, short_calls, helpers = _CALLS, _SHORT_CALLS, _HELPERS
    arrays = spellings.OCTAVE
    spellings = {  # noqa: RUF012
        "nan": "NaN",
        "inf": "Inf",
        "True": "true",
        "False": "false",
        "*": ".*",
        "/": "./",
        "**": ".^",
        "!=": "~=",
        "break": "break;",
        "bundle": "{{{}}}",
        "tuple": "[{}]",
    }
    remark, continuation, assignment, block_end = "% ", " ...", "{} = {};", "end"

    def operator(self, sign: str, node: ast.BinOp) -> str:
        sides = {"*": (node.left, node.right), "/": (node.right,)}.get(sign, ())
        return sign if any(isinstance(x, ast.Constant) for x in sides) else self.spelt(sign)

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name in ("log", "sqrt") and re.fullmatch(
            r"[\d.*/ ]*(pi)?", text := self.listed(arguments)
        ):
            return f"{name}({text})"  # of a positive constant
        return super().call(name, arguments)

    @classmethod
    def reserved_on_arrays(cls) -> frozenset[str]:
        words = re.findall(r"[a-z_]\w+", " ".join(spellings.OCTAVE.calls.values()))
        return cls.reserved_in_short().union(words, spellings.OCTAVE.helpers)

    def power(self, base: ast.expr, exponent: ast.expr) -> str:
        if isinstance(base, ast.Constant) or ast.unparse(exponent).lstrip("-").isdigit():
            sign = " .^ " if isinstance(base, ast.Constant) else ".^"
            return f"{self.operand(base)}{sign}{self.operand(exponent)}"
        return self.call("pow", [base, exponent])  # which is never complex

    def summation(
        self, index: str, over: Sequence[ast.expr], lines: list[str], terms: Mapping[str, ast.expr]
    ) -> list[str]:
        axis, used = (
            f"{index}_axis_",
            f"{self.helper('choose_by')}({index} <= {self.expression(over[1])}",
        )
        sums = (
            f"{name} = sum({used}, {self.expression(x)}, 0), {axis});" for name, x in terms.items()
        )
        return [f"[{index}, {axis}] = {self.helper('span')}({self.listed(over)});", *lines, *sums]

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        last, count = function.body[-1], len(returned_kinds(function))
        is_listed = isinstance(last, ast.Return) and isinstance(last.value, ast.Tuple)
        results = self.listed(last.value.elts) if is_listed else "result_"  # type: ignore[attr-defined]
        names = ", ".join(argument.arg for argument in function.args.args)
        head = f"function {f'[{results}]' if count > 1 else results} = "
        notes = self.comment([note] if note else [], self.indent)
        return [f"{head}{self.function_name(function.name)}({names})", *notes]

    def statement(self, node: ast.stmt) -> list[str]:
        lines = super().statement(node)
        leaves_early = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return)
        return [*lines[:-1], f"{self.indent}return;", lines[-1]] if leaves_early else lines

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        return (
            [] if values[1:] else [f"result{'_' * (not self.is_in_body)} = {self.listed(values)};"]
        )

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        return [f"[{', '.join(names)}] = {self.expression(call)};"]

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        arguments = (
            f"{ast.unparse(x)}{'(at_)' * (self.kinds.of(x) != 'Sequence')}" for x in call.args
        )
        results = ", ".join(f"{name}(at_)" for name in names)
        again = (
            f"[{results}] = {self.function_name(ast.unparse(call.func))}({', '.join(arguments)});"
        )
        return [f"at_ = {self.expression(test)};", "if any(at_)", self.indent + again, "end"]

    def loop(self, variable: str, count: str) -> str:
        return f"for {variable} = 0:{count} - 1"

    def branch(self, test: str) -> str:
        return f"if {test}"

    def field(self, value: ast.expr, name: str) -> str:
        if isinstance(value, ast.Name):
            return super().field(value, name)
        return f"{self.helper('field')}({self.expression(value)}, '{name}')"

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        """A file has one public function. Several are handed out as the fields of its result."""
        functions = list(publics.values())
        if functions[1:]:
            handles = [f"  result.{name} = @{name};" for name in publics]
            functions.insert(0, "\n".join([f"function result = {self.prefix}()", *handles, "end"]))
            head += f"\n% Call it as m = {self.prefix}(), and then m.{self.name}(...)."
        first, _, rest = functions[0].partition("\n")
        while first.endswith(self.continuation):
            more, _, rest = rest.partition("\n")
            first += f"\n{more}"
        functions[0] = f"{first}\n{head}\n% Save this as {self.prefix}.m.\n{rest}"
        return "\n\n".join([*functions, *private.values()]) + "\n"

    def usage(self) -> list[str]:
        usage = "Scalar arguments may be arrays that broadcast."
        usage += " For several points, the result has one more axis, the last." * bool(
            self.interface.rank
        )
        if optional := [x.name for x in self.interface.arguments if not x.is_needed]:
            usage += f" {', '.join(optional)} may be [], or left out at the end."
        return [usage, *super().usage()]

    def public(self) -> str:
        result = "result" if self.interface.is_short else "result_"
        head = f"function {result} = {self.name}({', '.join(self.argument_names())})"
        lines = [self.indent + line for line in self._reading()]
        lines += (
            self._short_lines() if self.short else [self.indent + x for x in self._long_lines()]
        )
        return self.joined([head, *lines, "end"])

    def _short_lines(self) -> list[str]:
        interface, names = self.interface, ", ".join(x.name for x in self.interface.scalars)
        targets = f"[{names}]" if interface.scalars[1:] else names
        first = [f"  {targets} = {self.helper('doubles')}({names});"] if names else []
        lines, cells = self.body()
        if interface.columns is None:
            last = [f"result = {cells[0]};"] * (cells != ["result"])
            if names:
                again = f"{self.name}({', '.join(self.argument_names())})"
                each = (
                    f"{self.helper('at_each_point')}(@({names}) {again}, {interface.rank}, {names})"
                )
                several = " + ".join(x.name for x in interface.scalars)
                first += [
                    f"  if ~isscalar({several})",
                    f"    result = {each};",
                    "    return;",
                    "  end",
                ]
        elif shape := interface.shape:
            ordered = ", ".join(cells[j] for j in by_columns(range(len(cells)), shape))
            sizes = list(shape) if shape[1:] else shape[0]
            last = [f"result = {self.helper('stacked')}(valid, {sizes}, {ordered});"]
        else:
            last = [f"result = {cells[0]} + zeros(size(valid));", "result(~valid) = NaN;"]
        last += ["result(isinf(result)) = NaN;"] * interface.has_poles
        return [*first, *lines, *(self.indent + line for line in last)]

    def _reading(self) -> list[str]:
        lines = []
        for place, x in enumerate(self.interface.arguments, start=1):
            name = x.name
            if not x.is_needed:
                lines.append(f"if nargin < {place} || isempty({name}), {name} = NaN; end")
            if x.kind != "scalar":
                form = (
                    f"{self.helper('reals')}({name}, 2)"
                    if x.kind == "matrix"
                    else f"{self.helper('as_column')}({name})"
                )
                lines.append(f"{name} = {form};")
        return lines

    def _long_lines(self) -> list[str]:
        interface, lines = self.interface, []
        scalars = [x.name for x in interface.scalars]
        lines.append(
            f"[{', '.join(['shape_', *scalars])}] = {self.helper('points')}({', '.join(scalars)});"
        )
        lines += (
            self._on_points() if interface.columns is None else self._at_once(interface.columns)
        )
        return lines if interface.rank else [*lines, "result_ = reshape(result_, shape_);"]

    def _at_once(self, columns: Sequence[int]) -> list[str]:
        interface = self.interface
        results = ", ".join(f"v{i + 1}" for i in range(max(columns) + 1))
        names = ", ".join(x.name for x in interface.arguments)
        cells = ", ".join(f"v{i + 1}" for i in by_columns(columns, interface.shape))
        shape = ", ".join(map(str, interface.shape or (1,)))
        return [
            f"[{results}] = {self.main}({names});",
            f"result_ = {self.helper('assembled')}({{{cells}}}, prod(shape_), [{shape}]);",
        ]

    def _on_points(self) -> list[str]:
        interface = self.interface
        names = ", ".join(x.name + "(k_)" * (x.kind == "scalar") for x in interface.arguments)
        return [
            "found_ = cell(1, prod(shape_));",
            "for k_ = 1:numel(found_)",
            f"  found_{{k_}} = {self.main}({names});",
            "end",
            f"result_ = cat({interface.rank + 1}, found_{{:}});",
        ]
