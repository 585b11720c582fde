"""Families that SciPy lacks or names otherwise, in the parameters that textbooks use."""

from symfisher.families.family import Family

CONTINUOUS = (
    Family(
        "bivariate_normal",
        "Bivariate normal",
        "exp(-((x - mu1)^2/sigma1^2 - 2*rho*(x - mu1)*(y - mu2)/(sigma1*sigma2)"
        " + (y - mu2)^2/sigma2^2)/(2*(1 - rho^2)))/(2*pi*sigma1*sigma2*sqrt(1 - rho^2))",
        "x, y",
        "mu1, mu2, sigma1 > 0, sigma2 > 0, -1 < rho < 1",
    ),
    Family("exponential", "Exponential, by its rate", "lam*exp(-lam*x)", "x > 0", "lam > 0"),
    Family(
        "frechet",
        "Fréchet",
        "alpha/s*(x/s)^(-alpha - 1)*exp(-(x/s)^(-alpha))",
        "x > 0",
        "alpha > 0, s > 0",
    ),
    Family(
        "gamma_rate",
        "Gamma, by shape and rate",
        "beta^alpha*x^(alpha - 1)*exp(-beta*x)/gamma(alpha)",
        "x > 0",
        "alpha > 0, beta > 0",
    ),
    Family(
        "gb2",
        "Generalised beta of the second kind",
        "a*x^(a*p - 1)/(b^(a*p)*beta(p, q)*(1 + (x/b)^a)^(p + q))",
        "x > 0",
        "a > 0, b > 0, p > 0, q > 0",
    ),
    Family(
        "gev",
        "Generalised extreme value",
        "(1 + xi*(x - mu)/sigma)^(-1/xi - 1)*exp(-(1 + xi*(x - mu)/sigma)^(-1/xi))/sigma",
        "1 + xi*(x - mu)/sigma > 0",
        "mu, sigma > 0, xi",
    ),
    Family(
        "gpd",
        "Generalised Pareto",
        "(1 + xi*x/sigma)^(-1/xi - 1)/sigma",
        "x > 0, 1 + xi*x/sigma > 0",
        "sigma > 0, xi",
    ),
    Family(
        "gumbel",
        "Gumbel, for maxima",
        "exp(-(x - mu)/beta - exp(-(x - mu)/beta))/beta",
        "x",
        "mu, beta > 0",
    ),
    Family(
        "inverse_gamma",
        "Inverse gamma",
        "beta^alpha*x^(-alpha - 1)*exp(-beta/x)/gamma(alpha)",
        "x > 0",
        "alpha > 0, beta > 0",
    ),
    Family(
        "inverse_gaussian",
        "Inverse Gaussian, by mean and shape",
        "sqrt(lam/(2*pi*x^3))*exp(-lam*(x - mu)^2/(2*mu^2*x))",
        "x > 0",
        "mu > 0, lam > 0",
    ),
    Family(
        "kumaraswamy", "Kumaraswamy", "a*b*x^(a - 1)*(1 - x^a)^(b - 1)", "0 < x < 1", "a > 0, b > 0"
    ),
    Family("lindley", "Lindley", "theta^2/(1 + theta)*(1 + x)*exp(-theta*x)", "x > 0", "theta > 0"),
    Family(
        "log_logistic",
        "Log-logistic, by scale and shape",
        "beta/alpha*(x/alpha)^(beta - 1)/(1 + (x/alpha)^beta)^2",
        "x > 0",
        "alpha > 0, beta > 0",
    ),
    Family(
        "lognormal",
        "Log-normal",
        "exp(-(log(x) - mu)^2/(2*sigma^2))/(x*sigma*sqrt(2*pi))",
        "x > 0",
        "mu, sigma > 0",
    ),
    Family(
        "normal", "Normal", "exp(-(x - mu)^2/(2*sigma^2))/(sigma*sqrt(2*pi))", "x", "mu, sigma > 0"
    ),
    Family(
        "split_normal",
        "Two-piece normal",
        "sqrt(2/pi)/(sigma1 + sigma2)*Piecewise((exp(-(x - mu)^2/(2*sigma1^2)), x < mu),"
        " (exp(-(x - mu)^2/(2*sigma2^2)), True))",
        "x",
        "mu, sigma1 > 0, sigma2 > 0",
    ),
    Family(
        "student_t",
        "Student's t",
        "gamma((nu + 1)/2)/(sigma*sqrt(pi*nu)*gamma(nu/2))"
        "*(1 + (x - mu)^2/(nu*sigma^2))^(-(nu + 1)/2)",
        "x",
        "mu, sigma > 0, nu > 0",
    ),
    Family(
        "truncated_exponential",
        "Exponential, truncated at b",
        "lam*exp(-lam*x)/(1 - exp(-lam*b))",
        "0 < x < b",
        "lam > 0",
        given="b > 0",
    ),
    Family(
        "weibull", "Weibull", "k/lam*(x/lam)^(k - 1)*exp(-(x/lam)^k)", "x > 0", "k > 0, lam > 0"
    ),
)

DISCRETE = (
    Family(
        "binomial",
        "Binomial",
        "binomial(n, x)*p^x*(1 - p)^(n - x)",
        "x in 0..n",
        "0 < p < 1",
        given="n in 1..oo",
    ),
    Family("borel", "Borel", "exp(-mu*x)*(mu*x)^(x - 1)/x!", "x in 1..oo", "0 < mu < 1"),
    Family(
        "generalized_poisson",
        "Consul's generalised Poisson",
        "theta*(theta + lam*x)^(x - 1)*exp(-theta - lam*x)/x!",
        "x in 0..oo",
        "theta > 0, 0 < lam < 1",
    ),
    Family("geometric", "Geometric, counting failures", "p*(1 - p)^x", "x in 0..oo", "0 < p < 1"),
    Family(
        "hurdle_poisson",
        "Hurdle Poisson, with P(0) = w",
        "Piecewise((w, x == 0), ((1 - w)*lam^x/((exp(lam) - 1)*x!), True))",
        "x in 0..oo",
        "lam > 0, 0 < w < 1",
    ),
    Family(
        "negative_binomial",
        "Negative binomial, by mean and size",
        "gamma(x + r)/(gamma(r)*x!)*(r/(r + mu))^r*(mu/(r + mu))^x",
        "x in 0..oo",
        "mu > 0, r > 0",
    ),
    Family(
        "zero_inflated_poisson",
        "Poisson, with extra zeros of weight w",
        "Piecewise((w + (1 - w)*exp(-lam), x == 0), ((1 - w)*lam^x*exp(-lam)/x!, True))",
        "x in 0..oo",
        "lam > 0, 0 < w < 1",
    ),
    Family(
        "zero_truncated_poisson",
        "Poisson without its zeros",
        "lam^x/((exp(lam) - 1)*x!)",
        "x in 1..oo",
        "lam > 0",
    ),
)
