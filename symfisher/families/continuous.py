"""Continuous families under SciPy's names, with its shapes followed by `loc` and `scale`.

A location or a scale that would be an end of the support is left out: the model would not be
regular in it. Each density in z is a product at its outermost level.
"""

from symfisher.families.family import Family, located, scaled

ON_THE_LINE = (
    located("cauchy", "Cauchy", "1/(pi*(1 + z^2))"),
    located(
        "genextreme",
        "Generalised extreme value, with c = -xi",
        "(1 - c*z)^(1/c - 1)*exp(-(1 - c*z)^(1/c))",
        "c",
        over="1 - c*z > 0",
    ),
    located(
        "genlogistic", "Generalised logistic, type I", "c*exp(-z)/(1 + exp(-z))^(c + 1)", "c > 0"
    ),
    located(
        "gennorm", "Generalised normal", "beta*exp(-Abs(z)^beta)/(2*gamma(1/beta))", "beta > 0"
    ),
    located("gumbel_l", "Gumbel, for minima", "exp(z - exp(z))"),
    located("gumbel_r", "Gumbel, for maxima", "exp(-z - exp(-z))"),
    located("hypsecant", "Hyperbolic secant", "1/(pi*cosh(z))"),
    located(
        "jf_skew_t",
        "Jones and Faddy's skew t",
        "(1 + z/sqrt(a + b + z^2))^(a + 1/2)*(1 - z/sqrt(a + b + z^2))^(b + 1/2)"
        "/(2^(a + b - 1)*beta(a, b)*sqrt(a + b))",
        "a > 0, b > 0",
    ),
    located(
        "johnsonsu",
        "Johnson's SU",
        "b*exp(-(a + b*asinh(z))^2/2)/sqrt(2*pi*(1 + z^2))",
        "a, b > 0",
    ),
    located("laplace", "Laplace", "exp(-Abs(z))/2"),
    located(
        "laplace_asymmetric",
        "Asymmetric Laplace",
        "kappa/(1 + kappa^2)*Piecewise((exp(z/kappa), x < loc), (exp(-kappa*z), True))",
        "kappa > 0",
    ),
    located("loggamma", "Logarithm of a gamma variable", "exp(c*z - exp(z))/gamma(c)", "c > 0"),
    located("logistic", "Logistic", "exp(-z)/(1 + exp(-z))^2"),
    located("moyal", "Moyal", "exp(-(z + exp(-z))/2)/sqrt(2*pi)"),
    located("norm", "Normal", "exp(-z^2/2)/sqrt(2*pi)"),
    located("skewcauchy", "Skewed Cauchy", "1/(pi*(1 + z^2/(1 + a*sign(z))^2))", "-1 < a < 1"),
    located("skewnorm", "Skew normal", "exp(-z^2/2)*erfc(-a*z/sqrt(2))/sqrt(2*pi)", "a"),
    located(
        "t",
        "Student's t",
        "gamma((df + 1)/2)/(sqrt(pi*df)*gamma(df/2))*(1 + z^2/df)^(-(df + 1)/2)",
        "df > 0",
    ),
)

ON_A_HALF_LINE = (
    scaled("betaprime", "Beta prime", "z^(a - 1)*(1 + z)^(-a - b)/beta(a, b)", "a > 0, b > 0"),
    scaled("burr", "Burr III (Dagum)", "c*d*z^(-c - 1)/(1 + z^(-c))^(d + 1)", "c > 0, d > 0"),
    scaled("burr12", "Burr XII (Singh-Maddala)", "c*d*z^(c - 1)/(1 + z^c)^(d + 1)", "c > 0, d > 0"),
    scaled("chi", "Chi", "z^(df - 1)*exp(-z^2/2)/(2^(df/2 - 1)*gamma(df/2))", "df > 0"),
    scaled("chi2", "Chi-squared", "z^(df/2 - 1)*exp(-z/2)/(2^(df/2)*gamma(df/2))", "df > 0"),
    scaled("expon", "Exponential", "exp(-z)"),
    scaled(
        "exponweib",
        "Exponentiated Weibull",
        "a*c*(1 - exp(-z^c))^(a - 1)*exp(-z^c)*z^(c - 1)",
        "a > 0, c > 0",
    ),
    scaled(
        "f",
        "Fisher's F",
        "dfd^(dfd/2)*dfn^(dfn/2)*z^(dfn/2 - 1)/((dfd + dfn*z)^((dfn + dfd)/2)*beta(dfn/2, dfd/2))",
        "dfn > 0, dfd > 0",
    ),
    scaled(
        "fatiguelife",
        "Birnbaum-Saunders",
        "(z + 1)*exp(-(z - 1)^2/(2*c^2*z))/(2*c*sqrt(2*pi*z^3))",
        "c > 0",
    ),
    scaled("fisk", "Log-logistic", "c*z^(c - 1)/(1 + z^c)^2", "c > 0"),
    scaled("gamma", "Gamma", "z^(a - 1)*exp(-z)/gamma(a)", "a > 0"),
    scaled(
        "gengamma",
        "Generalised gamma (Stacy)",
        "Abs(c)*z^(c*a - 1)*exp(-z^c)/gamma(a)",
        "a > 0, c != 0",
    ),
    scaled(
        "geninvgauss",
        "Generalised inverse Gaussian",
        "z^(p - 1)*exp(-b*(z + 1/z)/2)/(2*besselk(p, b))",
        "p, b > 0",
    ),
    scaled(
        "genpareto", "Generalised Pareto", "(1 + c*z)^(-1 - 1/c)", "c", over="x > 0, 1 + c*z > 0"
    ),
    scaled("gibrat", "Gibrat", "exp(-log(z)^2/2)/(z*sqrt(2*pi))"),
    scaled("gompertz", "Gompertz", "c*exp(z)*exp(-c*(exp(z) - 1))", "c > 0"),
    scaled("halfcauchy", "Half-Cauchy", "2/(pi*(1 + z^2))"),
    scaled("halfgennorm", "Half generalised normal", "beta*exp(-z^beta)/gamma(1/beta)", "beta > 0"),
    scaled("halflogistic", "Half-logistic", "2*exp(-z)/(1 + exp(-z))^2"),
    scaled("halfnorm", "Half-normal", "sqrt(2/pi)*exp(-z^2/2)"),
    scaled("invgamma", "Inverse gamma", "z^(-a - 1)*exp(-1/z)/gamma(a)", "a > 0"),
    scaled("invgauss", "Inverse Gaussian", "exp(-(z - mu)^2/(2*mu^2*z))/sqrt(2*pi*z^3)", "mu > 0"),
    scaled("invweibull", "Inverse Weibull (Fréchet)", "c*z^(-c - 1)*exp(-z^(-c))", "c > 0"),
    scaled("kappa3", "Three-parameter kappa", "a*(a + z^a)^(-(a + 1)/a)", "a > 0"),
    scaled("levy", "Lévy", "exp(-1/(2*z))/sqrt(2*pi*z^3)"),
    scaled(
        "loglaplace",
        "Log-Laplace",
        "c/2*Piecewise((z^(c - 1), x < scale), (z^(-c - 1), True))",
        "c > 0",
    ),
    scaled("lognorm", "Log-normal", "exp(-log(z)^2/(2*s^2))/(s*z*sqrt(2*pi))", "s > 0"),
    scaled("lomax", "Lomax (Pareto II)", "c/(1 + z)^(c + 1)", "c > 0"),
    scaled("maxwell", "Maxwell", "sqrt(2/pi)*z^2*exp(-z^2/2)"),
    scaled("mielke", "Mielke's beta-kappa", "k*z^(k - 1)/(1 + z^s)^(1 + k/s)", "k > 0, s > 0"),
    scaled("nakagami", "Nakagami", "2*nu^nu*z^(2*nu - 1)*exp(-nu*z^2)/gamma(nu)", "nu > 0"),
    Family("pareto", "Pareto", "b/x^(b + 1)", "x > 1", "b > 0"),
    scaled("rayleigh", "Rayleigh", "z*exp(-z^2/2)"),
    scaled(
        "recipinvgauss",
        "Reciprocal inverse Gaussian",
        "exp(-(1 - mu*z)^2/(2*mu^2*z))/sqrt(2*pi*z)",
        "mu > 0",
    ),
    scaled("rice", "Rice", "z*exp(-(z^2 + b^2)/2)*besseli(0, b*z)", "b > 0"),
    scaled("wald", "Wald", "exp(-(z - 1)^2/(2*z))/sqrt(2*pi*z^3)"),
    scaled(
        "weibull_max", "Weibull, for maxima", "c*(-z)^(c - 1)*exp(-(-z)^c)", "c > 0", over="x < 0"
    ),
    scaled("weibull_min", "Weibull, for minima", "c*z^(c - 1)*exp(-z^c)", "c > 0"),
)

ON_AN_INTERVAL = (
    Family("beta", "Beta", "x^(a - 1)*(1 - x)^(b - 1)/beta(a, b)", "0 < x < 1", "a > 0, b > 0"),
    Family("bradford", "Bradford", "c/((1 + c*x)*log(1 + c))", "0 < x < 1", "c > 0"),
    Family(
        "johnsonsb",
        "Johnson's SB",
        "b*exp(-(a + b*log(x/(1 - x)))^2/2)/(x*(1 - x)*sqrt(2*pi))",
        "0 < x < 1",
        "a, b > 0",
    ),
    Family("powerlaw", "Power function", "a*x^(a - 1)", "0 < x < 1", "a > 0"),
    Family("rdist", "Symmetric beta", "(1 - x^2)^(c/2 - 1)/beta(1/2, c/2)", "-1 < x < 1", "c > 0"),
    Family(
        "triang",
        "Triangular",
        "Piecewise((2*x/c, x < c), (2*(1 - x)/(1 - c), True))",
        "0 < x < 1",
        "0 < c < 1",
    ),
    Family(
        "truncpareto",
        "Truncated Pareto",
        "b/(x^(b + 1)*(1 - c^(-b)))",
        "1 < x < c",
        "b > 0",
        given="c > 1",
    ),
    Family(
        "vonmises",
        "Von Mises, on the circle",
        "exp(kappa*cos(x - loc))/(2*pi*besseli(0, kappa))",
        "-pi < x < pi",
        "kappa > 0, loc",
    ),
    Family(
        "wrapcauchy",
        "Wrapped Cauchy",
        "(1 - c^2)/(2*pi*(1 + c^2 - 2*c*cos(x)))",
        "0 < x < 2*pi",
        "0 < c < 1",
    ),
)
