"""How each language writes the operations on whole arrays.

A name ends in the ranks of its arguments where a language has to tell them apart. Besides the
nodes, there are along(x, *scalars), which lays a sequence out so that it broadcasts against the
points, summed_along(terms, count), and size_of(need, given, *found).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Spelling(NamedTuple):
    """`calls` and `helpers` extend those of a printer."""

    calls: Mapping[str, str]
    helpers: Mapping[str, str]


# In Python, R and Octave. A vector has one axis in the first two, and is a column in Octave.
_CALLS = {
    "places": ("np.arange({0})", "seq_len({0}) - 1", "(0:{0} - 1).'"),
    "repeated": ("np.full(int({1}), {0}, float)", "rep({0}, {1})", "repmat({0}, {1}, 1)"),
    "filled": ("np.full((int({1}), int({2})), {0}, float)", "matrix", "repmat"),
    "ones": ("np.ones(int({1}))", "rep(1, {1})", "ones({1}, 1)"),
    "zeros": ("np.zeros(int({1}))", "rep(0, {1})", "zeros({1}, 1)"),
    "eye": ("np.eye(int({0}))", "diag(1, {0})", "full(eye({0}))"),
    "diag": ("np.diag", "diag({0}, length({0}))", "full(diag({0}))"),
    "row_places": ("np.indices((int({0}), int({1})), float)[0]", *["row_places"] * 2),
    "column_places": ("np.indices((int({0}), int({1})), float)[1]", *["column_places"] * 2),
    "vector": ("np.array([{*}], float)", "c", "vertcat"),
    "row": ("[{*}]", "c", "[{*}]"),
    "rows": ("np.array([{*}], float)", "matrix_of", "vertcat"),
    "joined": ("np.hstack([{*}])", "c", "vertcat"),
    "beside": ("[{*}]", "cbind", "[{*}]"),
    "blocks": ("np.block([{*}])", "unname(rbind({*}))", "vertcat"),
    "transposed": ("{0}.T", "t", "{0}.'"),
    "as_row": ("{0}[None, :]", "t", "{0}.'"),
    "as_column": ("{0}[:, None]", "matrix", "{0}"),
    "vec": ('{0}.ravel("F")', "c", "reshape({0}, [], 1)"),
    "unvec": ('{0}.reshape(int({1}), -1, order="F")', "matrix", "reshape({0}, {1}, [])"),
    "diagonal": ("np.diag", "diag", "diag"),
    "column": ("{0}[:, int({1})]", "{0}[, {1} + 1]", "picked({0}, ':', {1} + 1)"),
    "row_of": ("{0}[int({1})]", "{0}[{1} + 1, ]", "picked({0}, {1} + 1, ':').'"),
    "item": ("np.take({0}, np.intp({1}), mode='clip')", "entry_at({0}, {1}, 0)", "item"),
    "entry": ("{0}[np.intp({1}), np.intp({2})]", "entry_at", "entry"),
    "total": ("np.sum", "sum", "sum_of"),
    "summed_along": ("summed_along({0})", "rowSums(matrix({0}, ncol = {1}))", "summed_along"),
    "trace": ("np.trace", "sum(diag({0}))", "trace"),
    "smallest": ("np.min", "min", "min({0})"),
    "at_all_rows": ("np.all", "all", "all(reshape({0}, [], 1))"),
    "matmul_22": ("{0} @ {1}", "{0} %*% {1}", "{0} * {1}"),
    "matmul_21": ("{0} @ {1}", "drop({0} %*% {1})", "{0} * {1}"),
    "matmul_12": ("{0} @ {1}", "drop({0} %*% {1})", "{1}.' * {0}"),
    "outer": ("np.outer", "outer", "{0} * {1}.'"),
    "kron": ("np.kron", "kronecker", "kron"),
    "scaled_rows": ("{0}[:, None] * {1}", "{0} * {1}", "{0} .* {1}"),
    "gram": ("{0}.T @ {0}", "crossprod", "{0}.' * {0}"),
    "weighted_gram": ("({0}.T * {1}) @ {0}", "crossprod({0}, {1} * {0})", "{0}.' * ({1} .* {0})"),
    "det": ("np.linalg.det", "det", "det"),
    "logdet": ("np.linalg.slogdet({0})[1]", "c(determinant({0})$modulus)", "rough_logdet"),
    "inverse": ("inverse_of", "rough_inverse", "rough_inverse"),
    "solve": ("solved",) * 3,
    "where": ("np.where", "choose_entries", "choose_by"),
    "is_false": ("not {0}", "!isTRUE({0})", "~{0}"),
    "rows_of": ("len", "nrow", "size({0}, 1)"),
    "columns_of": ("{0}.shape[1]", "ncol", "size({0}, 2)"),
    "is_finite_all": ("np.isfinite({0}).all()", "all(is.finite({0}))", "all(isfinite({0}(:)))"),
    "definite": ("is_definite",) * 3,
    "square_root": ("matrix_root",) * 3,
    "eigenvalues": ("relative_eigenvalues",) * 3,
    "banded_definite": ("is_definite_band",) * 3,
}
_PYTHON = {
    "as_array": """def as_array(values, axes):
    if np.iscomplexobj(values):
        raise ValueError("every argument must be real")
    values = np.asarray(values, float)
    if max(values.ndim if axes == 2 else values.squeeze().ndim, axes) > axes:
        raise ValueError("a matrix or a vector takes one value in each call")
    return values.ravel() if axes == 1 else np.atleast_2d(values)""",
    "size_of": """def size_of(need, given, *found):
    if len({*found}) > 1 or (given is not None and np.any(given != found[0])):
        raise ValueError(f"each array needs {need}")
    return np.float64(found[0])""",
    "along": '''def along(sequence, *scalars):
    """The sequence, along an axis in front of those of the scalars."""
    return sequence.reshape(-1, *[1] * max(x.ndim for x in scalars))''',
    "summed_along": """def summed_along(terms):
    return np.asfortranarray(terms).sum(axis=0)  # in this order NumPy adds in pairs""",
    "at_each_point": """def at_each_point(function, *scalars):
    points = np.broadcast(*scalars)
    found = np.array([function(*point) for point in points])
    return found.reshape(points.shape + found.shape[1:])""",
    "is_symmetric": """def is_symmetric(m):
    return abs(m - m.T).max() <= 1e-10 * abs(m).max()""",
    "is_definite": """def is_definite(m):
    try:
        return np.isfinite(np.linalg.cholesky(m)).all()
    except np.linalg.LinAlgError:
        return np.False_""",
    "solved": """def solved(m, right):
    try:
        return np.linalg.solve(m, right)
    except np.linalg.LinAlgError:
        return right * np.nan""",
    "inverse_of": "def inverse_of(m):\n    return solved(m, np.eye(len(m)))",
    "matrix_root": """def matrix_root(m):
    values, axes = np.linalg.eigh(m)
    return (axes * np.sqrt(values)) @ axes.T""",
    "relative_eigenvalues": """def relative_eigenvalues(m, base):
    if not (is_definite(base) and np.isfinite(m).all()):
        return np.full(len(m), np.nan)
    back = np.linalg.inv(np.linalg.cholesky(base))
    return np.linalg.eigvalsh(back @ m @ back.T)""",
    "innovations": '''def innovations(x, r):
    """Whitens AR(1) noise down the rows."""
    found = x.copy()
    found[1:] -= r * x[:-1]
    found[1:] *= 1 / np.sqrt((1 - r) * (1 + r))
    return found''',
    "banded": """def banded(middle, side, x):
    found = (x.T * middle).T
    found[1:] += side * x[:-1]
    found[:-1] += side * x[1:]
    return found""",
    "banded_solve": """def banded_solve(middle, side, x):
    *_, found, failed = lapack.dptsv(middle, np.full(max(len(x) - 1, 1), side), x)
    return found * np.nan if failed else found""",
    "is_definite_band": """def is_definite_band(middle, side):
    return np.isfinite(banded_solve(middle, side, middle)).all()""",
    "fine_product": '''def fine_product(x, m):
    """x @ m, for entries of x up to 1. The leading bits of the two multiply exactly."""
    shift = 2**30 * abs(m).max()
    x_head, m_head = x + 2**30 - 2**30, m + shift - shift
    return x_head @ m_head + (x_head @ (m - m_head) + (x - x_head) @ m)''',
    "inverse_root": '''def inverse_root(x):
    """A T for which T @ T.T is the inverse of x.T @ x; nan if x lacks rank, up to rounding."""
    try:
        gram = x.T @ x
        scales = np.sqrt(np.diag(gram))[:, None]
        least = np.linalg.eigvalsh(gram / scales / scales.T)[0]
        root = np.linalg.inv(np.linalg.cholesky(gram).T if least > 1e-7 else np.linalg.qr(x, "r"))
        if least > 0.01:
            return root
        if np.max(abs(scales * root)) < 3e14:
            # This basis is nearly orthonormal, and so it recovers the lost digits.
            units = 2 ** np.ceil(np.log2(scales))
            basis = x @ root if least > 1e-7 else fine_product(x / units.T, units * root)
            return root @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis).T)
    except np.linalg.LinAlgError:
        pass
    return np.full(gram.shape, np.nan)''',
}
_R = {
    "size_of": """size_of <- function(need, given, found, ...) {
  if (any(c(given, ...) != found, na.rm = TRUE)) stop("each array needs ", need)
  as.double(found)
}""",
    "along": """along <- function(sequence, ...) {
  # The first entry for each point, then the second, and so on.
  rep(sequence, each = max(lengths(list(...))))
}""",
    "choose_entries": """choose_entries <- function(test, yes, no) {
  structure(choose_by(test, yes, no), dim = dim(test))
}""",
    "matrix_of": "matrix_of <- function(...) unname(rbind(...))",
    "row_places": "row_places <- function(m, n) row(matrix(0, m, n)) - 1",
    "column_places": "column_places <- function(m, n) col(matrix(0, m, n)) - 1",
    "entry_at": """entry_at <- function(m, i, j) {
  places <- 1 + i + NROW(m) * j
  replace(places, TRUE, m[pmin(pmax(c(places), 1), length(m))])
}""",
    "is_symmetric": "is_symmetric <- function(m) max(abs(m - t(m))) <= 1e-10 * max(abs(m))",
    "is_definite": "is_definite <- function(m) all(is.finite(attempted(m, chol)))",
    "solved": """solved <- function(m, right) {
  tryCatch(solve(m, right, tol = 0), error = function(e) right * NaN)
}""",
    "matrix_root": """matrix_root <- function(m) {
  parts <- eigen(m, TRUE)
  parts$vectors %*% (sqrt(parts$values) * t(parts$vectors))
}""",
    "relative_eigenvalues": """relative_eigenvalues <- function(m, base) {
  back <- backsolve(attempted(base, chol), diag(1, nrow(m)))
  c(spectrum(crossprod(back, m %*% back)))
}""",
    "innovations": """innovations <- function(x, r) {
  # Whitens AR(1) noise down the rows.
  later <- which(row(as.matrix(x)) > 1)
  replace(x, later, (x[later] - r * x[later - 1]) / sqrt((1 - r) * (1 + r)))
}""",
    "banded": """banded <- function(middle, side, x) {
  m <- as.matrix(x)
  middle * x + side * c(rbind(0, m[-nrow(m), , drop = FALSE]) + rbind(m[-1, , drop = FALSE], 0))
}""",
    "banded_solve": """banded_solve <- function(middle, side, x) {
  replace(x, TRUE, rough_tridiagonal(middle, c(rep(side, NROW(x) - 1), 0), as.matrix(x)))
}""",
    "is_definite_band": """is_definite_band <- function(middle, side) {
  all(is.finite(banded_solve(middle, side, middle)))
}""",
    "fine_product": """fine_product <- function(x, m) {
  # x %*% m, for entries of x up to 1. The leading bits of the two multiply exactly.
  shift <- 2^30 * max(abs(m))
  x_head <- x + 2^30 - 2^30
  m_head <- m + shift - shift
  x_head %*% m_head + (x_head %*% (m - m_head) + (x - x_head) %*% m)
}""",
    "inverse_root": """inverse_root <- function(x) {
  # A T for which T %*% t(T) is the inverse of crossprod(x); NaN if x lacks rank, up to rounding.
  attempted(x, function(x) {
    gram <- crossprod(x)
    scales <- sqrt(diag(gram))
    unit <- diag(1, ncol(x))
    if (min(eigen(gram / outer(scales, scales), TRUE, TRUE)$values) > 0.01) {
      return(backsolve(chol(gram), unit))
    }
    root <- backsolve(qr.R(qr(x, tol = 0)), unit) # since crossprod(x) would lose digits
    stopifnot(max(abs(scales * root)) < 3e14)
    units <- 2^ceiling(log2(scales))
    root %*% backsolve(chol(crossprod(fine_product(t(t(x) / units), units * root))), unit)
  })
}""",
}
_OCTAVE = {
    "size_of": """function found = size_of(need, given, found, varargin)
  if any(abs([given(:).', varargin{:}] - found) > 0), error('each array needs %s', need); end
end""",
    "along": """function sequence = along(sequence, varargin)
  % The sequence, along an axis behind those of the scalars.
  sequence = reshape(sequence, [ones(1, max(cellfun(@ndims, varargin))), numel(sequence)]);
end""",
    "summed_along": """function x = summed_along(terms, count)
  % The second pass recovers what a long sum has lost.
  axis = ndims(terms) + (count == 1);
  x = sum(terms, axis);
  x = x + sum(terms - x / count, axis);
end""",
    "sum_of": "function x = sum_of(terms)\n  x = summed_along(terms.', numel(terms));\nend",
    "at_each_point": """function result = at_each_point(f, rank, varargin)
  values = cell(size(varargin));
  [shape, values{:}] = points(varargin{:});
  found = arrayfun(f, values{:}, 'UniformOutput', false);
  result = cat(rank + 1, found{:});
  if rank == 0, result = reshape(result, shape); end
end""",
    "picked": "function x = picked(m, i, j)\n  x = m(i, j);\nend",
    "row_places": "function x = row_places(m, n)\n  x = repmat((0:m - 1).', 1, n);\nend",
    "column_places": "function x = column_places(m, n)\n  x = repmat(0:n - 1, m, 1);\nend",
    "solved": "function x = solved(m, right)\n  [x, ~] = linsolve(m, right);\nend",
    "is_symmetric": """function test = is_symmetric(m)
  test = max(max(abs(m - m.'))) <= 1e-10 * max(abs(m(:)));
end""",
    "is_definite": "function test = is_definite(m)\n  test = all(all(isfinite(cholesky(m))));\nend",
    "matrix_root": "function x = matrix_root(m)\n  x = real(sqrtm(m));\nend",
    "relative_eigenvalues": """function x = relative_eigenvalues(m, base)
  back = rough_inverse(cholesky(base));
  x = spectrum(back * m * back.');
end""",
    "innovations": """function x = innovations(x, r)
  % Whitens AR(1) noise down the rows.
  x(2:end, :) = (x(2:end, :) - r * x(1:end - 1, :)) / sqrt((1 - r) * (1 + r));
end""",
    "banded": """function y = banded(middle, side, x)
  blank = zeros(1, size(x, 2));
  y = middle .* x + side * ([blank; x(1:end - 1, :)] + [x(2:end, :); blank]);
end""",
    "banded_solve": """function x = banded_solve(middle, side, x)
  x = rough_tridiagonal(middle, [repmat(side, numel(middle) - 1, 1); 0], x);
end""",
    "is_definite_band": """function test = is_definite_band(middle, side)
  test = all(isfinite(banded_solve(middle, side, middle)));
end""",
    "fine_product": """function y = fine_product(x, m)
  % x * m, for entries of x up to 1. The leading bits of the two multiply exactly.
  shift = 2^30 * max(abs(m(:)));
  x_head = x + 2^30 - 2^30;
  m_head = m + shift - shift;
  y = x_head * m_head + (x_head * (m - m_head) + (x - x_head) * m);
end""",
    "inverse_root": """function root = inverse_root(x)
  % A T for which T * T.' is the inverse of x.' * x; NaN if x lacks rank, up to rounding.
  gram = x.' * x;
  scales = sqrt(diag(gram));
  if min(spectrum(gram ./ (scales * scales.'))) > 0.01
    root = rough_inverse(chol(gram));
  else
    root = rough_inverse(triangle(x)); % since x.' * x would lose digits
    units = 2 .^ ceil(log2(scales));
    basis = fine_product(x ./ units.', units .* root);
    if ~all(all(abs(scales .* root) < 3e14)), root(:) = NaN; end
    root = root * rough_inverse(cholesky(basis.' * basis).');
  end
end""",
}

PYTHON, R, OCTAVE = (
    Spelling({name: forms[k] for name, forms in _CALLS.items()}, helpers)
    for k, helpers in enumerate((_PYTHON, _R, _OCTAVE))
)
