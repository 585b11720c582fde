"""Beyond the paper: more families of any size whose variance function is explicit."""

from showing import require, show

import symfisher as sf

TOTAL = "Sum(exp(s[i]), (i, 0, K - 1))"
FAMILIES = {
    "Wishart laws on the Lorentz cone": (
        "-p*log(t^2 - s.T*s)",
        "s in R(d), t < -sqrt(s.T*s)",
        "p > 0",
    ),
    "Inverse Gaussian laws": (
        "-p*sqrt(-2*t - s.T*C*s)",
        "s in R(d), t < -s.T*C*s/2",
        "p > 0, C in PD(d)",
    ),
    "Negative multinomial laws": (f"-r*log(1 - {TOTAL})", f"s in R(K), {TOTAL} < 1", "r > 0"),
    "Multinomial laws": (f"n*log(1 + {TOTAL})", "s in R(K)", "n in 1..oo"),
}

for name, (cumulant, params, given) in FAMILIES.items():
    family = sf.ExponentialFamily(cumulant=cumulant, params=params, given=given)
    show(f"{name}: the inverse mean map", family.inverse_mean())
    variance = show(f"{name}: the variance function", family.variance_function())
    require(not variance.where, f"{name}: the variance function should be explicit")
    print("It holds for", variance.conditions)
    show(f"{name}: the information about the mean", family.by_mean().fisher())
