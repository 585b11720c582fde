# Writes adjusted_fits.json: data, with the estimates and standard errors of brglm2 for both kinds.
# Run it from this folder. The standard errors are from the expected information.
suppressMessages(library(brglm2))
set.seed(15)
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
designs <- list()
cases <- c()

# The mean adjustment depends on the scale of a dispersion, which `transformation` names.
keep <- function(name, design, y, family, trials = NULL, transformation = "identity") {
  X <- designs[[design]]
  response <- if (is.null(trials)) y else cbind(y, trials - y)
  fitted <- function(type) {
    fit <- glm(response ~ X - 1, family, method = "brglmFit", type = type, epsilon = 1e-12,
               maxit = 5000, slowit = 0.5, transformation = transformation)
    stopifnot(fit$converged)
    part <- if (family$family %in% c("binomial", "poisson")) "mean" else "full"
    sprintf('{"estimate": %s, "se": %s}', numbers(coef(fit, model = part)),
            numbers(sqrt(diag(vcov(fit, model = part)))))
  }
  fields <- c(sprintf('"design": "%s"', design), paste('"y":', numbers(y)),
              if (!is.null(trials)) paste('"trials":', numbers(trials)),
              paste('"mean":', fitted("AS_mean")), paste('"median":', fitted("AS_median")))
  cases <<- c(cases, sprintf('  "%s": {%s}', name, paste(fields, collapse = ", ")))
}

n <- 24
designs$random <- cbind(1, round(rnorm(n), 2), rep(0:1, n / 2))
designs$groups <- model.matrix(~ gl(3, n / 3))
eta <- drop(designs$random %*% c(0.2, 0.8, -0.5))
# The 79 patients of Heinze and Schemper (2002), as brglm2 has them. NV separates them in part.
designs$endometrial <- model.matrix(~ NV + PI + EH, endometrial)

for (link in c("logit", "probit", "cloglog")) {
  family <- binomial(link)
  trials <- sample(1:6, n, replace = TRUE)
  keep(link, "random", rbinom(n, trials, family$linkinv(eta)), family, trials)
  keep(paste0(link, ", separated"), "random", as.numeric(eta > 0), family, rep(1, n))
  keep(paste0(link, ", endometrial"), "endometrial", endometrial$HG, family, rep(1, 79))
  keep(paste0(link, ", no successes"), "groups", rep(0, n), family, trials)
}
keep("poisson", "random", rpois(n, exp(eta)), poisson())
keep("poisson, an empty group", "groups", rpois(n, rep(c(2, 0, 1), each = n / 3)), poisson())
keep("poisson by its root", "random", rpois(n, (3 + eta)^2), poisson("sqrt"))
times <- signif(rgamma(n, 3, 3 / exp(eta)), 5)
keep("gamma", "random", times, Gamma("log"))
keep("gamma by its shape", "random", times, Gamma("log"), transformation = "inverse")
keep("gamma by its log dispersion", "random", times, Gamma("log"), transformation = "log")
keep("gamma by its rate", "random", signif(rgamma(n, 4, 4 * (3 + eta)), 5), Gamma("inverse"))
keep("inverse Gaussian", "random", times, inverse.gaussian("log"))
keep("normal", "random", signif(rnorm(n, eta), 5), gaussian())

listed <- function(name) {
  columns <- paste(apply(designs[[name]], 2, numbers), collapse = ", ")
  sprintf('  "%s": [%s]', name, columns)
}
versions <- sprintf("R %s, brglm2 %s", getRversion(), packageVersion("brglm2"))
writeLines(c("{", sprintf('"source": "%s",', versions),
             '"columns": {', paste(sapply(names(designs), listed), collapse = ",\n"), "},",
             '"cases": {', paste(cases, collapse = ",\n"), "}", "}"), "adjusted_fits.json")
