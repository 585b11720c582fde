"""A normal law whose mean and variance are both theta: information, estimator, bound, posterior.

These are Examples 7.2, 7.3 and 7.6 of the course notes on Fisher information.
"""

import sympy as sp

import symfisher as sf

model = sf.Model(pdf="exp(-(x - theta)^2/(2*theta))/sqrt(2*pi*theta)", over="x", params="theta > 0")
theta, x = model.symbol("theta"), model.symbol("x")
n, mean = sp.Symbol("n", integer=True, positive=True), sp.Function("mean")


def same(formula, expected):
    return sp.simplify(formula.expr - expected) == 0


information = model.fisher(n=n)
print("The information in n observations", *information.steps, sep="\n  ")
least = 2 * theta**2 / (n * (1 + 2 * theta))
assert same(information, 1 / least)

estimate = model.mle()
print("The maximum likelihood estimator", *estimate.steps, sep="\n  ")
theta_hat = (sp.sqrt(1 + 4 * mean(x**2)) - 1) / 2
assert same(estimate, theta_hat)

# An estimator with mean m(theta) has a variance of at least m'(theta)^2 times the unbiased bound.
slope = sp.Symbol("slope", real=True)
bound = model.crlb(slope * theta, n=n, given=[slope])
print("The bound for an estimator whose mean has this slope in theta:", bound)
assert same(bound, slope**2 * least)

estimator = model.estimator(estimate, n=n)
bias, variance = estimator.bias(theta), estimator.variance()
print(f"The estimator's mean has no closed form. Its bias is {bias}, and its variance {variance}.")
assert not variance.is_exact
assert same(variance, least)

efficient = model.efficient_estimator(n=n)
print("Only linear functions of the score attain the bound:", efficient)
assert efficient.expr == mean(x**2)
assert same(efficient.target, theta + theta**2)
assert efficient.efficiency().expr == 1

posterior = model.asymptotic_distribution("posterior", n=n)
print(model.asymptotic_distribution(n=n), posterior, sep="\n")
assert same(posterior.mean, theta_hat)
assert same(posterior.variance, least.subs(theta, theta_hat))

for formula in (information, estimate, bound, bias, variance, efficient.target, posterior.variance):
    report = formula.verify()
    print(report)
    assert report.ok
