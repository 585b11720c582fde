"""Integrals, series and roots in each language, on its own quadrature and root finder.

`pointwise` gives a method its function f and its own numbers. The function and the methods for
totals give a value and its magnitude, which is 1e16 times a rough bound on its error.

- `quadrature` takes the ends of the range, and then its breakpoints. From each of these it goes
  halfway to the next, in the logarithm of the offset, where a peak or a power is a plain bump.
  Two scans find the bump. Far nodes that overflow count as 0, and their neighbours as errors.
- `series_sum` takes the first index, and then the places where the terms may peak.
- `slow_series` adds the tail as an integral, with the corrections of Euler and Maclaurin.
- `rising_root` and `least_count` take the target, and then the limits of the unknown.
- `highest` takes the limit of a positive step, and then 1 if the step is an integer.
"""

PYTHON = {
    "pointwise": '''def pointwise(method, f, numbers, *values):
    """Gives the method a block of points at a time, as the columns of two tables."""
    table = np.array(np.broadcast_arrays(*numbers, *values), float)
    columns = table.reshape(len(table), -1)
    blocks = np.array_split(columns, columns.shape[1] // 4096 + 1, axis=1)
    found = np.hstack([method(f, x[: len(numbers)], x[len(numbers) :]) for x in blocks])
    return found.reshape(found.shape[:-1] + table.shape[1:])''',
    "quadrature": '''def quadrature(f, cuts, values):
    """From cuts[0] to cuts[1]. It goes from each cut halfway to the next."""
    sign, (low, high) = np.sign(cuts[1] - cuts[0]), np.sort(cuts[:2], axis=0)
    cuts = np.sort(np.fmin(np.fmax(cuts, low), high), axis=0)
    ends, half = np.vstack([cuts[:-1], cuts[1:]]), np.diff(cuts, axis=0) / 2
    reach = np.vstack([half, -half])
    used = np.argwhere(np.isfinite(ends) & (abs(reach) > 0))
    blocks = (x.T for x in np.array_split(used, len(used) // 400 + 1))
    parts = np.hstack([beside_cut(f, ends[i, j], reach[i, j], values[:, j]) for i, j in blocks])
    value, mass, magnitude = (np.bincount(used[:, 1], x, len(sign)) for x in parts)
    is_good = (sign == 0) | ((magnitude <= 1e6 * mass) & (mass > 1e-200))
    return np.where(is_good, [sign * value, magnitude], np.nan)''',
    "beside_cut": '''def beside_cut(f, cut, reach, values):
    """The integral, its mass and its magnitude, in the logarithm s of the offset."""

    def weighted(s, cut, side, *values):
        offset = np.exp(s)
        found = np.array(f(cut, side * offset, *values)) * offset
        return np.where(np.isfinite(found[0] + found[1]), found, 0)

    def around_peak(*arguments):  # as a complex number, so the magnitude shares the nodes
        v, peak, scale, *given = map(np.real, arguments)
        value, magnitude = weighted(peak + np.sinh(v), *given) * (np.cosh(v) / scale)
        return value + 1e-20j * magnitude

    given, top, pieces = (cut, np.sign(reach), *values), np.log(abs(reach)), np.arange(len(cut))
    s = np.minimum(np.sinh(np.arange(-7.19, 7.25, 0.24))[:, None] + np.minimum(top, 0), top)
    for _ in range(2):  # each scan narrows the range to where the integrand matters
        nodes, (value, magnitude) = s, weighted(s, *given)
        is_large = magnitude >= 1e-18 * magnitude.max(axis=0)
        first = np.maximum(is_large.argmax(axis=0) - 1, 0)
        last = np.minimum(len(s) - is_large[::-1].argmax(axis=0), len(s) - 1)
        s = np.linspace(s[first, pieces], s[last, pieces], 49)
    is_lost = np.pad(magnitude == 0, [(1, 1), (0, 0)], constant_values=True)
    is_lost[-2:] &= nodes[-1] < top
    missed = np.sum(abs(value) * (is_lost[:-2] | is_lost[2:]), axis=0) * (s[-1] - s[0])
    missed += 0 * f(cut, 1e-10 * np.clip(reach, -1, 1), *values)[0]  # an overflow may hide a peak
    mass, magnitude = np.sum(abs(value), axis=0), np.sum(magnitude, axis=0)
    # SciPy trusts the square of the last change, which in this unit must be below 1 as well.
    scale = (1e-10 * mass + 1e-15 * magnitude) * (nodes[1] - nodes[0]) + 1e-300
    peak = nodes[abs(value).argmax(axis=0), pieces]
    options = {"args": (peak, scale, *given), "atol": 0.01, "rtol": 1e-14, "minlevel": 4}
    found = integrate.tanhsinh(around_peak, *np.arcsinh(s[[0, -1]] - peak), **options)
    total, error = scale * found.integral, scale * found.error.real
    mass = np.maximum(mass * (nodes[1] - nodes[0]), abs(total.real))
    return total.real, mass, 1e20 * total.imag + 1e15 * (error + missed)''',
    "series_sum": '''def series_sum(f, marks, values):
    """From marks[0] on, until the terms have passed the other marks and died away."""
    totals, done = np.zeros((3, marks.shape[1])), 0
    at, peak = np.flatnonzero(np.isfinite(marks[0])), np.fmax.reduce(marks)
    while len(at) and done < 2**20:
        count = max(32, min(done, 2**17 // len(at)))
        index, done = marks[0, at] + done + np.arange(count + 1)[:, None], done + count
        found = np.array(f(index, *values[:, at]))
        is_lost = ~np.isfinite(found).all(axis=0)
        term, magnitude = np.where(is_lost, 0, found)
        totals[:, at] += [x[:-1].sum(axis=0) for x in (term, abs(term), magnitude)]
        is_large = done * magnitude > 1e-16 * totals[2, at]
        # A term that overflows is harmless only after the others have died away.
        is_broken = (is_lost[1:] & is_large[:-1] | is_lost[:-1] & is_large[1:]).any(axis=0)
        totals[:, at[is_broken | (is_lost & (index <= peak[at])).any(axis=0)]] = np.nan
        is_early = (index[-1] < peak[at]) | (totals[1, at] == 0)
        at = at[(is_early | is_large[-16:].any(axis=0)) & np.isfinite(totals[0, at])]
    totals[:, at] = np.nan
    return np.where((totals[2] <= 1e6 * totals[1]) & (totals[1] > 1e-200), totals[::2], np.nan)''',
    "slow_series": '''def slow_series(f, marks, values):
    """From marks[0] on. The tail is an integral, with Euler and Maclaurin's corrections."""
    needed = 256 + 2 * (np.fmax.reduce(marks) - marks[0])
    count = int(np.max(needed, where=needed < 2**13, initial=256))
    term, magnitude = f(marks[0] + np.arange(count + 3.0)[:, None], *values)
    ends = np.array([marks[0] + count - 0.5, np.full_like(marks[0], np.inf)])
    tail = quadrature(lambda cut, offset, *at: f(cut + offset, *at), ends, values)
    first, third, fifth = (np.diff(term[-6:], n, axis=0)[2 - n // 2] for n in (1, 3, 5))
    value = term[:count].sum(axis=0) + tail[0] + first / 24 - 17 * third / 5760
    magnitude = magnitude.sum(axis=0) + tail[1] + 1e12 * abs(fifth)
    is_good = (needed < 2**13) & (magnitude <= 1e6 * (abs(term).sum(axis=0) + abs(tail[0])))
    return np.where(is_good, [value, magnitude], np.nan)''',
    "rising_root": '''def rising_root(f, numbers, values):
    """Where f reaches the target. Steps that grow find a bracket, and shrink where f overflows."""
    target, low, high = numbers

    def place(u):
        inside = np.where(u < 0, low, high) - np.sign(u) * (high - low) / (1 + np.exp(abs(u)))
        choices = [inside, low + np.exp(u), high - np.exp(-u)]
        return np.select(list(np.isfinite([inside, low, high])), choices, np.sinh(u))

    def excess(x, target, *values):
        return f(x, *values)[0] - target

    near = np.full(len(target), 0.37)
    step = np.where(excess(place(near), target, *values) > 0, -0.5, 0.5)
    for _ in range(60):
        passed = step * excess(place(near + step), target, *values)
        if np.all((passed >= 0) | (abs(step) < 1e-3)):
            break
        near = np.where(passed < 0, near + step, near)
        step = np.select([passed < 0, passed >= 0], [2 * step, step], step / 2)
    bracket = np.sort([place(near), place(near + step)], axis=0)
    x = elementwise.find_root(excess, bracket, args=(target, *values)).x
    value, magnitude = f(x, *values)
    scale = abs(target) + 1e6 * abs(f(x - 1e-6 * x, *values)[0] - value)
    return np.where(magnitude + 1e15 * abs(value - target) <= 1e5 * scale, x, np.nan)''',
    "least_count": '''def least_count(f, numbers, values):
    """The least whole number at which f reaches the target. It is NaN if rounding could decide."""
    target, below, above = numbers[0], numbers[1] - 1, numbers[2]
    for step in 2.0 ** np.arange(100):
        if not np.any(is_open := above - below > 1):
            break
        trials = [np.minimum(below + step, (below + above) / 2), above - step]
        trial = np.floor(np.select(list(np.isfinite([below, above])), trials, 0))
        value, magnitude = f(trial, *values)
        is_clear = (abs(value - target) > 1e-13 * magnitude) & (abs(trial) < 2**52)
        below = np.where(is_open & (value < target), trial, below)
        above = np.where(is_open & (value > target), trial, above)
        above = np.where(is_open & ~is_clear, np.nan, above)
    return np.where(above - below == 1, above, np.nan)''',
    "highest": '''def highest(f, numbers, values):
    """The supremum over a step: a scan of its logarithm or logit, and then finer ones."""
    upper, is_count = numbers

    def height(u):
        step = np.where(np.isfinite(upper), upper / (1 + np.exp(-u)), np.exp(u))
        step = np.where(is_count, np.floor(step), step)
        value, magnitude = f(step, *values)
        is_known = (step > 0) & (step < upper) & (magnitude < 1e14 * value)
        return np.where(is_known, value - 1e-14 * magnitude, 0)

    grid = np.r_[-4:4:1 / 64, -40:40:1 / 8, -700:701:4]
    best = grid[height(grid[:, None]).argmax(axis=0)]
    for width in 4.0 ** -np.arange(-1, 13):
        best = best + width * (height(best + width * np.arange(-4, 5)[:, None]).argmax(axis=0) - 4)
    is_far = best > np.where(np.isfinite(upper), 28, 200)
    return np.where(is_far & (height(best) > 1.001 * height(best - 1)), np.nan, height(best))''',
}
R = {
    "pointwise": """pointwise <- function(method, f, numbers, ...) {
  own <- seq_along(numbers)
  found <- apply(unname(do.call(cbind, c(numbers, list(...)))), 1, function(row) {
    method(function(...) do.call(f, c(list(...), row[-own])), row[own])
  })
  if (is.matrix(found)) list(found[1, ], found[2, ]) else found
}""",
    "quadrature": """quadrature <- function(f, cuts) {
  # From cuts[1] to cuts[2]. It goes from each cut halfway to the next.
  if (anyNA(cuts[1:2])) return(c(NaN, NaN))
  if (cuts[1] == cuts[2]) return(c(0, 0))
  inside <- sort(unique(pmin(pmax(cuts, min(cuts[1:2])), max(cuts[1:2]))))
  ends <- c(inside[-length(inside)], inside[-1])
  reach <- c(diff(inside), -diff(inside)) / 2
  total <- c(0, 0, 0)
  for (k in which(is.finite(ends))) total <- total + beside_cut(f, ends[k], reach[k])
  is_good <- isTRUE(total[3] <= 1e6 * total[2] && total[2] > 1e-200)
  if (is_good) c(sign(cuts[2] - cuts[1]) * total[1], total[3]) else c(NaN, NaN)
}""",
    "beside_cut": """beside_cut <- function(f, cut, reach) {
  # The integral, its mass and its magnitude, in the logarithm s of the offset.
  weighted <- function(s) {
    found <- lapply(f(cut, sign(reach) * exp(s)), `*`, exp(s))
    lapply(found, replace, !is.finite(found[[1]] + found[[2]]), 0)
  }
  # An overflow at the cut may hide a peak.
  if (!is.finite(f(cut, 1e-10 * max(-1, min(reach, 1)))[[1]])) return(NaN)
  top <- log(abs(reach))
  s <- pmin(sinh(seq(-7.19, 7.25, 0.24)) + min(top, 0), top)
  for (pass in 1:2) {  # each scan narrows the range to where the integrand matters
    nodes <- s
    scan <- weighted(s)
    if (max(scan[[2]]) < 0) return(NaN)  # as it may be outside the conditions
    large <- range(which(scan[[2]] >= 1e-18 * max(scan[[2]])))
    s <- seq(s[max(large[1] - 1, 1)], s[min(large[2] + 1, length(s))], length.out = 49)
  }
  sizes <- abs(scan[[1]])
  is_lost <- c(TRUE, scan[[2]] == 0, TRUE)
  is_lost[50:51] <- is_lost[50:51] & nodes[49] < top
  missed <- sum(sizes[is_lost[1:49] | is_lost[3:51]]) * (s[49] - s[1])
  mass <- sum(sizes) * (nodes[2] - nodes[1])
  from_peak <- function(end, k, share) {
    found <- stats::integrate(function(s) weighted(s)[[k]], nodes[which.max(sizes)], end,
                              rel.tol = share, abs.tol = share * mass, stop.on.error = FALSE)
    c(found$value, found$abs.error)
  }
  value <- from_peak(s[49], 1, 1e-13) + c(-1, 1) * from_peak(s[1], 1, 1e-13)
  magnitude <- sum(abs(c(from_peak(s[49], 2, 1e-3), from_peak(s[1], 2, 1e-3))))
  c(value[1], max(mass, abs(value[1])), magnitude + 1e15 * (value[2] + missed))
}""",
    "series_sum": """series_sum <- function(f, marks) {
  # From marks[1] on, until the terms have passed the other marks and died away.
  total <- c(0, 0, 0)
  done <- 0
  peak <- max(marks, na.rm = TRUE)
  while (is.finite(marks[1]) && done < 2^20) {
    count <- max(done, 64)
    index <- marks[1] + done + 0:count
    found <- f(index)
    is_lost <- !is.finite(found[[1]] + found[[2]])
    term <- replace(found[[1]], is_lost, 0)[1:count]
    magnitude <- replace(found[[2]], is_lost, 0)
    total <- total + c(sum(term), sum(abs(term)), sum(magnitude[1:count]))
    is_large <- (done + count) * magnitude > 1e-16 * total[3]
    # A term that overflows is harmless only after the others have died away.
    if (any(abs(diff(is_lost - is_large)) == 2) || any(is_lost & index <= peak)) break
    done <- done + count
    if (marks[1] + done < peak || total[2] == 0 || any(is_large[count + 1 - 0:15])) next
    if (total[3] <= 1e6 * total[2] && total[2] > 1e-200) return(total[-2]) else break
  }
  c(NaN, NaN)
}""",
    "slow_series": """slow_series <- function(f, marks) {
  # From marks[1] on. The tail is an integral, with Euler and Maclaurin's corrections.
  count <- floor(256 + 2 * (max(marks, na.rm = TRUE) - marks[1]))
  if (!isTRUE(count < 2^13)) return(c(NaN, NaN))
  found <- f(marks[1] + 0:(count + 2))
  rest <- quadrature(function(cut, offset) f(cut + offset), c(marks[1] + count - 0.5, Inf))
  change <- function(n) diff(found[[1]][count + -2:3], differences = n)[3 - n %/% 2]
  value <- sum(found[[1]][1:count]) + rest[1] + change(1) / 24 - 17 * change(3) / 5760
  magnitude <- sum(found[[2]]) + rest[2] + 1e12 * abs(change(5))
  is_good <- isTRUE(magnitude <= 1e6 * (sum(abs(found[[1]])) + abs(rest[1])))
  if (is_good) c(value, magnitude) else c(NaN, NaN)
}""",
    "rising_root": """rising_root <- function(f, numbers) {
  # Where f reaches the target. Steps that grow find a bracket, and shrink where f overflows.
  target <- numbers[1]
  ends <- numbers[2:3]
  place <- function(u) {
    if (all(is.finite(ends))) return(ends[1 + (u > 0)] - sign(u) * diff(ends) / (1 + exp(abs(u))))
    c(ends[1] + exp(u), ends[2] - exp(-u), sinh(u))[is.finite(c(ends, 0))][1]
  }
  excess <- function(x) f(x)[[1]] - target
  near <- 0.37
  step <- if (isTRUE(excess(place(near)) > 0)) -0.5 else 0.5
  for (pass in 1:60) {
    passed <- step * excess(place(near + step))
    if (isTRUE(passed >= 0) || abs(step) < 1e-3) break
    if (!is.na(passed)) near <- near + step
    step <- if (is.na(passed)) step / 2 else 2 * step
  }
  bracket <- c(place(near), place(near + step))
  x <- tryCatch(stats::uniroot(excess, bracket, tol = 1e-300)$root, error = function(e) NaN)
  found <- f(x)
  scale <- abs(target) + 1e6 * abs(f(x - 1e-6 * x)[[1]] - found[[1]])
  if (isTRUE(found[[2]] + 1e15 * abs(found[[1]] - target) <= 1e5 * scale)) x else NaN
}""",
    "least_count": """least_count <- function(f, numbers) {
  # The least whole number at which f reaches the target. It is NaN if rounding could decide.
  below <- numbers[2] - 1
  above <- numbers[3]
  for (step in 2^(0:99)) {
    if (isTRUE(above - below == 1)) return(above)
    trial <- floor(c(min(below + step, (below + above) / 2), above - step, 0))
    trial <- trial[is.finite(c(below, above, 0))][1]
    found <- f(trial)
    if (!isTRUE(abs(found[[1]] - numbers[1]) > 1e-13 * found[[2]] && abs(trial) < 2^52)) break
    if (found[[1]] < numbers[1]) below <- trial else above <- trial
  }
  NaN
}""",
    "highest": """highest <- function(f, numbers) {
  # The supremum over a step: a scan of its logarithm or logit, and then finer ones.
  upper <- numbers[1]
  height <- function(u) {
    step <- if (is.finite(upper)) upper / (1 + exp(-u)) else exp(u)
    if (numbers[2] == 1) step <- floor(step)
    found <- f(step)
    known <- step > 0 & step < upper & found[[2]] < 1e14 * found[[1]]
    ifelse(known %in% TRUE, found[[1]] - 1e-14 * found[[2]], 0)
  }
  grid <- c(seq(-4, 4, 1 / 64), seq(-40, 40, 1 / 8), seq(-700, 700, 4))
  best <- grid[which.max(height(grid))]
  for (width in 4^(1:-12)) best <- best + width * (which.max(height(best + width * -4:4)) - 5)
  far <- best > (if (is.finite(upper)) 28 else 200)
  if (far && height(best) > 1.001 * height(best - 1)) NaN else height(best)
}""",
}
OCTAVE = {
    "pointwise": """function [value, magnitude] = pointwise(method, f, numbers, varargin)
  given = [numbers, varargin];
  value = 0;
  for k = 1:numel(given), value = value + zeros(size(given{k})); end
  magnitude = value;
  given = cell2mat(cellfun(@(x) reshape(x + value, [], 1), given, 'UniformOutput', false));
  state = warning('off', 'all');
  restore = onCleanup(@() warning(state));
  warning('error', 'Octave:quadgk:warning-termination');  % after which its value may be wrong
  for k = 1:numel(value)
    values = num2cell(given(k, numel(numbers) + 1:end));
    found = method(@(varargin) f(varargin{:}, values{:}), given(k, 1:numel(numbers)));
    [value(k), magnitude(k)] = deal(found(1), found(end));
  end
end""",
    "quadrature": """function found = quadrature(f, cuts)
  % From cuts(1) to cuts(2). It goes from each cut halfway to the next.
  found = [0, 0] * sign(cuts(2) - cuts(1));
  if ~(abs(cuts(2) - cuts(1)) > 0), return; end
  inside = unique(min(max(cuts, min(cuts(1:2))), max(cuts(1:2))));
  ends = [inside(1:end - 1), inside(2:end)];
  reach = [diff(inside), -diff(inside)] / 2;
  sums = [0, 0, 0];
  for k = find(isfinite(ends)), sums = sums + beside_cut(f, ends(k), reach(k)); end
  found = [sign(cuts(2) - cuts(1)) * sums(1), sums(3)];
  if ~(sums(3) <= 1e6 * sums(2) && sums(2) > 1e-200), found(:) = NaN; end
end""",
    "beside_cut": """function sums = beside_cut(f, cut, reach)
  % The integral, its mass and its magnitude, in the logarithm s of the offset.
  sums = NaN;  % if an overflow at the cut may hide a peak
  if ~isfinite(f(cut, 1e-10 * max(-1, min(reach, 1)))), return; end
  top = log(abs(reach));
  s = min(sinh(-7.19:0.24:7.25) + min(top, 0), top);
  for pass = 1:2  % each scan narrows the range to where the integrand matters
    nodes = s;
    packed = weighted_at(f, cut, sign(reach), s);
    [value, magnitude] = deal(real(packed), 1e20 * imag(packed));
    if max(magnitude) < 0, return; end  % as it may be outside the conditions
    large = find(magnitude >= 1e-18 * max(magnitude));
    s = linspace(s(max(large(1) - 1, 1)), s(min(large(end) + 1, end)), 49);
  end
  is_lost = [true, magnitude(1:end - 1) == 0, [magnitude(end) == 0, true] & nodes(end) < top];
  missed = sum(abs(value(is_lost(1:end - 2) | is_lost(3:end)))) * (s(end) - s(1));
  sums = [0, sum(abs(value)), sum(magnitude)] * (nodes(2) - nodes(1));
  if sums(2) == 0, return; end
  options = {'AbsTol', 1e-13 * sums(2) + 1e-15 * sums(3), 'RelTol', 1e-13, 'Waypoints', s(4:3:46)};
  try
    [value, doubt] = quadgk(@(s) weighted_at(f, cut, sign(reach), s), s(1), s(end), options{:});
  catch
    [value, doubt] = deal(0, sums(2));
  end
  sums = [real(value), max(sums(2), abs(value)), 1e20 * imag(value) + 1e15 * (doubt + missed)];
end""",
    "weighted_at": """function packed = weighted_at(f, cut, side, s)
  % The magnitude is the imaginary part, so that it is integrated on the same nodes.
  [value, magnitude] = f(cut, side * exp(s));
  packed = complex(value .* exp(s), 1e-20 * (magnitude .* exp(s)));
  packed(~isfinite(packed)) = 0;
end""",
    "series_sum": """function found = series_sum(f, marks)
  % From marks(1) on, until the terms have passed the other marks and died away.
  [found, sums, done] = deal([NaN, NaN], [0, 0, 0], 0);
  while isfinite(marks(1)) && done < 2^20
    count = max(done, 64);
    index = marks(1) + done + (0:count);
    [term, magnitude] = f(index);
    is_lost = ~isfinite(term + magnitude);
    [term(is_lost), magnitude(is_lost)] = deal(0);
    sums = sums + [sum(term(1:count)), sum(abs(term(1:count))), sum(magnitude(1:count))];
    is_large = (done + count) * magnitude > 1e-16 * sums(3);
    % A term that overflows is harmless only after the others have died away.
    if any(abs(diff(is_lost - is_large)) == 2) || any(is_lost & index <= max(marks)), return; end
    done = done + count;
    if index(end) < max(marks) || sums(2) == 0 || any(is_large(end - 15:end)), continue; end
    if sums(3) <= 1e6 * sums(2) && sums(2) > 1e-200, found = sums([1, 3]); end
    return;
  end
end""",
    "slow_series": """function found = slow_series(f, marks)
  % From marks(1) on. The tail is an integral, with Euler and Maclaurin's corrections.
  found = [NaN, NaN];
  count = floor(256 + 2 * (max(marks) - marks(1)));
  if ~(count < 2^13), return; end
  [term, magnitude] = f(marks(1) + (0:count + 2));
  rest = quadrature(@(cut, offset) f(cut + offset), [marks(1) + count - 0.5, Inf]);
  change = @(n) diff(term(count + (1 - n) / 2:count + (1 + n) / 2), n);
  value = sum(term(1:count)) + rest(1) + change(1) / 24 - 17 * change(3) / 5760;
  magnitude = sum(magnitude) + rest(2) + 1e12 * abs(change(5));
  if magnitude <= 1e6 * (sum(abs(term)) + abs(rest(1))), found = [value, magnitude]; end
end""",
    "rising_root": """function x = rising_root(f, numbers)
  % Where f reaches the target. Steps that grow find a bracket, and shrink where f overflows.
  [target, ends] = deal(numbers(1), numbers(2:3));
  places = {@(u) sinh(u), @(u) ends(1) + exp(u), @(u) ends(2) - exp(-u), ...
            @(u) ends(1 + (u > 0)) - sign(u) * diff(ends) / (1 + exp(abs(u)))};
  place = places{1 + isfinite(ends) * [1; 2]};
  excess = @(x) f(x) - target;
  near = 0.37;
  step = 0.5 - (excess(place(near)) > 0);
  for pass = 1:60
    passed = step * excess(place(near + step));
    if passed >= 0 || abs(step) < 1e-3, break; end
    if isnan(passed), step = step / 2; else, near = near + step; step = 2 * step; end
  end
  options = optimset('TolX', realmin, 'MaxIter', 200, 'Display', 'off');
  try
    x = fzero(excess, [place(near), place(near + step)], options);
  catch
    x = NaN;
  end
  [value, magnitude] = f(x);
  scale = abs(target) + 1e6 * abs(f(x - 1e-6 * x) - value);
  if ~(magnitude + 1e15 * abs(value - target) <= 1e5 * scale), x = NaN; end
end""",
    "least_count": """function above = least_count(f, numbers)
  % The least whole number at which f reaches the target. It is NaN if rounding could decide.
  [target, below, above] = deal(numbers(1), numbers(2) - 1, numbers(3));
  for step = 2 .^ (0:99)
    if above - below == 1, return; end
    trial = floor([min(below + step, (below + above) / 2), above - step, 0]);
    trial = trial(find(isfinite([below, above, 0]), 1));
    [value, magnitude] = f(trial);
    if ~(abs(value - target) > 1e-13 * magnitude && abs(trial) < 2^52), break; end
    if value < target, below = trial; else, above = trial; end
  end
  above = NaN;
end""",
    "highest": """function top = highest(f, numbers)
  % The supremum over a step: a scan of its logarithm or logit, and then finer ones.
  grid = [-4:1/64:4, -40:1/8:40, -700:4:700];
  for width = 4 .^ (1:-1:-13)
    [top, k] = max(height_at(f, numbers, grid));
    best = grid(k);
    grid = best + width * (-4:4);
  end
  far = best > 200 || (isfinite(numbers(1)) && best > 28);
  if far && top > 1.001 * height_at(f, numbers, best - 1), top = NaN; end
end""",
    "height_at": """function value = height_at(f, numbers, u)
  step = exp(u);
  if isfinite(numbers(1)), step = numbers(1) ./ (1 + exp(-u)); end
  if numbers(2), step = floor(step); end
  [value, magnitude] = f(step);
  known = step > 0 & step < numbers(1) & magnitude < 1e14 * value;
  value = value - 1e-14 * magnitude;
  value(~known) = 0;
end""",
}
