"""The functions that have a corner or a jump, and where they have it."""

from __future__ import annotations

from itertools import combinations

import sympy as sp

ROUNDINGS = (sp.floor, sp.ceiling, sp.Mod)
STEPS = (sp.sign, sp.Heaviside, sp.KroneckerDelta, sp.Rel)
JUMPS = (*STEPS, *ROUNDINGS)
SWITCHES = (sp.Abs, sp.Min, sp.Max, *STEPS)


def switches(expr: sp.Basic, *symbols: sp.Basic) -> list[sp.Basic]:
    return list(sp.ordered(s for s in expr.atoms(*SWITCHES) if s.has(*symbols)))


def gaps_of(switch: sp.Basic) -> list[sp.Expr]:
    """Return the expressions whose signs set the switch."""
    if isinstance(switch, sp.Abs | sp.sign | sp.Heaviside):
        return [switch.args[0]]
    return [first - second for first, second in combinations(switch.args, 2)]


def on_side(switch: sp.Basic, sign: int) -> sp.Basic:
    """Return what the switch is where its first gap has this sign."""
    if isinstance(switch, sp.Abs):
        return sign * switch.args[0]
    if isinstance(switch, sp.Min | sp.Max):
        winner = switch.args[0 if (sign == 1) == isinstance(switch, sp.Max) else 1]
        return switch.func(winner, *switch.args[2:])
    rest = switch.args[1:] if isinstance(switch, sp.sign | sp.Heaviside) else (0,)
    return switch.func(sign, *rest)
