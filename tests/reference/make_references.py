"""Fill in the `fisher` values of a file of reference models, without using symfisher.

Each value is the integral or sum of products of finite-difference scores. A case's optional
`breaks` lists the kinks of its density. The file's strings are evaluated by SymPy, so run this
only on files that you trust.
"""

import argparse
import json
import re
from functools import cache
from itertools import combinations_with_replacement, pairwise
from pathlib import Path

import sympy as sp
from mpmath import mp

PRINTED_DIGITS = 20
MAX_HALVINGS = 10
MAX_TERMS = 100_000
# These mostly appear in normalising constants, which are the same at every node.
SLOW_FUNCTIONS = ("besseli", "besselk", "beta", "erf", "gamma", "gammainc", "loggamma")


def parse(text, names):
    return sp.sympify(text, locals={name: sp.Symbol(name) for name in names}, rational=True)


def to_function(expr, names):
    cached = {name: cache(getattr(mp, name)) for name in SLOW_FUNCTIONS}
    return sp.lambdify([sp.Symbol(name) for name in names], expr, [cached, "mpmath"])


def parameter_names(case, at):
    """The unknowns in the matrix's order: each clause of `params` introduces one."""
    names = []
    for clause in case["params"].split(","):
        (name,) = set(re.findall(r"\w+", clause)) & set(at) - set(names)
        names.append(name)
    return names


def read_support(over, at):
    """Map each observed variable to (is discrete, lower bounds, upper bounds)."""
    support = {}
    for clause in over.replace(" in Z", " in -oo..oo").split(","):
        if integers := re.fullmatch(r"\s*(\w+) in (.+)\.\.(.+)", clause):
            name, lower, upper = integers.groups()
            support[name] = True, [parse(lower, at).subs(at)], [parse(upper, at).subs(at)]
            continue
        sides = [parse(side, at).subs(at) for side in re.split("[<>]", clause)]
        names = {symbol.name for side in sides for symbol in side.free_symbols}
        (name,) = names - set(support) or names
        _, lowers, uppers = support.setdefault(name, (False, [-sp.oo], [sp.oo]))
        for small, large in pairwise(sides if "<" in clause else sides[::-1]):
            slope, intercept = sp.Poly(large - small, sp.Symbol(name)).all_coeffs()
            (lowers if slope > 0 else uppers).append(-intercept / slope)
    return support


def add(vectors):
    return [mp.fsum(column) for column in zip(*vectors, strict=True)]


def size(vector):
    return max(map(abs, vector))


def tail(term, start, step, tolerance):
    """Terms from `start` outward, until they are both negligible and falling."""
    previous = 0
    for index in range(MAX_TERMS):
        vector = term(start + index * step)
        yield vector
        if size(vector) < min(previous, tolerance / 1000):
            return
        previous = size(vector)
    raise ArithmeticError("the terms do not die out")


def series(term, lower, upper, tolerance):
    if upper < mp.inf:
        return add(term(mp.mpf(k)) for k in range(int(lower), int(upper) + 1))
    if lower > -mp.inf:
        return add(tail(term, lower, 1, tolerance))
    return add([*tail(term, mp.zero, 1, tolerance), *tail(term, -mp.one, -1, tolerance)])


@cache
def stretch(t):
    """exp(sinh t) and its derivative, which tame power laws at both 0 and infinity."""
    u = mp.exp(mp.sinh(t))
    return u, u * mp.cosh(t)


def node(t, lower, upper):
    """The double-exponential map of the line onto (lower, upper), and its Jacobian."""
    u, slope = stretch(t)
    if mp.isinf(lower) and mp.isinf(upper):
        return (u - 1 / u) / 2, slope * (1 + 1 / u**2) / 2
    if mp.isinf(upper):
        return lower + u, slope
    if mp.isinf(lower):
        return upper - u, slope
    return (lower + upper * u) / (1 + u), (upper - lower) * slope / (1 + u) ** 2


def integral(integrand, lower, upper, tolerance):
    """The trapezoidal rule in t, halving the step; `integrand` takes a node and its weight."""
    term = cache(lambda t: integrand(*node(t, lower, upper)))
    step, previous = mp.mpf(1) / 4, None
    for _ in range(MAX_HALVINGS):
        terms = [*tail(term, mp.zero, step, tolerance), *tail(term, -step, -step, tolerance)]
        estimate = [step * value for value in add(terms)]
        # A halving nearly doubles the correct digits, so the error is far below the change.
        if previous and size(mp.matrix(estimate) - mp.matrix(previous)) < tolerance**0.7:
            return estimate
        step, previous = step / 2, estimate
    raise ArithmeticError("the quadrature does not converge; is a kink missing?")


def total(integrand, support, breaks, tolerance):
    """Integrate or sum `integrand(observation, weight)` over one variable after another."""
    names = list(support)
    axes = [
        (discrete, to_function([lowers, uppers], names[:depth]))
        for depth, (discrete, lowers, uppers) in enumerate(support.values())
    ]

    def over_rest(outer, weight):
        if len(outer) == len(axes):
            return integrand(outer, weight)
        discrete, bounds = axes[len(outer)]
        lowers, uppers = bounds(*outer)
        lower, upper = mp.mpf(max(lowers)), mp.mpf(min(uppers))

        def inner(x, jacobian=1):
            return over_rest((*outer, x), weight * jacobian)

        if discrete:
            return series(inner, lower, upper, tolerance)
        cuts = [lower, *sorted(cut for cut in breaks if lower < cut < upper), upper]
        return add(integral(inner, a, b, tolerance) for a, b in pairwise(cuts))

    return over_rest((), mp.one)


def mass_and_information(case, point, unknowns, digits):
    at = {name: sp.Rational(value) for name, value in point.items()}
    support = read_support(case["over"], at)
    names = [*support, *at]
    density = to_function(parse(case.get("pdf") or f"exp({case['logpdf']})", names), names)
    breaks = [mp.mpf(parse(cut, at).subs(at).evalf(mp.dps)) for cut in case.get("breaks", [])]
    # The step must be far smaller than any node's distance from a moving end or kink.
    step = mp.mpf(10) ** (-3 * digits)
    values = {name: mp.mpf(value.p) / value.q for name, value in at.items()}
    moved = [{**values, name: values[name] + step}.values() for name in unknowns]
    pairs = list(combinations_with_replacement(range(len(unknowns)), 2))

    def integrand(observation, weight):
        height = density(*observation, *values.values())
        assert height > 0, f"{case['name']} is not positive at {observation}"
        score = [(density(*observation, *near) / height - 1) / step for near in moved]
        mass = weight * height
        return [mass, *(mass * score[i] * score[j] for i, j in pairs)]

    mass, *entries = total(integrand, support, breaks, mp.mpf(10) ** -digits)
    return mass, dict(zip(pairs, entries, strict=True))


def printed(entries, order):
    def entry(i, j):
        scale = mp.sqrt(entries[i, i] * entries[j, j])
        if abs(entries[i, j]) < scale / 10**PRINTED_DIGITS:
            return "0"
        return mp.nstr(entries[i, j], PRINTED_DIGITS, strip_zeros=False)

    return [[entry(*sorted((i, j))) for j in range(order)] for i in range(order)]


def fill(case, digits):
    refused = case["group"] in ("nonregular", "unnormalized")
    for point in case["points"]:
        unknowns = [] if refused else parameter_names(case, point["at"])
        mass, entries = mass_and_information(case, point["at"], unknowns, digits)
        normalized = abs(mass - 1) < 1e-20
        assert normalized == (case["group"] != "unnormalized"), f"{case['name']} has mass {mass}"
        if not refused:
            point["fisher"] = printed(entries, len(unknowns))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("only", nargs="*", help="names of cases; all by default")
    parser.add_argument("--digits", type=int, default=24, help="the accuracy to aim for")
    args = parser.parse_args()
    mp.dps = 5 * args.digits
    cases = json.loads(args.file.read_text())
    for case in cases:
        if not args.only or case["name"] in args.only:
            print(case["name"], flush=True)
            fill(case, args.digits)
    args.file.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


if __name__ == "__main__":
    main()
