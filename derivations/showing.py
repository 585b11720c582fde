"""What the scripts share: printing a result with its steps, and verifying it."""

import sympy as sp

d = sp.Symbol("d", integer=True, positive=True)
p = sp.Symbol("p", positive=True)


def show(title, formula, steps=False):
    """Print a formula, and stop unless it agrees with finite differences at several sizes."""
    report = formula.verify()
    print(f"\n{title}\n{'-' * len(title)}")
    print(formula.steps if steps else f"{formula}\n[{report}]")
    require(report.ok, f"{title}: {report}")
    return formula


def confirm(claim, left, right):
    """Print a claim that two scalar expressions are equal, and stop unless they are."""
    require(sp.factor(sp.sympify(left) - sp.sympify(right)) == 0, f"{claim}: {left} is not {right}")
    print(f"Confirmed: {claim}")


def require(holds, failure):
    if not holds:
        raise SystemExit(f"FAILED: {failure}")
