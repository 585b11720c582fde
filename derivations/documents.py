"""Writes paper.tex and notes.tex: the results of the scripts beside this one, as two documents.

Usage: python derivations/documents.py [folder]
"""

import contextlib
import io
import runpy
import sys
from pathlib import Path
from unittest import mock

import symfisher as sf

HERE = Path(__file__).parent

PAPER_INTRODUCTION = r"""
These are the results of Graczyk and Mamane, \emph{Fisher Information and Exponential Families
Parametrized by a Segment of Means}, under the paper's numbers. Each formula was derived from the
cumulant function $k$ alone, and then compared with finite differences of $k$. Information is
expected information. The pairing of two matrices is
$\langle s, X \rangle = \operatorname{tr}(s^\top X)$, and $\psi$ is the inverse of the mean map.
"""

PAPER_CORRECTIONS = r"""
The formulas below differ from the printed ones, or need a condition that is not printed, in the
following places.
\renewcommand{\labelitemi}{$\bullet$}
\begin{itemize}
\item Proposition 2.2 needs a measure that no hyperplane carries. So the parameter ranges over
  the symmetric matrices, not over all square ones.
\item In (20) and (28), $V(m) = (m \otimes m)/p$ is right between symmetric directions. Entry by
  entry, the covariance has the further factor $(I + K)/2$.
\item Corollary 3.1 rests on condition (15), which the noncentral Wishart family does not meet.
\item The proof of Corollary 4.3 has a sign wrong:
  $k(\psi(m)) = +\frac12 \log\det(\theta C + D)$. The corollary itself is right.
\item Theorem 4.1 and (30) need $D$ positive definite. Otherwise, measure $\theta$ from any point
  of the interval, and use the matrix at that point for $D$.
\item Corollary 4.4, and the circulant case of Corollary 4.7, need $d \ge 3$. The eigenvalues
  $2\cos(2\pi j/d)$ are not distinct, since $j$ and $d - j$ give the same one.
\item The Wishart density of Section 4.2 lacks the factor $\pi^{d(d-1)/4}$ in $\Gamma_d(p)$.
  The information does not depend on it.
\item In (29) the square belongs inside the trace, and in Corollary 4.6 $\sigma_t$ stands for
  $\sigma_\theta$.
\item In Remark 4.1, the scale $2s^{-1}$ is that of $(W - u)(W - u)^\top$. Half of this matrix has
  the scale $s^{-1}$.
\item Theorem 4.3 (1a) needs $A$ negative definite, or $-2m$ is no covariance matrix. In the other
  parts $c$ may be negative, as long as $\theta + c > 0$.
\end{itemize}
"""

OPEN_QUESTION = r"""
Remark 4.3 asks whether the weight $A^{-1}$ can be efficient unless $B$ is a multiple of $A$. With
$b_j$ the eigenvalues of $A^{-1} B$, its efficiency is
$d^2 / \bigl[\sum_j (\theta + b_j)^2 \sum_j (\theta + b_j)^{-2}\bigr]$. This is 1 only if all
$|\theta + b_j|$ are equal, which on an interval of $\theta$ forces $B = cA$. It can still be 1 at a
single point, and other weights do better, as the last results of this section show.
"""

NOTES_INTRODUCTION = r"""
These are the examples of the course notes on Fisher information, each derived from its density.
One statement of the notes is corrected. A sharp peak of the log-likelihood $\ell$ means that
$\ell''$ is large in size, and negative, not that it is small. Accordingly the information is
$-\mathbb{E}[\ell'']$, whose minus sign the prose of Section 7.1 drops once.
"""

PAPER_SECTIONS = {
    "section_3_means": "Any exponential family",
    "section_4_1_gaussian": "The Gaussian covariance",
    "section_4_2_wishart": "The Wishart laws",
    "section_4_2_noncentral": "The noncentral Wishart laws",
    "section_4_3_estimators": "Estimators along a segment",
    "closed_forms": "Beyond the paper: no sum over the dimension",
}


def run(script):
    """The variables of a script, once it has run in silence."""
    with contextlib.redirect_stdout(io.StringIO()):
        return runpy.run_path(str(HERE / f"{script}.py"))


def shown_by(script):
    """The formulas that a script shows, each under its title."""
    found = []

    def keep(title, formula, steps=False):
        found.append({title: formula})
        return formula

    with mock.patch("showing.show", keep):
        run(script)
    return found


def paper():
    sections = {title: shown_by(script) for script, title in PAPER_SECTIONS.items()}
    sections[PAPER_SECTIONS["section_4_3_estimators"]].insert(0, sf.Raw(OPEN_QUESTION))
    return sf.report(
        sf.Raw(PAPER_INTRODUCTION),
        {"Corrections": sf.Raw(PAPER_CORRECTIONS), **sections},
        title="Fisher information along a segment of means",
    )


def notes():
    peak, counts, normal = map(
        run, ("notes_curvature", "notes_poisson", "notes_normal_theta_theta")
    )
    sections = {
        "The curvature of the log-likelihood": {
            "The maximum likelihood estimator": peak["estimate"],
            "The observed information": peak["curvature"],
            "The expected information": peak["information"],
        },
        "Poisson counts": {
            "The score": counts["score"],
            "Example 7.1: the expected information": counts["in_sample"],
            "Example 7.4: the variance of the sample mean": counts["variance"],
            "Example 7.4: the bound, which it attains": counts["bound"],
            "Example 7.5: the variance of the limit law": counts["limit"].variance,
        },
        "A normal law whose variance is its mean": {
            "Example 7.2: the expected information": normal["information"],
            "Example 7.2: the maximum likelihood estimator": normal["estimate"],
            "Example 7.3: the bound, for a mean of a given slope": normal["bound"],
            "The estimator's bias": normal["bias"],
            "The estimator's variance": normal["variance"],
            "Example 7.6: the variance of the posterior": normal["posterior"].variance,
        },
    }
    return sf.report(sf.Raw(NOTES_INTRODUCTION), sections, title="Fisher information by example")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else ".")
    folder.mkdir(parents=True, exist_ok=True)
    for document in (paper, notes):
        print(document().write(folder / f"{document.__name__}.tex"))
