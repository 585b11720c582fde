"""Every kind of model through every interface, beside what a user would write instead.

A ratio is our time over the peer's, so less is better. A dash marks what an interface refuses, or
what has no peer that runs here. Needs the extra `bench`.
"""

import argparse
import ast
import gc
import importlib.util
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial

from evaluation import assembled, ordinary_points  # first, as it pins the process to one core

# isort: split
import jax
import mpmath
import numpy as np
import sympy as sp
from peers.cases import CASES, ported
from peers.languages import LANGUAGES, times_in
from timing import Table, best_times, duration, timed

import symfisher as sf
from symfisher.evaluate.arguments import keyword_for
from symfisher.evaluate.portable.lowering import without_aliases

SLOWEST = 3
COMPILERS = ("numba", "jax", "jax-code")  # a first call at any size may include compiling


def exported(formula, language="python", **options):
    exec(formula.code(language, "ours", **options), module := {})
    return module["ours"]


def on_numpy(function):
    return lambda at: partial(function, **at)


def on_jax(function):
    function = jax.jit(function)
    return lambda at: partial(lambda x: function(**x).block_until_ready(), jax.device_put(at))


def on_torch(function):
    import torch

    torch.set_num_threads(1)
    return lambda at: partial(
        function, **{k: torch.as_tensor(np.asarray(x)) for k, x in at.items()}
    )


# Each takes a formula, and then its inputs, to a call without arguments.
INTERFACES = {
    "numpy": lambda f: on_numpy(f.compile()),
    "numba": lambda f: on_numpy(f.compile("numba")),
    "jax": lambda f: on_jax(f.compile("jax")),
    "torch": lambda f: on_torch(f.compile("torch")),
    "python-code": lambda f: on_numpy(exported(f)),
    "plain-code": lambda f: on_numpy(exported(f, plain=True)),
    "jax-code": lambda f: on_jax(exported(f, "jax")),
    "torch-code": lambda f: on_torch(exported(f, "torch")),
}


def peer_in(interface, by_hand, at):
    """The peer on the arrays of the interface, or on NumPy's if their library lacks a function."""
    if (library := interface.removesuffix("-code")) in ("jax", "torch"):
        with suppress(AttributeError, TypeError):
            call = {"jax": on_jax, "torch": on_torch}[library](ported(by_hand, library))(at)
            call()
            return call
    return partial(by_hand, **at)


def agree(found, expected):
    """The peers lose digits at a few points, so most must agree, not all."""
    return np.isclose(np.ravel(found), np.ravel(expected), 1e-6, 1e-9).mean() > 0.98


def measured(interface, formula, by_hand, inputs):
    """The wait for a first value at the smallest size, then the ratio at each size."""
    prepare, wait = timed(lambda: INTERFACES[interface](formula))
    yield wait + timed(prepare(next(iter(inputs.values()))))[1]
    for at in inputs.values():
        calls = {"ours": prepare(at), "peer": peer_in(interface, by_hand, at)}
        (found, ours), (expected, peer) = map(timed, calls.values())
        assert agree(found, expected), interface
        is_slow = ours > 1 and interface not in COMPILERS
        ours, peer = (ours, peer) if is_slow else best_times(calls, 0.1, 2).values()
        yield ours / peer
        if is_slow:
            return


def measured_outside(language, formula, by_hand, inputs):
    """The time to write the source, then the ratio at each size."""
    source, wait = timed(lambda: formula.code(language, "ours"))
    yield wait
    for size, at in inputs.items():
        if not (found := times_in(language, formula, source, at, size)):
            return
        assert math.isclose(found[0], np.sum(by_hand(**at)), rel_tol=1e-6), language
        yield found[1] / found[2]


def measured_in_digits(_, formula, by_hand, inputs):
    """One point in 50 digits, beside `lambdify` on mpmath."""
    if not is_plain(formula):
        return
    at = {k: mpmath.mpf(np.ravel(x)[0]) for k, x in next(iter(inputs.values())).items()}
    with mpmath.workdps(50):
        ours, wait = timed(lambda: partial(formula.compile("mpmath"), **at))
        yield wait + timed(ours)[1]
        peer = lambdified(formula, list(at), "mpmath")
        times = best_times({"ours": ours, "peer": partial(peer, *at.values())})
    yield times["ours"] / times["peer"]


MEASURES = (
    dict.fromkeys(INTERFACES, measured)
    | {"mpmath": measured_in_digits}
    | dict.fromkeys(LANGUAGES, measured_outside)
)


def is_plain(formula):
    """Whether `lambdify` can take it."""
    result = formula._result
    has_loops = sp.Tuple(*result.written).has(sp.Sum, sp.Integral, sp.Derivative, sp.Subs)
    are_aliases = all(hasattr(d, "expr") for d in result.where)
    return are_aliases and not has_loops and all(s.is_Symbol for s in result.domain.symbols)


def lambdified(formula, names, modules=None):
    expr, where = formula._result.expr, formula._result.where
    cells = without_aliases(list(expr) if expr.is_Matrix else [expr], where)
    symbols = {keyword_for(s.name): s for s in formula._result.domain.symbols}
    return sp.lambdify([symbols[name] for name in names], cells, modules, cse=True)


def report(interface, cases, sizes):
    """`cases` holds a formula, its peer and its inputs by size, for each label."""
    sizes = [1] if interface == "mpmath" else sizes
    table, rows = Table(interface, "first", *(f"at {size}" for size in sizes)), []
    for label, case in cases.items():
        try:
            row = list(MEASURES[interface](interface, *case))
        except (sf.NotPortableError, ValueError) as error:
            # Exported code refuses a stack of vectors.
            is_stack = re.search("takes one value|use vmap", str(error))
            if not (is_stack or isinstance(error, sf.NotPortableError)):
                raise
            row = []
        rows.append([*row, *[math.nan] * (1 + len(sizes) - len(row))])
        table.row(label, duration(rows[-1][0]), *rows[-1][1:])
    columns = [[x for x in column if not math.isnan(x)] for column in zip(*rows, strict=True)]
    for name, summary in (("MEDIAN", statistics.median), ("WORST", max)):
        wait, *ratios = (summary(column or [math.nan]) for column in columns)
        table.row(name, duration(wait), *ratios)
    limits = zip(columns, [1, *[SLOWEST] * len(sizes)], strict=True)
    shares = (f"{sum(x <= limit for x in column)}/{len(column)}" for column, limit in limits)
    table.row(f"WITHIN 1 s, OR {SLOWEST} TIMES", *shares)


def by_hand(pattern, sizes, generator):
    for label, case in CASES.items():
        if re.search(pattern, label):
            inputs = {
                size: case.drawn(generator, size) for size in sizes if size <= case.most_points
            }
            yield label, (case.derive(), case.by_hand, inputs)


def from_catalogue(pattern, sizes, generator):
    """Closed forms beside `lambdify`, at those ordinary points where they hold."""
    for name in sf.families.catalogue():
        for method in ("logpdf", "score", "fisher"):
            if not re.search(pattern, label := f"{name} {method}"):
                continue
            if not is_plain(formula := getattr(sf.families.named(name)(), method)()):
                continue
            drawn = ordinary_points(formula, max(sizes), generator)
            if not (points := {keyword_for(s.name): x for s, x in drawn.items()}):
                continue
            values = formula.compile()(**points).reshape(max(sizes), -1)
            inside = np.flatnonzero(np.isfinite(values).all(axis=1))
            inputs = {n: {k: x[np.resize(inside, n)] for k, x in points.items()} for n in sizes}
            peer = lambdified(formula, points)
            peer = assembled(peer, values.shape[1:]) if values.shape[1] > 1 else peer
            yield label, (formula, lambda peer=peer, **at: peer(*at.values()), inputs)


def lines_of_code(source):
    """Neither blank lines, comments nor docstrings count."""
    tree, lines = ast.parse(source), dict(enumerate(source.splitlines(), start=1))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            lines |= dict.fromkeys(range(node.lineno, node.end_lineno + 1), "")
    return sum(line.strip()[:1] not in ("", "#") for line in lines.values())


def report_lines():
    table = Table(
        "Lines of exported Python", "files", "refused", "median", "under 25", "most", "slowest"
    )
    for method in ("score", "fisher"):
        lines, waits, names = [], [], sf.families.catalogue()
        for name in names:
            formula = getattr(sf.families.named(name)(), method)()
            try:
                source, wait = timed(partial(formula.code, "python"))
            except sf.NotPortableError:
                continue
            lines.append(lines_of_code(source))
            waits.append(wait)
        short, refused = sum(n < 25 for n in lines), len(names) - len(lines)
        table.row(
            method,
            len(lines),
            refused,
            statistics.median(lines),
            short,
            max(lines),
            duration(max(waits)),
        )


_BY_SYMPY = """from sympy import *
x, a, b = symbols("x a b", positive=True)
f = b**a * x**(a - 1) * exp(-b*x) / gamma(a)
curvature = -hessian(expand_log(log(f)), (a, b))
info = simplify(curvature.applyfunc(lambda h: integrate(h*f, (x, 0, oo))))
"""
_GAMMA = ["b^a*x^(a - 1)*exp(-b*x)/gamma(a)", "--over", "x > 0", "--params", "a > 0, b > 0"]
_BY_SCIPY = """import numpy, scipy.stats
print(scipy.stats.gamma.fit(numpy.loadtxt("/dev/stdin", skiprows=1), floc=0))
"""
COMMANDS = {
    "fisher": (["fisher", *_GAMMA], _BY_SYMPY + "print(info)"),
    "crlb --at": (
        ["crlb", *_GAMMA, "--at", "a=2,b=3"],
        _BY_SYMPY + "print(info.inv().n(subs={a: 2, b: 3}))",
    ),
    "fisher --to c": (["fisher", *_GAMMA, "--to", "c"], _BY_SYMPY + "print(ccode(info[1, 1]))"),
    "fisher --to latex": (["fisher", *_GAMMA, "--to", "latex"], _BY_SYMPY + "print(latex(info))"),
    "fit, 10000 rows": (["fit", "/dev/stdin", "gamma"], _BY_SCIPY),
}


def report_commands(generator, cache):
    """Each is a new process, whose bytecode is in the folder `cache` after its first run."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    data = "x\n" + "\n".join(map(str, generator.gamma(2, 3, 10**4)))

    def seconds(*arguments):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, *arguments],
            input=data,
            text=True,
            capture_output=True,
            check=True,
            env=environment,
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    table = Table("The command line, beside a script on SymPy or SciPy", "time", "ratio")
    for label, (arguments, script) in COMMANDS.items():
        ours = min(seconds("-m", "symfisher", *arguments) for _ in range(3))
        table.row(label, duration(ours), ours / min(seconds("-c", script) for _ in range(3)))


def main():
    parts = [*MEASURES, "commands", "lines"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"some of {', '.join(parts)}")
    parser.add_argument("--only", default="", help="a pattern for the labels of the cases")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 10**4, 10**6])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--catalogue", action="store_true", help="every family, beside lambdify")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    np.seterr(all="ignore")  # for the peers
    generator, sizes = np.random.default_rng(options.seed), sorted(options.sizes)
    has_torch = importlib.util.find_spec("torch")
    if chosen := [x for x in options.parts if x in MEASURES and (has_torch or "torch" not in x)]:
        cases = dict(
            (from_catalogue if options.catalogue else by_hand)(options.only, sizes, generator)
        )
        gc.freeze()  # or each sweep before a timing goes through all the cases
        for interface in chosen:
            report(interface, cases, sizes)
    if "commands" in options.parts:
        with tempfile.TemporaryDirectory() as cache:
            report_commands(generator, cache)
    if "lines" in options.parts:
        report_lines()


if __name__ == "__main__":
    main()
