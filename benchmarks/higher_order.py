"""Time to derive a bias, a curvature and a Bartlett correction, beside the textbook route in SymPy.

Every attempt runs in a fresh fork, as in derivation.py.
"""

import argparse
import json
from functools import partial
from itertools import product

import sympy as sp
from derivation import MODELS, declaration, summary, timed

import symfisher as sf
from symfisher.declare import read_law


def by_symfisher(method, case):
    """Declaring the model, its information, the check and the search for a short form count too."""
    model = sf.Model(**declaration(case)) if isinstance(case, dict) else sf.families.named(case)()
    found = model.mle_bias(n=1) if method == "mle_bias" else getattr(model, method)()
    return found.expr if found.is_closed_form else None


def by_sympy(case):
    """The formula of Cox and Snell in means of derivatives, each by `integrate` and `simplify`."""
    law, _ = read_law(**declaration(case))
    ([x], params), logarithm = (
        (law.support.variables, law.params),
        sp.expand_log(sp.log(law.density)),
    )
    places, means = range(len(params)), {}

    def mean(*own):
        if (own := tuple(sorted(own))) not in means:
            slope = sp.simplify(logarithm.diff(*(params[k] for k in own)))
            means[own] = sp.simplify(
                sp.integrate(slope * law.density, (x.symbol, x.lower, x.upper))
            )
        return means[own]

    inverse = sp.Matrix(len(params), len(params), lambda i, j: -mean(i, j)).inv()
    terms = [
        sum(
            inverse[t, u] * (mean(r, t).diff(params[u]) - mean(r, t, u) / 2)
            for t, u in product(places, repeat=2)
        )
        for r in places
    ]
    found = sp.simplify(inverse * sp.Matrix(terms))
    return None if found.has(sp.Integral) else found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=20, help="CPU seconds for one attempt")
    parser.add_argument("--alone", action="store_true", help="leave SymPy out, which is quick")
    args = parser.parse_args()
    survey = json.loads(MODELS.with_name("biases.json").read_text())["cases"]
    routes = [partial(by_symfisher, "mle_bias"), *[by_sympy] * (not args.alone)]
    for route in routes:  # pay for the imports once
        route({"pdf": "exp(-x/m)/m", "over": "x > 0", "params": "m > 0"})
    rows = [[timed(route, case, args.limit) for route in routes] for case in survey]
    summary("The survey's biases", rows)
    pairs = [name for name in sf.families.catalogue() if len(sf.families.named(name)().params) == 2]
    for method in ("mle_bias", "curvature", "bartlett"):
        route = partial(by_symfisher, method)
        for title, names in (("families of two parameters", pairs), ("the GEV", ["gev"])):
            summary(f"{method}, {title}", [[timed(route, name, args.limit)] for name in names])


if __name__ == "__main__":
    main()
