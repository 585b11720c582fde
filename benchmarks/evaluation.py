"""Compiled formulas beside lambdify, jax.jit and SymEngine, on formulas drawn from the catalogue.

Needs the extra `bench`. The process is pinned to one core, and times are the least CPU time of
several runs.
"""

import argparse
import os
from functools import partial

if hasattr(os, "sched_setaffinity"):  # before the libraries count the cores
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
import symengine
import sympy as sp
from timing import best_times, peak_memory

import symfisher as sf
from symfisher.evaluate.accuracy.ranges import declared_intervals
from symfisher.evaluate.arguments import keyword_for

MILLION = 10**6
ALWAYS = ("beta", "weibull")
PEERS = ("lambdify", "jax.jit", "SymEngine")


def drawn(seed, count):
    """Closed forms without sums, which the peers cannot take on arrays."""
    others = np.random.default_rng(seed).permutation(sorted(sf.families.catalogue())).tolist()
    found = {}
    for name in dict.fromkeys([*ALWAYS, *others]):
        formula = sf.families.named(name)().fisher()
        if formula.is_closed_form and not formula.expr.has(sp.Sum, sp.Derivative):
            found[name] = formula
        if len(found) == count:
            break
    return found


def ordinary_points(formula, size, generator):
    """For each symbol that the formula uses, values of moderate size inside its limits."""
    points = {}
    for symbol, (low, high) in declared_intervals(formula._result.valid_domain).items():
        if symbol in formula._result.expr.free_symbols:
            low = max(low, -2)
            values = low + min(high - low, 5) * generator.uniform(0.1, 0.9, size)
            points[symbol] = np.ceil(values) if symbol.is_integer else values
    return points


def assembled(function, shape):
    def call(*values):
        cells = function(*values)
        out = np.empty((*np.shape(values[0]), len(cells)))
        for j, cell in enumerate(cells):
            out[..., j] = cell
        return out.reshape(np.shape(values[0]) + shape)

    return call


def runners(formula, symbols):
    """For each contender, a function from the values to a call without arguments."""
    expr = formula._result.expr
    cells, shape = (list(expr), expr.shape) if expr.is_Matrix else ([expr], ())
    keywords = [keyword_for(symbol.name) for symbol in symbols]

    def ours(backend):
        function = formula.compile(backend)

        def prepared(values):
            named = dict(zip(keywords, values, strict=True))
            return lambda: function(**named)

        return prepared

    def with_lambdify(values):
        function = assembled(sp.lambdify(symbols, cells, cse=True), shape)
        return lambda: function(*values)

    def with_jax(values):
        plain = sp.lambdify(
            symbols, cells, [{"polygamma": jax.scipy.special.polygamma}, "jax"], cse=True
        )
        function = jax.jit(lambda *x: jnp.stack(jnp.broadcast_arrays(*plain(*x)), -1))
        arrays = list(map(jnp.asarray, values))
        return lambda: function(*arrays).block_until_ready()

    def with_symengine(values):
        function = symengine.Lambdify(symbols, cells, backend="llvm", cse=True)
        stacked = np.stack(values, -1)
        return lambda: function(stacked)

    peers = dict(zip(PEERS, (with_lambdify, with_jax, with_symengine), strict=True))
    return {"numpy": ours("numpy"), "numba": ours("numba"), **peers}, len(cells)


def times_of(formula, sizes, budget):
    """Seconds by size and contender; nan for a peer that cannot take the formula."""
    points = ordinary_points(formula, MILLION, np.random.default_rng(0))
    contenders, width = runners(formula, list(points))
    table = {}
    for size in sizes:
        values = [float(x[0]) if size == 1 else x[:size] for x in points.values()]
        expected = np.ravel(contenders["lambdify"](values)())
        calls = {"fill": partial(np.full, (size, width), 1.0)}
        for name, prepared in contenders.items():
            try:
                found = np.ravel((run := prepared(values))())
            except Exception:
                if name not in PEERS:
                    raise
            else:
                # The peers lose digits at a few points, so most must agree, not all.
                assert np.isclose(found, expected, 1e-6, 1e-9).mean() > 0.98, name
                calls[name] = run
        table[size] = dict.fromkeys(PEERS, np.nan) | best_times(calls, budget * len(calls))
    return table


def has_trigamma(formula):
    return any(call.args[0] == 1 for call in formula.expr.atoms(sp.polygamma))


def verdicts(formula, row):
    best = np.nanmin([row[peer] for peer in PEERS])
    gains = (5, 50) if has_trigamma(formula) else (1, 2)
    numpy_meets = row["lambdify"] >= gains[0] * row["numpy"]
    numba_meets = best >= gains[1] * row["numba"] or row["numba"] <= 1.5 * row["fill"]
    return " ".join("ok  " if meets else "MISS" for meets in (numpy_meets, numba_meets))


def report_speed(formulas, sizes, budget):
    tables = {name: times_of(formula, sizes, budget) for name, formula in formulas.items()}
    for size in sizes:
        unit, scale = ("ms", 1e3) if size == MILLION else ("µs", 1e6)
        print(f"\n{size} points: our time in {unit}, then each peer's time over ours (* trigamma)")
        peers = "".join(f"{peer:>10}" for peer in PEERS)
        print(f"{'':24}{'numpy':>8}{peers} |{'numba':>8}{peers}{'over fill':>10}")
        for name, table in tables.items():
            row = table[size]
            halves = (
                f"{row[ours] * scale:8.1f}" + "".join(f"{row[p] / row[ours]:10.2f}" for p in PEERS)
                for ours in ("numpy", "numba")
            )
            label = name + "*" * has_trigamma(formulas[name])
            verdict = verdicts(formulas[name], row) if size == MILLION else ""
            line = f"{label:24}{' |'.join(halves)}{row['numba'] / row['fill']:10.2f}  {verdict}"
            print(line.replace("nan", "  -"))


def hard_cases(generator):
    """Each formula, with points that are ordinary and points that are hard."""
    families = sf.families
    size = sp.Symbol("d", integer=True, positive=True)

    def between(low, high):
        return generator.uniform(low, high, MILLION)

    def decades(low, high):
        return 10 ** between(low, high)

    near = generator.choice([-1, 1], MILLION) * decades(-12, -2)
    usual, wide = between(0.5, 5), decades(-6, 8)
    yield (
        "GEV, xi near 0",
        families.gev().fisher(),
        {"sigma": usual},
        {"xi": (between(0.5, 1.5), near)},
    )
    yield "GPD, xi near 0", families.gpd().fisher(), {"sigma": usual}, {"xi": (usual, near)}
    around = generator.choice([1, 2], MILLION) + near
    yield (
        "Kumaraswamy, b near 1, 2",
        families.kumaraswamy().fisher(),
        {"a": usual},
        {"b": (between(3, 8), around)},
    )
    yield (
        "Student, df to 1e8",
        families.t().fisher(),
        {"scale": usual},
        {"df": (between(0.5, 2), decades(2, 8))},
    )
    yield "gamma bound", families.gamma().crlb(), {"scale": usual}, {"a": (usual, wide)}
    shapes = {"a": (usual, wide), "b": (between(0.5, 5), decades(-6, 8))}
    yield "beta bound", families.beta().crlb(), {}, shapes
    tail = {"c": (between(-1, 1), between(5, 100))}
    fixed = {"mu": between(-0.1, 0.1), "sigma": between(0.9, 1.1)}
    yield "normal above c", families.normal().truncated(lower="c").fisher(), fixed, tail
    (low, high), width = (between(-2, -1), between(5, 30)), between(2, 4)
    ends = {"c": (low, high), "u": (low + width, high + width)}
    yield (
        "normal from c to u",
        families.normal().truncated(lower="c", upper="u").fisher(),
        fixed,
        ends,
    )
    line = families.wishart(size, 20).segment(sf.tridiagonal(size, bands=(0, 1)), sf.identity(size))
    yield (
        "segment, theta near 0",
        line.fisher(form="closed"),
        {"d": 12},
        {"theta": (between(0.1, 0.4), near)},
    )


def report_hard_regions(budget):
    print("\n1000000 points: ordinary ones in ms, then hard ones over ordinary (at most 5)")
    print(f"{'':28}{'numpy':>8}{'ratio':>8} |{'numba':>8}{'ratio':>8}")
    for label, formula, fixed, pairs in hard_cases(np.random.default_rng(1)):
        halves = []
        for function in map(formula.compile, ("numpy", "numba")):
            points = ({**fixed, **{k: pair[i] for k, pair in pairs.items()}} for i in (0, 1))
            calls = dict(enumerate(partial(function, **at) for at in points))
            usual, hard = best_times(calls, 2 * budget).values()
            halves.append(f"{usual * 1e3:8.1f}{hard / usual:8.2f}")
        print(f"{label:28}{' |'.join(halves)}", flush=True)


def report_memory(formulas):
    peaks = {}
    for name, formula in formulas.items():
        points = ordinary_points(formula, 10 * MILLION, np.random.default_rng(0))
        named = {keyword_for(s.name): x for s, x in points.items()}
        found, peak = peak_memory(partial(formula.compile(), **named))
        peaks[name] = peak / found.nbytes
    worst = max(peaks, key=peaks.get)
    print(f"\n10000000 points: numpy's peak memory over the result is {peaks[worst]:.3f} ({worst})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="which formulas are drawn")
    parser.add_argument("--families", nargs="+", help="these, in place of a draw")
    parser.add_argument("--quick", action="store_true", help="four formulas, and speed alone")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    if options.families:
        formulas = {name: sf.families.named(name)().fisher() for name in options.families}
    else:
        formulas = drawn(options.seed, 4 if options.quick else 14)
    report_speed(formulas, (1, 1000, MILLION), budget=0.05 if options.quick else 0.12)
    if not options.quick:
        report_hard_regions(budget=0.2)
        report_memory(formulas)


if __name__ == "__main__":
    main()
