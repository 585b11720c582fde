"""Bias, adjusted scores, Bartlett's factor and curvature, as contractions of joint cumulants.

`V` is the inverse of the information, and the other tensors are named after their cumulants:
`mixed` is that of ℓ_rs and ℓ_t, and `third` and `fourth` are the means of those derivatives.
"""

from __future__ import annotations

from symfisher.derive.joint_cumulants.tensors import Tensor


def _bend(mixed: Tensor, third: Tensor) -> Tensor:
    return (mixed("rtv") + third("rtv") / 2).named("w")


def _adjustment(V: Tensor, bend: Tensor) -> Tensor:
    return (bend * V("tv") * -1).in_blocks("A")


def bias(V: Tensor, mixed: Tensor, third: Tensor, *targets: Tensor) -> list[Tensor]:
    """Each target comes as its gradient and its Hessian."""
    V = V("ar").in_blocks("V")
    shift = V * _adjustment(V, _bend(mixed, third)) * -1
    pairs = zip(targets[::2], targets[1::2], strict=True)
    return [shift * slope("a") + V * bend("ar") / 2 for slope, bend in pairs]


def mean_adjustment(V: Tensor, mixed: Tensor, third: Tensor, *axes: Tensor) -> list[Tensor]:
    """Its part along each of the axes."""
    found = _bend(mixed, third) * V("tv").in_blocks("V") * -1
    return [found * axis("r") for axis in axes]


def median_adjustment(
    V: Tensor, mixed: Tensor, third: Tensor, scores: Tensor, *axes_and_entries: Tensor
) -> list[Tensor]:
    """Each coordinate comes as its axis, and as the covector that picks a general entry of it."""
    V, axes, entries = V("ar").in_blocks("V"), axes_and_entries[::2], axes_and_entries[1::2]
    skew = (mixed("rtv") / 2 + third("rtv") / 3).named("s")
    moves = []
    for entry in entries:
        along = V * entry("a")
        share = skew * along * along("t") * along("v") / (along * entry("r"))
        moves.append((entry("a") * share).over_entries())
    move = sum(moves[1:], moves[0]).in_blocks("F")
    found = _bend(mixed, third) * V("tv") * -1 + scores("ar") * move
    return [found * axis("r") for axis in axes]


def bartlett(V: Tensor, held: Tensor, mixed: Tensor, third: Tensor, *more: Tensor) -> list[Tensor]:
    """Lawley's term with all parameters free, less that under the hypothesis.

    `held` is the inverse once whole vectors and matrices are known. After the cumulants of order 4
    come the covectors of the scalars that the hypothesis also sets.
    """
    fourth, moved_once, moved_twice, *tested = more
    bend, third = _bend(mixed, third), third("rtv").named("kappa")
    quartic = fourth("rstu") / 4 + moved_once("rstu") + moved_twice("rtsu")
    quartic = quartic.symmetrised("rs", "tu", "rsut").named("c")

    def lawley(V: Tensor, mark: str) -> Tensor:
        raised, cubic = ((x * V("vc")).named(y + mark) for x, y in ((bend, "u"), (third, "v")))
        A = (bend * V("tv") * -1).in_blocks("A" + mark)
        loops = raised("rtv") * raised("svt") - cubic("rtv") * cubic("svt") / 12
        square = (quartic * V("tu") + loops).symmetrised("rs").named("m" + mark)
        return square * V("rs") + A("r") * V("rs") * A("s")

    V, held = V("rs").in_blocks("V"), held("rs").in_blocks("W")
    for covector in tested:
        along = (held * covector("s")).in_blocks("z")
        held = (held - along * along("s") / (along * covector("r"))).in_blocks("W")
    return [lawley(V, "") - lawley(held, "0")]


def from_cumulants(mixed: Tensor, third: Tensor, *moved_twice: Tensor) -> list[Tensor]:
    """The connection of the metric, the cumulant of three scores, and what a curvature needs."""
    skew = (third("ijk") + mixed("ijk") + mixed("jki") + mixed("kij")) * -1
    return [mixed("ijk") + skew / 2, skew, *(x("ijkl") * -1 for x in moved_twice)]


def from_metric(skew: Tensor, slopes: Tensor, *bends: Tensor) -> list[Tensor]:
    """The same, from the first and second derivatives of the information."""
    return [(slopes("ijk") * -1 + slopes("jki") + slopes("ikj")) / 2, skew("ijk"), *bends]


def curvature(V: Tensor, connection: Tensor, bends: Tensor) -> Tensor:
    """That of the metric. `bends` is its Hessian, up to terms that cancel here."""
    V = V("ij").in_blocks("V")
    gaps = (bends("ijkl") * -1 + bends("ikjl")).symmetrised("ij", "kl", "ijlk").named("c")
    return gaps * V("kl") * V + _squares(V, connection("ijk").named("Gamma"), "G")


def twist(V: Tensor, skew: Tensor) -> Tensor:
    """What the curvature of an alpha-connection loses, over alpha²."""
    return _squares(V("ij").in_blocks("V"), skew("ijk").named("T"), "S") / 4


def _squares(V: Tensor, symbols: Tensor, stem: str) -> Tensor:
    """The square of its length, less that of its trace."""
    raised = (symbols * V("il") * V("km")).named(stem)
    trace = (symbols * V("ij")).in_blocks(stem)
    return raised("jlm") * symbols("lim") * V("ij") - trace("i") * V("ij") * trace("j")


def statistical_curvature(V: Tensor, mixed: Tensor, spread: Tensor) -> list[Tensor]:
    """The variance of the second derivative that the score leaves, over the information²."""
    left = spread("rstu") - mixed("rsa") * V("ab") * mixed("tub")
    return [left * V("rt") * V("su")]
