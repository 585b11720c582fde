"""Poisson counts: the information in three ways, an efficient estimator, and its limit law.

These are Examples 7.1, 7.4 and 7.5 of the course notes on Fisher information.
"""

import sympy as sp

import symfisher as sf

model = sf.Model(pdf="exp(-theta)*theta^x/factorial(x)", over="x in 0..oo", params="theta > 0")
theta, n = model.symbol("theta"), sp.Symbol("n", integer=True, positive=True)

score = model.score()
print("The score", *score.steps, sep="\n  ")
centre, square = model.expect(score), model.expect(score.expr**2)
bend = model.expect(model.observed_information())
ways = {
    "the mean of the squared score": square.expr,
    "the variance of the score": square.expr - centre.expr**2,
    "minus the mean of the second derivative": bend.expr,
}
for way, information in ways.items():
    print(f"The information as {way}: {information}")
    assert information == 1 / theta

in_sample = model.fisher(n=n)
print("A sample adds up the information", in_sample.steps[-1], sep="\n  ")
assert in_sample.expr == n / theta

average = model.estimator("mean(x)", n=n)
variance, bound = average.variance(), average.bound()
print("The sample mean", *average.mean().steps, *variance.steps, sep="\n  ")
print(f"Its bias is {average.bias(theta)}, and no unbiased estimator has a variance below {bound}.")
assert average.bias(theta).expr == 0
assert variance.expr == bound.expr == theta / n
assert model.efficient_estimator().expr == model.mle().expr == average.expr

limit = model.asymptotic_distribution(n=n)
print(limit)
assert (limit.mean.expr, limit.variance.expr) == (theta, theta / n)

for formula in (score, centre, square, bend, in_sample, variance, bound, limit.variance):
    report = formula.verify()
    print(report)
    assert report.ok
