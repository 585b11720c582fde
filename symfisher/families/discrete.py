"""Discrete families under SciPy's names, with its shapes. Counts are known."""

from symfisher.families.family import Family

ON_THE_INTEGERS = (
    Family("bernoulli", "Bernoulli", "p^x*(1 - p)^(1 - x)", "x in 0..1", "0 < p < 1"),
    Family(
        "betabinom",
        "Beta-binomial",
        "binomial(n, x)*beta(x + a, n - x + b)/beta(a, b)",
        "x in 0..n",
        "a > 0, b > 0",
        given="n in 1..oo",
    ),
    Family(
        "binom",
        "Binomial",
        "binomial(n, x)*p^x*(1 - p)^(n - x)",
        "x in 0..n",
        "0 < p < 1",
        given="n in 1..oo",
    ),
    Family(
        "boltzmann",
        "Truncated discrete exponential",
        "(1 - exp(-lambda))*exp(-lambda*x)/(1 - exp(-lambda*N))",
        "x in 0..N-1",
        "lambda > 0",
        given="N in 2..oo",
    ),
    Family("dlaplace", "Discrete Laplace", "tanh(a/2)*exp(-a*Abs(x))", "x in Z", "a > 0"),
    Family("geom", "Geometric, counting trials", "p*(1 - p)^(x - 1)", "x in 1..oo", "0 < p < 1"),
    Family("logser", "Logarithmic series", "-p^x/(x*log(1 - p))", "x in 1..oo", "0 < p < 1"),
    Family(
        "nbinom",
        "Negative binomial, counting failures",
        "gamma(x + n)/(gamma(n)*x!)*p^n*(1 - p)^x",
        "x in 0..oo",
        "0 < p < 1",
        given="n > 0",
    ),
    Family(
        "planck",
        "Discrete exponential",
        "(1 - exp(-lambda))*exp(-lambda*x)",
        "x in 0..oo",
        "lambda > 0",
    ),
    Family("poisson", "Poisson", "mu^x*exp(-mu)/x!", "x in 0..oo", "mu > 0"),
    Family(
        "skellam",
        "Difference of two Poisson counts",
        "exp(-mu1 - mu2)*(mu1/mu2)^(x/2)*besseli(Abs(x), 2*sqrt(mu1*mu2))",
        "x in Z",
        "mu1 > 0, mu2 > 0",
    ),
    Family("yulesimon", "Yule-Simon", "alpha*beta(x, alpha + 1)", "x in 1..oo", "alpha > 0"),
    Family("zipf", "Zeta", "x^(-a)/zeta(a)", "x in 1..oo", "a > 1"),
)
