"""R, with nothing but its base packages."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Mapping, Sequence

from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.portable.python import NATIVE
from symfisher.export.languages import methods
from symfisher.export.matrices import spellings
from symfisher.export.names import identifiers
from symfisher.export.printer import Printer, by_columns

_KEYWORDS = """if else repeat while function for next break in TRUE FALSE NULL Inf NaN NA
NA_integer_ NA_real_ NA_character_ NA_complex_"""
_HELPERS = methods.R | {
    "where": """where <- function(test, yes, no) {
  if (length(test) == 1) return(if (isTRUE(test)) yes else no)
  chosen <- which(test)
  result <- rep_len(no, length(test))
  result[chosen] <- if (length(yes) == 1) yes else yes[chosen]
  dim(result) <- dim(test)
  result
}""",
    "negated": "negated <- function(test) is.na(test) | !test",
    "polynomial": """polynomial <- function(x, coefficients) {
  total <- coefficients[1]
  for (coefficient in coefficients[-1]) total <- total * x + coefficient
  total
}""",
    "erf": """erf <- function(x) {
  where(abs(x) < 1e-9, 2 / sqrt(base::pi) * x, sign(x) * stats::pchisq(2 * x^2, 1))
}""",
    "common_length": """common_length <- function(...) {
  sizes <- setdiff(lengths(list(...)), 1)
  if (length(sizes) > 1) stop("each scalar argument needs one value, or one for every point")
  c(sizes, 1)[1]
}""",
    "assembled": """assembled <- function(cells, count, shape) {
  table <- do.call(rbind, lapply(cells, rep_len, count))
  if (count == 1 && length(shape) == 1) c(table) else array(table, c(shape, count[count != 1]))
}""",
    "choose_by": """choose_by <- function(test, yes, no) {
  count <- if (length(test)) max(lengths(list(test, yes, no))) else 0
  chosen <- which(rep_len(test, count))
  replace(rep_len(no, count), chosen, rep_len(yes, count)[chosen])
}""",
    "doubles": """doubles <- function(...) {
  values <- list(...)
  if (any(vapply(values, is.complex, TRUE))) stop("every argument must be real")
  if (length(unique(c(1, lengths(values)))) > 2) {
    stop("each scalar argument needs one value, or one for every point")
  }
  lapply(values, as.double)
}""",
    "stacked": """stacked <- function(valid, shape, ...) {
  table <- do.call(rbind, lapply(list(...), rep_len, length(valid)))
  if (!isTRUE(all(valid))) table[, is.na(valid) | !valid] <- NaN
  dim(table) <- c(shape, length(valid)[length(valid) != 1])
  if (length(dim(table)) == 1) c(table) else table
}""",
    "only_where": """only_where <- function(valid, values) {
  if (length(values) != length(valid)) values <- rep_len(values, length(valid))
  if (isTRUE(all(valid))) values else replace(values, is.na(valid) | !valid, NaN)
}""",
    "span": """span <- function(points, first, last) {
  # The indices of a sum: the first for each point, then the second, and so on.
  count <- max(1, (last - first + 1)[is.finite(last - first)])
  if (count > 2^25) stop("a sum has too many terms")
  first + rep(seq_len(count) - 1, each = points)
}""",
    "summed": """summed <- function(terms, is_used, points) {
  rowSums(matrix(choose_by(is_used, terms, 0), points))
}""",
    "entry": "entry <- function(m, i, j) m[pmin(pmax(c(1 + i + NROW(m) * j), 1), length(m))]",
    "attempted": """attempted <- function(m, f) {
  # A factorisation that fails gives NaN.
  m <- as.matrix(m)
  failure <- matrix(NaN, ncol(m), ncol(m))
  if (all(is.finite(m))) tryCatch(f(m), error = function(e) failure) else failure
}""",
    "rough_inverse": "rough_inverse <- function(m) attempted(m, function(m) solve(m, tol = 0))",
    "cholesky": "cholesky <- function(m) t(attempted(m, chol))",
    "triangle": """triangle <- function(m) {
  attempted(m, function(m) qr.R(qr(rbind(m, matrix(0, ncol(m), ncol(m))), tol = 0)))
}""",
    "eigenvectors": """eigenvectors <- function(m) {
  attempted(m, function(m) base::eigen(m, TRUE)$vectors[, NROW(m):1, drop = FALSE])
}""",
    "spectrum": """spectrum <- function(m) {
  matrix(attempted(m, function(m) rev(base::eigen(m, TRUE, only.values = TRUE)$values))[1:NROW(m)])
}""",
    "rough_tridiagonal": """rough_tridiagonal <- function(middle, side, right) {
  x <- t(right)
  n <- length(middle)
  for (k in seq_len(n - 1)) {
    middle[k + 1] <- middle[k + 1] - side[k]^2 / middle[k]
    x[, k + 1] <- x[, k + 1] - side[k] / middle[k] * x[, k]
  }
  for (k in n:1) x[, k] <- (x[, k] - side[k] * x[, k %% n + 1]) / middle[k]
  t(x) + where(all(middle > 0), 0, NaN)
}""",
    "reals": """reals <- function(x, most_axes = Inf) {
  if (is.complex(x)) stop("every argument must be real")
  if (sum(dim(x) > 1) > most_axes) stop("a matrix or a vector takes one value in each call")
  x
}""",
}
_CALLS = {name: name for name in (*NATIVE, "log2", "abs", "length") if name != "erf"} | {
    "loggamma": "lgamma",
    "erfc": "(2 * stats::pnorm(-sqrt(2) * {0}))",
    "pow": "({0}^{1})",
    "minimum": "pmin",
    "maximum": "pmax",
    "binade": "floor(log2({0}))",
    "power_of_two": "(2^{0})",
    "some": "any({0}, na.rm = TRUE)",
    "every": "isTRUE(all({0}))",
    "trips": "floor(max(0, {0}, na.rm = TRUE))",
    "item": "{0}[c({1}) + 1]",
    "Parts": "list(high = {0}, low = {1}, scale = {2}, error = {3})",
    "refuse": "stop",
    "matmul": "({0} %*% {1})",
    "transposed": "t",
    "filled": "matrix",
    "reshaped": "matrix",
    "listed": "matrix",
    "indices": "matrix(seq_len({0}) - 1)",
    "beside": "cbind",
    "above": "rbind",
    "diag": "diag(c({0}), NROW({0}))",
    "diagonal": "matrix(diag(as.matrix({0})))",
    "rows_at": "as.matrix({0})[c({1}) + 1, , drop = FALSE]",
    "per_row": "c",
    "rows_of": "NROW",
    "columns_of": "NCOL",
    "total": "sum",
    "largest": "max",
    "column_largest": "t(apply(as.matrix({0}), 2, max))",
    "row_norms": "matrix(sqrt(rowSums(as.matrix({0})^2)))",
    "det_sign": "determinant(as.matrix({0}))$sign",
    "rough_logdet": "c(determinant(as.matrix({0}))$modulus)",
    "is_missing": "is.na",
}
_SHORT_CALLS = {
    "beta_share": "stats::pbeta({2}, {0}, {1})",
    "lower_share": "stats::pgamma({1}, {0})",
    "upper_share": "stats::pgamma({1}, {0}, lower.tail = FALSE)",
    "pi": "pi",
    "is_finite": "is.finite",
    "is_infinite": "is.infinite",
    "where": "choose_by",
    "expit": "stats::plogis",
    **{sign + name: name for name in ("digamma", "trigamma") for sign in ("", "signed_")},
    "besselk": "besselK({1}, {0})",
    "besselk_scaled": "besselK({1}, {0}, expon.scaled = TRUE)",
    "uppergamma": "(stats::pgamma({1}, {0}, lower.tail = FALSE) * gamma({0}))",
    "lowergamma": "(stats::pgamma({1}, {0}) * gamma({0}))",
    "polygamma": "psigamma({1}, {0})",
}


class R(Printer):
    title = "R"
    keywords = frozenset(_KEYWORDS.split())
    calls, short_calls, helpers = _CALLS, _SHORT_CALLS, _HELPERS
    arrays = spellings.R
    spellings = {  # noqa: RUF012
        "nan": "NaN",
        "inf": "Inf",
        "True": "TRUE",
        "False": "FALSE",
        ".": "$",
        "**": "^",
        "bundle": "list({})",
        "@": "",
        "tuple": "c({})",
    }
    assignment, leads_with_operators = "{} <- {}", False

    @classmethod
    def reserved_in_short(cls) -> frozenset[str]:
        return cls.keywords.union(methods.R)  # a value hides a function only where that is passed

    def function_name(self, name: str) -> str:
        # They are local, and need a prefix only among those of other formulas.
        return name if self.prefix == self.name else super().function_name(name)

    def summation(
        self, index: str, over: Sequence[ast.expr], lines: list[str], terms: Mapping[str, ast.expr]
    ) -> list[str]:
        points, summed = f".{index}_points", self.helper("summed")
        rest = f"{index} <= {self.expression(over[1])}, {points}"
        return [
            f"{points} <- max(lengths(list({self.listed(over)})))",
            f"{index} <- {self.helper('span')}({points}, {self.listed(over[:2])})",
            *lines,
            *(f"{name} <- {summed}({self.expression(x)}, {rest})" for name, x in terms.items()),
        ]

    def opening(self, function: ast.FunctionDef, note: str | None) -> list[str]:
        names = ", ".join(argument.arg for argument in function.args.args)
        return [
            *self.comment([note] if note else []),
            f"{self.function_name(function.name)} <- function({names}) {{",
        ]

    def returning(self, values: Sequence[ast.expr]) -> list[str]:
        return [
            f"return(list({self.listed(values)}))"
            if values[1:]
            else f"return({self.listed(values)})"
        ]

    def unpacking(self, names: Sequence[str], call: ast.Call) -> list[str]:
        parts = (
            f"{name} <- .found[[{i}]]" for i, name in enumerate(names, start=1) if name in self.read
        )
        return [f".found <- {self.expression(call)}", *parts]

    def masked(self, test: ast.expr, names: Sequence[str], call: ast.Call) -> list[str]:
        arguments = (
            f"{ast.unparse(x)}{'[.at]' * (self.kinds.of(x) != 'Sequence')}" for x in call.args
        )
        lines = [f".found <- {self.function_name(ast.unparse(call.func))}({', '.join(arguments)})"]
        lines += [f"{name}[.at] <- .found[[{i}]]" for i, name in enumerate(names, start=1)]
        head = [f".at <- which({self.expression(test)})", "if (length(.at)) {"]
        return [*head, *(self.indent + line for line in lines), "}"]

    def loop(self, variable: str, count: str) -> str:
        return f"for ({variable} in seq_len({count}) - 1) {{"

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name == "negated" and ast.unparse(arguments[0]).startswith("is_infinite("):
            return f"!{self.expression(arguments[0])}"  # which is never NA
        if name == "Parts" and all(
            isinstance(x, ast.Constant | ast.UnaryOp) for x in arguments[:2]
        ):
            # R may misread the last digit of a decimal, which matters in such a constant.
            high = ast.unparse(arguments[0])
            if high[-1].isdigit() and "." in high:
                arguments = [ast.Name(float(high).hex()), *arguments[1:]]
        return super().call(name, arguments)

    def file(self, head: str, publics: Mapping[str, str], private: Mapping[str, str]) -> str:
        if not private:
            return "\n\n".join([head, *publics.values()]) + "\n"
        if len(publics) == 1:
            first, last, end = f"{self.name} <- local({{", self.name, "})"
        else:
            first, end = "invisible(list2env(envir = environment(), local({", "})))"
            last = f"list({', '.join(f'{name} = {name}' for name in publics)})"
        body = textwrap.indent(
            "\n\n".join([*publics.values(), *private.values(), last]), self.indent
        )
        return "\n".join([head, "", first, body, end, ""])

    def argument_names(self) -> list[str]:
        stated = [x.symbol.name for x in self.interface.arguments]
        return identifiers(stated, self.reserved_in_short(), strict=False)

    def usage(self) -> list[str]:
        usage = "A scalar argument takes one value, or a vector with one for every point."
        more = " For several points, the result has one more axis, the last."
        return [usage + more * bool(self.interface.rank), *super().usage()]

    def public(self) -> str:
        pairs = list(zip(self.argument_names(), self.interface.arguments, strict=True))
        signature = ", ".join(name + ("" if x.is_needed else " = NaN") for name, x in pairs)
        head = f"{self.name} <- function({signature})"
        if self.interface.is_short:
            return self.joined([f"{head} suppressWarnings({{", *self._short_lines(pairs), "})"])
        return self.joined([f"{head} {{", *(self.indent + x for x in self._long_lines(pairs)), "}"])

    def _short_lines(self, pairs: Sequence[tuple[str, Input]]) -> list[str]:
        interface, first = self.interface, []
        forms = {"matrix": "as.matrix({}({}, 2)) + 0"}
        for name, x in pairs:
            if x.kind != "scalar" and (x.is_needed or not interface.on_arrays):
                form = forms.get(x.kind, "as.double({}({}, 1))")
                first.append(f"{x.name} <- {form.format(self.helper('reals'), name)}")
            elif x.name in interface.sizes and name != x.name:
                first.append(f"{x.name} <- {name}")
        looped = [(name, x) for name, x in pairs if x in interface.scalars]
        if scalars := ", ".join(f"{x.name} = {name}" for name, x in looped):
            first.insert(0, f"list2env({self.helper('doubles')}({scalars}), environment())")
        lines, cells = self.body()
        if interface.columns is None:
            last = cells
            if names := ", ".join(x.name for _, x in looped):
                passed = (x.name if x in interface.scalars else name for name, x in pairs)
                again = f"{self.name}({', '.join(passed)})"
                each = f"return(simplify2array(Map(function({names}) {again}, {names})))"
                first += [f"if (any(lengths(list({names})) != 1)) {{", self.indent + each, "}"]
        elif shape := interface.shape:
            sizes = f"c({shape[0]}, {shape[1]})" if shape[1:] else shape[0]
            ordered = (cells[j] for j in by_columns(range(len(cells)), shape))
            last = [f"{self.helper('stacked')}(valid, {sizes}, {', '.join(ordered)})"]
        else:
            last = [f"{self.helper('only_where')}(valid, {cells[0]})"]
        if interface.has_poles:
            last = [f"result <- {last[0]}", "replace(result, is.infinite(result), NaN)"]
        return [*(self.indent + x for x in first), *lines, *(self.indent + x for x in last)]

    def _long_lines(self, pairs: Sequence[tuple[str, Input]]) -> list[str]:
        interface, names = self.interface, self.argument_names()
        scalars = [name for name, x in pairs if x.kind == "scalar"]
        lines = [f".count <- {self.helper('common_length')}({', '.join(scalars)})"]
        forms = {"scalar": "rep_len(as.double({}({})), .count)", "sequence": "as.double({}({}, 1))"}
        forms |= {"vector": "matrix(as.double({}({}, 1)))", "matrix": "as.matrix({}({}, 2)) + 0"}
        lines += [f"{n} <- {forms[x.kind].format(self.helper('reals'), n)}" for n, x in pairs]
        if interface.columns is None:
            values = ", ".join(name + "[.i]" * (x.kind == "scalar") for name, x in pairs)
            call = f"suppressWarnings({'c' * (interface.rank < 2)}({self.main}({values})))"
            lines.append(f".found <- lapply(seq_len(.count), function(.i) {call})")
            lines.append("if (.count == 1) .found[[1]] else simplify2array(.found)")
        else:
            lines.append(f".found <- suppressWarnings({self.main}({', '.join(names)}))")
            lines += self._assembly(interface.columns)
        return lines

    def _assembly(self, columns: Sequence[int]) -> list[str]:
        if not (shape := self.interface.shape):
            return ["rep_len(.found, .count)"]
        order = ", ".join(str(i + 1) for i in by_columns(columns, shape))
        found = ".found" if max(columns) else "list(.found)"
        sizes = ", ".join(map(str, shape))
        return [f"{self.helper('assembled')}({found}[c({order})], .count, c({sizes}))"]
