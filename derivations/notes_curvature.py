"""One exponential observation with mean theta: a sharper likelihood carries more information."""

import sympy as sp

import symfisher as sf

model = sf.Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0")
theta, x = model.symbol("theta"), model.symbol("x")

estimate = model.mle()
print("The maximum likelihood estimator", *estimate.steps, sep="\n  ")
assert estimate.expr == sp.Function("mean")(x)

curvature = model.observed_information()
print("Minus the second derivative of the log-likelihood", *curvature.steps, sep="\n  ")
# One observation is its own estimate.
at_the_peak = sp.simplify(curvature.expr.subs(theta, x))
print("At the peak it is", at_the_peak)
for seen in (2, 10):
    print(f"  x = {seen}: {curvature.compile()(x=seen, theta=seen):.4g}")
assert at_the_peak == 1 / x**2

information = model.fisher()
print("Its mean over x is the information", *information.steps, sep="\n  ")
assert information.expr == 1 / theta**2

for formula in (estimate, curvature, information):
    report = formula.verify()
    print(report)
    assert report.ok
