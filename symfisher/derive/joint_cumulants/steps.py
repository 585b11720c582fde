"""The general formulas in index notation, as they stand in a derivation."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.result import step


class Entry(sp.Symbol):
    """A symbol whose subscript is a row of indices, and no word."""

    def _latex(self, printer: Any) -> str:
        stem, *groups = self.name.split("_")
        return printer._print(sp.Symbol(stem)) + f"_{{{','.join(groups)}}}"


class _Letters:
    """Each attribute is the entry of that name."""

    def __getattr__(self, name: str) -> sp.Symbol:
        return Entry(name) if "_" in name else sp.Symbol(name)


_ = _Letters()
_SUMMED = "with a sum over each letter that stands twice"
_INVERSE = step("the inverse of the information", _.V, sp.MatrixSymbol("I", _.p, _.p) ** -1)

MEAN_ADJUSTMENT = (
    _INVERSE,
    step(
        "the cumulant of a second derivative and a score, plus half the mean of a third derivative",
        _.w_rtv,
        _.kappa_rt_v + _.kappa_rtv / 2,
    ),
    step(f"Firth's adjustment, {_SUMMED}", _.A_r, -_.V_tv * _.w_rtv),
)
BIAS = (*MEAN_ADJUSTMENT, step("the formula of Cox and Snell", _.b_a, -_.V_ar * _.A_r))
OF_TARGET = step(
    "the bias of a target, from its first two derivatives", _.b, _.g_a * _.b_a + _.g_ar * _.V_ar / 2
)
MEDIAN_ADJUSTMENT = (
    *MEAN_ADJUSTMENT,
    step(
        "the move of Kenne Pagui, Salvan and Sartori, with no sum over a",
        _.F_a,
        _.V_ar * _.V_at * _.V_av * (_.kappa_rt_v / 2 + _.kappa_rtv / 3) / _.V_aa,
    ),
    step("the adjustment for the median", _.M_r, _.A_r + _.I_ra * _.F_a),
)
_LOOPS = _.w_rtv * _.w_swu - _.kappa_rtv * _.kappa_suw / 12
BARTLETT = (
    *MEAN_ADJUSTMENT,
    step(
        "the cumulants of order 4, where nu is the mean of a second derivative of the log-density "
        "times one of the density, over the density",
        _.c_rstu,
        _.kappa_rstu / 4 + _.kappa_rst_u + _.nu_rt_su,
    ),
    step(
        "Lawley's term",
        _.epsilon,
        _.V_rs * (_.A_r * _.A_s + _.V_tu * _.c_rstu + _.V_tu * _.V_vw * _LOOPS),
    ),
)
EXCESS = _.epsilon - _.epsilon_0
CONNECTION = step(
    "the connection of the metric, where a letter after a comma marks a derivative",
    _.Gamma_ij_k,
    (_.I_jk_i + _.I_ik_j - _.I_ij_k) / 2,
)
SKEWNESS = step("the joint cumulant of three scores", _.T_ijk, _.kappa_i_j_k)
CURVATURE = (
    _INVERSE,
    CONNECTION,
    step(
        f"the curvature of the metric, {_SUMMED}",
        _.R_0,
        _.V_ij
        * _.V_kl
        * (
            _.I_jl_ik
            - _.I_kl_ij
            + _.V_mn * (_.Gamma_ik_m * _.Gamma_jl_n - _.Gamma_ij_m * _.Gamma_kl_n)
        ),
    ),
)
TWIST = _.V_ij * _.V_kl * _.V_mn * (_.T_ikm * _.T_jln - _.T_ijm * _.T_kln) / 4
EFRON = (_.kappa_11_11 - _.kappa_11_1**2 / _.kappa_1_1) / _.kappa_1_1**2
