# Writes regressions.json: seeded data, with the estimates and standard errors of R's packages.
# Run it from this folder. VGAM and glm use the expected information, and survreg the observed.
suppressMessages({ library(VGAM); library(survival) })
set.seed(12)
n <- 80
z <- round(rnorm(n), 2)
eta <- 0.4 + 0.5 * z
mu <- exp(eta)
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
cases <- c()

keep <- function(name, by, y, estimate, covariance, event = NULL) {
  fields <- c(sprintf('"by": "%s"', by), paste('"y":', numbers(y)),
              paste('"estimate":', numbers(estimate)), paste('"se":', numbers(sqrt(diag(covariance)))),
              if (!is.null(event)) paste('"event":', numbers(event)))
  cases <<- c(cases, sprintf('  "%s": {%s}', name, paste(fields, collapse = ", ")))
}

by_glm <- function(name, y, family) {
  fit <- glm(y ~ z, family, control = list(epsilon = 1e-14))
  keep(name, "glm", y, coef(fit), vcov(fit))
}

# VGAM lists all the intercepts and then the slopes. They are kept predictor by predictor.
by_vgam <- function(name, y, family) {
  y <- signif(y, 5)
  fit <- suppressWarnings(vglm(y ~ z, family, epsilon = 1e-13, maxit = 300, criterion = "coef"))
  owner <- unlist(lapply(constraints(fit), function(m) apply(m, 2, function(x) which(x != 0))))
  order <- order(owner)
  keep(name, "VGAM", y, coef(fit)[order], vcov(fit)[order, order])
}

by_survreg <- function(name, times, dist) {
  limit <- rexp(n, 0.25)
  y <- signif(pmin(times, limit), 5)
  event <- as.numeric(times <= limit)
  fit <- survreg(Surv(y, event) ~ z, dist = dist, control = list(rel.tolerance = 1e-13))
  keep(name, "survival", y, c(coef(fit), log(fit$scale)), vcov(fit), event)
}

by_glm("logit", rbinom(n, 1, plogis(eta)), binomial())
by_glm("probit", rbinom(n, 1, pnorm(eta)), binomial("probit"))
by_glm("cloglog", rbinom(n, 1, 1 - exp(-mu)), binomial("cloglog"))
by_glm("poisson", rpois(n, mu), poisson())
by_vgam("normal", rnorm(n, eta, mu), uninormal(zero = NULL))
by_vgam("gamma", rgamma(n, 3, 3 / mu), gamma2())
by_vgam("negative binomial", rnbinom(n, 2, mu = 3 * mu), negbinomial())
by_vgam("inverse Gaussian", rinv.gaussian(n, mu, 4), inv.gaussianff(zero = 2))
by_vgam("beta", rbeta(n, 8 * plogis(eta), 8 * plogis(-eta)), betaff(zero = 2))
by_vgam("zero-inflated Poisson", rzipois(n, 2 * mu, plogis(-1 + z)), zipoisson(zero = NULL))
by_vgam("Cauchy", rcauchy(n, eta, 0.5), cauchy(zero = 2))
by_vgam("Gumbel", rgumbel(n, eta, mu), gumbelff(zero = NULL))
by_vgam("Student", eta + rt(n, 3), studentt3())
by_vgam("Rayleigh", rrayleigh(n, mu), rayleigh())
by_vgam("generalised Pareto", rgpd(n, 0, mu, 0.3), gpd(lshape = "identitylink"))
by_vgam("GEV", rgev(n, eta, 1, 0.2), gevff(lshape = "identitylink"))
by_survreg("Weibull", rweibull(n, 2, mu), "weibull")
by_survreg("lognormal", rlnorm(n, eta, 0.7), "lognormal")
by_survreg("log-logistic", exp(rlogis(n, eta, 0.4)), "loglogistic")

versions <- sprintf("R %s, VGAM %s, survival %s", getRversion(), packageVersion("VGAM"), packageVersion("survival"))
writeLines(c("{", sprintf('"source": "%s",', versions), paste0('"z": ', numbers(z), ","), '"cases": {',
             paste(cases, collapse = ",\n"), "}", "}"), "regressions.json")
