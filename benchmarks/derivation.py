"""Time to derive the information of each reference model, beside the textbook route in SymPy.

Every attempt runs in a fresh fork, so no cache carries over, and is measured in CPU seconds.
Anything that SymPy returns without an integral or a sum counts as closed, right or wrong.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import time
from pathlib import Path

import numpy as np
import sympy as sp

import symfisher as sf
from symfisher.declare import read_law

MODELS = Path(__file__).parents[1] / "tests" / "reference" / "models.json"
FIRST_GROUPS = {"exponential", "curved", "weibull", "gumbel_max"}


def declaration(case):
    return {key: case[key] for key in ("pdf", "logpdf", "over", "params", "given") if case.get(key)}


def by_symfisher(case):
    """Parsing, the test of the density, the check and the search for a short form are included."""
    info = sf.Model(**declaration(case)).fisher()
    return info.expr if info.is_closed_form else None


def by_sympy(case):
    """-E[Hessian] by `integrate` or `summation`, then `simplify`, with every sign declared."""
    law, _ = read_law(**declaration(case))
    [x] = law.support.variables
    total = sp.summation if x.integer else sp.integrate
    hessian = sp.hessian(sp.expand_log(sp.log(law.density)), law.params)
    entries = {}
    for i, j in zip(*np.triu_indices(hessian.rows), strict=True):
        mean = total(-sp.simplify(hessian[i, j]) * law.density, (x.symbol, x.lower, x.upper))
        entries[i, j] = entries[j, i] = sp.simplify(mean)
    matrix = sp.Matrix(*hessian.shape, lambda i, j: entries[i, j])
    return None if matrix.has(sp.Integral, sp.Sum) else matrix


def attempt(route, case, limit, answer):
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    start = time.process_time()
    try:
        expr = route(case)
    except Exception:
        expr = None
    answer.put((time.process_time() - start, expr is not None))


def timed(route, case, limit):
    """CPU seconds, and whether a closed form came out."""
    fork = multiprocessing.get_context("fork")
    answer = fork.SimpleQueue()
    worker = fork.Process(target=attempt, args=(route, case, limit, answer))
    worker.start()
    worker.join()
    return (limit, False) if answer.empty() else answer.get()


def summary(title, rows):
    print(f"\n{title}: {len(rows)} models")
    for name, outcomes in zip(("symfisher", "SymPy"), zip(*rows, strict=True), strict=False):
        seconds = [s for s, _ in outcomes]
        print(
            f"  {name:10} closed {sum(closed for _, closed in outcomes):3}   "
            f"median {statistics.median(seconds):6.2f} s   slowest {max(seconds):5.1f} s   "
            f"total {sum(seconds):7.1f} s"
        )
    if len(rows[0]) == 2:
        ours, theirs = (sum(seconds for seconds, _ in side) for side in zip(*rows, strict=True))
        print(f"  SymPy takes {theirs / ours:.0f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=20, help="CPU seconds for one attempt")
    parser.add_argument("--alone", action="store_true", help="leave SymPy out, which is quick")
    parser.add_argument("--published", action="store_true", help="take the published laws")
    args = parser.parse_args()
    file = MODELS.with_name("published.json") if args.published else MODELS
    cases = json.loads(file.read_text())
    cases = [case for case in cases if case["group"] not in ("nonregular", "unnormalized")]
    routes = [by_symfisher] if args.alone else [by_symfisher, by_sympy]
    for route in routes:  # pay for the imports once
        route({"pdf": "exp(-x/m)/m", "over": "x > 0", "params": "m > 0"})
    rows = []
    for case in cases:
        rows.append([timed(route, case, args.limit) for route in routes])
        shown = (
            f"{seconds:6.2f} s {'closed' if closed else '-':6}" for seconds, closed in rows[-1]
        )
        print(f"{case['name']:42}", *shown, flush=True)
    paired = list(zip(cases, rows, strict=True))
    first = [row for case, row in paired if {case["name"], case["group"]} & FIRST_GROUPS]
    if first:
        summary("Exponential and curved families, Weibull and Gumbel", first)
    summary("With a known closed form", [row for case, row in paired if case["group"] != "open"])
    summary("All regular models", rows)


if __name__ == "__main__":
    main()
