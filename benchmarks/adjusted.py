"""Adjusted fits of logistic regressions beside R's brglm2, and how time and memory grow.

Run `python benchmarks/adjusted.py`; it needs Rscript with brglm2. Times are CPU seconds. Ours
include declaring the model, and deriving and checking its cumulants. R's are for the fit alone.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special
from timing import Table, peak_memory, timed

import symfisher.model  # imported on first use otherwise, which is no part of a fit

IN_R = """
suppressMessages(library(brglm2))
given <- commandArgs(TRUE)
rows <- as.integer(given[2])
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), rows, byrow = TRUE)
seconds <- system.time(fit <- brglmFit(table[, -1], table[, 1], family = binomial(),
                                       control = list(type = given[3])))
cat(sprintf("%.15g", c(sum(seconds[1:2]), coef(fit))))
"""


def sample(rows, covariates):
    rng = np.random.default_rng(1)
    design = np.column_stack([np.ones(rows), rng.normal(size=(rows, covariates))])
    chances = special.expit(design @ rng.normal(size=1 + covariates) / np.sqrt(covariates))
    return design, 1.0 * (rng.random(rows) < chances)


def ours(design, y, kind):
    row = symfisher.families.bernoulli()
    model = row.regression({"p": "sigmoid(X*b)"}, "b in R(k)", given="X in R(N, k)")
    return model.fit(y, given={"X": design}, adjust=kind)


def theirs(design, y, kind):
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "data")
        script.write_text(IN_R)
        np.column_stack([y, design]).tofile(data)
        command = ["Rscript", script, data, str(len(y)), f"AS_{kind}"]
        seconds, *estimate = map(float, subprocess.check_output(command).split())
    return estimate, seconds


if __name__ == "__main__":
    columns = "symfisher", "brglm2", "speed-up", "gap in se", "peak MB"
    table = Table("Logistic regression, rows × covariates", *columns)
    for rows, covariates in ((10**3, 10), (10**4, 50), (10**5, 10), (10**6, 10)):
        design, y = sample(rows, covariates)
        for kind in ("mean", "median"):
            fit, seconds = timed(partial(ours, design, y, kind))
            estimate, in_r = theirs(design, y, kind)
            gap = float(abs((fit.estimate["b"] - estimate) / fit.se["b"]).max())
            peak = peak_memory(partial(ours, design, y, kind))[1] / 1e6 if kind == "mean" else "-"
            table.row(f"{rows:,} × {covariates}, {kind}", seconds, in_r, in_r / seconds, gap, peak)
