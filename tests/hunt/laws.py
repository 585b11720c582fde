"""The parts from which declarations are composed: symbols, baselines, generators and maps."""

import random
import re
from dataclasses import dataclass, replace
from fractions import Fraction

from .numerics import substituted

NAMES = "a b c f g h k m p q r s u v w S a1 b2 alpha beta gamma delta eta kappa lambda mu nu phi"
NAMES += " rho sigma tau theta xi"


@dataclass(frozen=True)
class Range:
    """A declared domain, where its points are drawn, and the constants that may stand in it."""

    clause: str
    usual: tuple[float, float]
    extreme: tuple[float, float]
    constants: str
    special: str = ""

    def draw(self, rng, is_extreme=False):
        low, high = self.extreme if is_extreme else self.usual
        if isinstance(low, int):
            return rng.randint(low, high)
        return round(low * (high / low) ** rng.random() if low > 0 else rng.uniform(low, high), 4)


RANGES = {
    "shape": Range("{} > 0", (0.5, 5.0), (0.08, 0.5), "1/2 3/2 2 5/2 3 4 2/3", "1 1 1/2 2"),
    "scale": Range("{} > 0", (0.5, 3.0), (0.2, 6.0), "1 1 1 2 3 1/2 3/2", "1 1/2"),
    "real": Range("{}", (-1.5, 1.5), (-3.0, 3.0), "0 0 1 -1 1/2 2", "0 0 1"),
    "unit": Range("0 < {} < 1", (0.2, 0.8), (0.03, 0.95), "1/2 1/3 1/4 2/3 3/4 2/5", "1/2"),
    "signed": Range("-1 < {} < 1", (-0.8, 0.8), (-0.97, 0.97), "1/2 -1/2 1/3 -1/4", "0 0 1/2"),
    "tail": Range("{}", (-0.4, 0.6), (-0.9, 1.3), "1/2 -1/4 1/3 -1/3", "0 0 0 1 1/2"),
    "angle": Range("0 < {} < pi", (0.3, 2.8), (0.05, 3.1), "1 1/2 2"),
    "negative": Range("{} < 0", (-3.0, -0.5), (-0.3, -0.05), "-1"),
    "small": Range("{}", (-0.4, 0.4), (-0.8, 0.8), "0"),
    "diagonal": Range("{} > 0", (1.0, 3.0), (0.9, 9.0), "1"),
    "count": Range("{} in 1..oo", (3, 9), (1, 2), "2 3 5 8"),
}


class Symbols:
    """The seeded choices of one declaration, and the symbols that it has used so far."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.unused = self.rng.sample(NAMES.split(), len(NAMES.split()))
        self.most = self.rng.choice([1, 2, 2, 3, 3, 4, 4])
        self.params, self.given = {}, {}

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, options):
        return self.rng.choice(options.split() if isinstance(options, str) else list(options))

    def param(self, kind):
        self.params[name := self.unused.pop()] = RANGES[kind]
        return name

    def known(self, kind):
        self.given[name := self.unused.pop()] = RANGES[kind]
        return name

    def constant(self, kind):
        text = self.pick(RANGES[kind].constants)
        return text if text.isdigit() else f"({text})"

    def slot(self, kind):
        """A parameter, a known symbol or a constant."""
        has_room = kind != "count" and len(self.params) < self.most
        if has_room and (not self.params or self.chance(0.8)):
            return self.param(kind)
        return self.known(kind) if self.chance(0.3) else self.constant(kind)

    def filled(self, *templates):
        """The texts, with a slot for each field such as {shape} or {scale2}."""
        fields = sorted(set(re.findall(r"{([a-z]+)(\d?)}", " ".join(templates))))
        self.rng.shuffle(fields)
        fields.sort(key=lambda field: field[0] == "count")
        slots = {kind + number: self.slot(kind) for kind, number in fields}
        return [re.sub(r"{([a-z]+\d?)}", lambda m: slots[m[1]], text) for text in templates]

    def clauses(self, *without):
        """The keywords `params` and `given`."""
        return {
            role: ", ".join(
                r.clause.format(name) for name, r in held.items() if name not in without
            )
            for role, held in (("params", self.params), ("given", self.given))
        }


@dataclass(frozen=True)
class Law:
    """Texts in x. `cuts` are the ends of the support and the kinks between them."""

    pdf: str
    over: str
    cuts: tuple[str, ...]
    cdf: str = ""
    survival: str = ""

    @property
    def is_discrete(self):
        return ".." in self.over

    def substituted(self, **values):
        pdf, over, cdf, survival, *cuts = (
            substituted(text, **values)
            for text in (self.pdf, self.over, self.cdf, self.survival, *self.cuts)
        )
        return Law(pdf, over, tuple(cuts), cdf, survival)


POSITIVE, REAL, UNIT, COUNT = "x > 0", "x", "0 < x < 1", "x in 0..oo"
CUTS = {POSITIVE: ("0", "oo"), REAL: ("-oo", "oo"), UNIT: ("0", "1"), COUNT: ("0", "oo")}


def _law(over, pdf, cdf="", survival="", cuts=None):
    if cdf or survival:
        cdf, survival = cdf or f"1 - {survival}", survival or f"1 - {cdf}"
    return Law(pdf, over, cuts or CUTS[over], cdf, survival)


Z, R, T = "(x - {real})/{scale}", "(x/{scale})", "(1 + {tail}*x/{scale})"
BASELINES = [
    _law(POSITIVE, "{scale}*exp(-{scale}*x)", survival="exp(-{scale}*x)"),
    _law(POSITIVE, "exp(-x/{scale})/{scale}", survival="exp(-x/{scale})"),
    *(
        _law(over, *(t.replace("Z", Z).replace("R", R) for t in texts))
        for over, *texts in [
            (POSITIVE, "{shape}/x*R^{shape}*exp(-R^{shape})", "", "exp(-R^{shape})"),
            (POSITIVE, "2*{scale}*x*exp(-{scale}*x^2)", "", "exp(-{scale}*x^2)"),
            (POSITIVE, "{shape}/{scale}*(1 + R)^(-{shape} - 1)", "", "(1 + R)^(-{shape})"),
            (POSITIVE, "{shape}/x*R^{shape}/(1 + R^{shape})^2", "", "1/(1 + R^{shape})"),
            (POSITIVE, "{shape}/x*R^(-{shape})*exp(-R^(-{shape}))", "exp(-R^(-{shape}))"),
            (POSITIVE, "{scale}/x^2*exp(-{scale}/x)", "exp(-{scale}/x)"),
            (POSITIVE, "2*exp(-R)/({scale}*(1 + exp(-R))^2)", "", "2/(1 + exp(R))"),
            (
                POSITIVE,
                "{shape}*{shape2}*x^({shape} - 1)*(1 + x^{shape})^(-{shape2} - 1)",
                "",
                "(1 + x^{shape})^(-{shape2})",
            ),
            (
                POSITIVE,
                "{shape}/{scale}*exp(R)*exp(-{shape}*(exp(R) - 1))",
                "",
                "exp(-{shape}*(exp(R) - 1))",
            ),
            (
                POSITIVE,
                "{scale}^2/(1 + {scale})*(1 + x)*exp(-{scale}*x)",
                "",
                "(1 + {scale}*x/(1 + {scale}))*exp(-{scale}*x)",
            ),
            (REAL, "exp(-Z)/({scale}*(1 + exp(-Z))^2)", "1/(1 + exp(-Z))"),
            (REAL, "exp(-Z - exp(-Z))/{scale}", "exp(-exp(-Z))"),
            (REAL, "exp(-(Z)^2/2)/({scale}*sqrt(2*pi))", "(1 + erf(Z/sqrt(2)))/2"),
            (REAL, "1/(pi*{scale}*(1 + (Z)^2))", "(1/2 + atan(Z)/pi)"),
            (UNIT, "{shape}*x^({shape} - 1)", "x^{shape}"),
            (UNIT, "{shape}*(1 - x)^({shape} - 1)", "", "(1 - x)^{shape}"),
            (UNIT, "2*{shape}*(1 - x)*(x*(2 - x))^({shape} - 1)", "(x*(2 - x))^{shape}"),
        ]
    ),
]
DENSITIES = [
    _law(POSITIVE, "{scale}^{shape}*x^({shape} - 1)*exp(-{scale}*x)/Gamma({shape})"),
    _law(POSITIVE, "{scale}^{shape}*x^(-{shape} - 1)*exp(-{scale}/x)/Gamma({shape})"),
    _law(POSITIVE, f"{{shape}}*{R}^{{shape2}}*exp(-{R}^{{shape}})/(x*Gamma({{shape2}}/{{shape}}))"),
    _law(POSITIVE, "exp(-(log(x) - {real})^2/(2*{scale}^2))/(x*{scale}*sqrt(2*pi))"),
    _law(POSITIVE, "sqrt({shape}/(2*pi*x^3))*exp(-{shape}*(x - {scale})^2/(2*{scale}^2*x))"),
    _law(POSITIVE, "x^({shape} - 1)*(1 + x)^(-{shape} - {shape2})/Beta({shape}, {shape2})"),
    _law(POSITIVE, "sqrt(2/(pi*{scale}))*exp(-x^2/(2*{scale}))"),
    _law(UNIT, "x^({shape} - 1)*(1 - x)^({shape2} - 1)/Beta({shape}, {shape2})"),
    _law(REAL, "exp(-(x - {real})^2/(2*{scale}))/sqrt(2*pi*{scale})"),
    _law(REAL, f"1/(pi*{{scale}}*cosh({Z}))"),
    _law(
        REAL,
        f"(1 + ({Z})^2/{{shape}})^(-({{shape}} + 1)/2)"
        "/({scale}*sqrt({shape})*Beta(1/2, {shape}/2))",
    ),
]
# These have a kink or an end that may move, or a formula that is 0/0 at a special value.
IRREGULAR = [
    _law(REAL, f"exp(-Abs({Z}))/(2*{{scale}})", cuts=("-oo", "{real}", "oo")),
    _law(
        REAL,
        f"{{shape}}*exp(-Abs({Z})^{{shape}})/(2*{{scale}}*Gamma(1/{{shape}}))",
        cuts=("-oo", "{real}", "oo"),
    ),
    _law(
        "x > {real}",
        f"({Z})^({{shape}} - 1)*exp(-{Z})/({{scale}}*Gamma({{shape}}))",
        cuts=("{real}", "oo"),
    ),
    _law(
        "x > {real}",
        f"{{shape}}/{{scale}}*({Z})^({{shape}} - 1)*exp(-({Z})^{{shape}})",
        cuts=("{real}", "oo"),
    ),
    _law(
        "0 < x < {scale}", f"{{shape}}/{{scale}}*(1 - {R})^({{shape}} - 1)", cuts=("0", "{scale}")
    ),
]
REMOVABLE = [
    _law(
        f"x > 0, {T} > 0",
        f"{T}^(-1/{{tail}} - 1)/{{scale}}",
        cuts=("0", "by_sign({tail}, oo, -{scale}/{tail})"),
    ),
    _law(
        f"{T} > 0",
        f"{T}^(-1/{{tail}} - 1)*exp(-{T}^(-1/{{tail}}))/{{scale}}",
        cuts=("by_sign({tail}, -{scale}/{tail}, -oo)", "by_sign({tail}, oo, -{scale}/{tail})"),
    ),
    _law(UNIT, "{real}*{shape}*x^({shape} - 1)*exp({real}*x^{shape})/(exp({real}) - 1)"),
    _law(POSITIVE, "{real}*{scale}*exp(-{scale}*x + {real}*exp(-{scale}*x))/(exp({real}) - 1)"),
]
COUNTS = [
    _law(COUNT, "exp(-{scale})*{scale}^x/factorial(x)"),
    _law(COUNT, "{unit}*(1 - {unit})^x"),
    _law(COUNT, "{scale}^x/(1 + {scale})^(x + 1)"),
    _law(COUNT, "Gamma(x + {shape})/(Gamma({shape})*factorial(x))*{unit}^{shape}*(1 - {unit})^x"),
    _law(COUNT, "{scale}^2*(x + {scale} + 2)/({scale} + 1)^(x + 3)"),
    _law(COUNT, "-{unit}^(x + 1)/((x + 1)*log(1 - {unit}))"),
    _law(COUNT, "(x + 1)*{unit}^2*(1 - {unit})^x"),
    _law(
        "x in 0..{count}",
        "binomial({count}, x)*{unit}^x*(1 - {unit})^({count} - x)",
        cuts=("0", "{count} + 1"),
    ),
    _law(
        "x in 0..{count}",
        "binomial({count}, x)*Beta(x + {shape}, {count} - x + {shape2})/Beta({shape}, {shape2})",
        cuts=("0", "{count} + 1"),
    ),
]
# The factor on a baseline's density, and the new cdf, in its cdf G and its survival function H.
GENERATORS = [
    ("{shape}*G^({shape} - 1)", "G^{shape}"),
    ("{shape}*H^({shape} - 1)", "1 - H^{shape}"),
    (
        "{shape}*{shape2}*G^({shape} - 1)*(1 - G^{shape})^({shape2} - 1)",
        "1 - (1 - G^{shape})^{shape2}",
    ),
    (
        "{shape}*{shape2}*H^({shape} - 1)*(1 - H^{shape})^({shape2} - 1)",
        "(1 - H^{shape})^{shape2}",
    ),
    ("(-log(H))^({shape} - 1)/Gamma({shape})", ""),
    ("(-log(G))^({shape} - 1)/Gamma({shape})", ""),
    ("G^({shape} - 1)*H^({shape2} - 1)/Beta({shape}, {shape2})", ""),
    ("{shape}/(1 - (1 - {shape})*H)^2", "G/(1 - (1 - {shape})*H)"),
    ("(1 + {signed} - 2*{signed}*G)", "(1 + {signed})*G - {signed}*G^2"),
    ("2*{shape}*H*(1 - H^2)^({shape} - 1)", "(1 - H^2)^{shape}"),
    ("{scale}*exp(-{scale}*G)/(1 - exp(-{scale}))", "(1 - exp(-{scale}*G))/(1 - exp(-{scale}))"),
    ("{shape}*(G*H)^({shape} - 1)/(G^{shape} + H^{shape})^2", "G^{shape}/(G^{shape} + H^{shape})"),
    ("{scale}/H^2*exp(-{scale}*G/H)", "1 - exp(-{scale}*G/H)"),
    ("pi/2*cos(pi*G/2)", "sin(pi*G/2)"),
]
# By the old support: the old observation in the new one, the absolute slope, and the new support.
BIJECTIONS = {
    POSITIVE: [
        ("exp(x)", "exp(x)", REAL),
        ("exp(-x)", "exp(-x)", REAL),
        ("1/x", "1/x^2", POSITIVE),
        ("x^C", "C*x^(C - 1)", POSITIVE),
        ("C*x", "C", POSITIVE),
        ("x/(1 - x)", "1/(1 - x)^2", UNIT),
        ("-log(x)", "1/x", UNIT),
        ("log(1 + x)", "1/(1 + x)", POSITIVE),
        ("exp(x) - 1", "exp(x)", POSITIVE),
    ],
    REAL: [
        ("log(x)", "1/x", POSITIVE),
        ("sinh(x)", "cosh(x)", REAL),
        ("1 - C*x", "C", REAL),
        ("log(x/(1 - x))", "1/(x*(1 - x))", UNIT),
        ("x - 1/x", "1 + 1/x^2", POSITIVE),
    ],
    UNIT: [
        ("1/(1 + exp(-x))", "exp(-x)/(1 + exp(-x))^2", REAL),
        ("1 - x", "1", UNIT),
        ("exp(-C*x)", "C*exp(-C*x)", POSITIVE),
        ("x^C", "C*x^(C - 1)", UNIT),
        ("x/(1 + x)", "1/(1 + x)^2", POSITIVE),
        ("tanh(x)", "1/cosh(x)^2", POSITIVE),
    ],
}


def drawn(symbols, laws, over=None):
    """One of these laws, with its slots filled."""
    law = symbols.pick(law for law in laws if over in (None, law.over))
    pdf, over, cdf, survival, *cuts = symbols.filled(
        law.pdf, law.over, law.cdf, law.survival, *law.cuts
    )
    return Law(pdf, over, tuple(cuts), cdf, survival)


def generated(symbols):
    """A generator on a baseline."""
    factor, cdf = symbols.filled(*symbols.pick(GENERATORS))
    base = drawn(symbols, BASELINES)
    parts = {"G": base.cdf, "H": base.survival if symbols.chance(0.7) else f"1 - ({base.cdf})"}
    pdf = f"{substituted(factor, **parts)}*({base.pdf})"
    return Law(pdf, base.over, base.cuts, substituted(cdf, **parts))


def mapped(symbols, law):
    """The law of a bijection of the observation."""
    old, slope, over = symbols.pick(BIJECTIONS[law.over])
    constant = Fraction(symbols.pick("2 3 1/2 3/2 1/3"))
    old, slope = (substituted(text, C=constant) for text in (old, slope))
    return Law(f"({substituted(law.pdf, x=old)})*({slope})", over, CUTS[over])


def mixed(weight, one, other):
    pdf = f"{weight}*({one.pdf}) + (1 - {weight})*({other})"
    return replace(one, pdf=pdf, cdf="", survival="")
