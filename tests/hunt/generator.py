"""From a seed to one declaration, written as a user would write it."""

import keyword
import re
from dataclasses import dataclass, field, replace
from fractions import Fraction

import sympy as sp

from . import laws
from .laws import BASELINES, COUNT, COUNTS, DENSITIES, POSITIVE, RANGES, UNIT, Symbols, drawn
from .numerics import NAME, substituted
from .oracle import Cumulant, Density, Independent, Indexed, Normal

SMOOTH = BASELINES + DENSITIES
MOMENTS = ("mean", "variance")


@dataclass(frozen=True)
class Spelling:
    """Python source of a model. Its formulas take a point's values, and `more`, less `without`."""

    source: str
    more: dict = field(default_factory=dict)
    without: tuple[str, ...] = ()
    coordinates: str = ""


@dataclass(frozen=True)
class Declaration:
    """A model, another spelling that has the same information, and what can be asked of it.

    Without an `oracle` it is invalid, and must be refused. `packed` names the scalars that make
    up each vector or matrix argument, and `sequences` have N entries.
    """

    model: Spelling
    oracle: object = None
    questions: tuple[str, ...] = ()
    twin: Spelling | None = None
    sequences: dict = field(default_factory=dict)
    packed: dict = field(default_factory=dict)
    sizes: tuple[int, ...] = ()
    params: dict = field(default_factory=dict)
    given: dict = field(default_factory=dict)
    kind: str = ""
    seed: int = 0


def call(function, *arguments, **keywords):
    written = [
        f"**{{{name!r}: {value!r}}}" if keyword.iskeyword(name) else f"{name}={value!r}"
        for name, value in keywords.items()
        if value != ""
    ]
    return f"{function}({', '.join([*map(repr, arguments), *written])})"


def typed(s, law, by="pdf", **more):
    return call("sf.Model", **({by: getattr(law, by), "over": law.over} | s.clauses() | more))


def of_law(s, law, source=None, twin=None):
    """The declaration of a law that is neither truncated nor censored."""
    oracle = Density(law.pdf, law.cuts, tuple(s.params), law.is_discrete)
    has_fixed_support = law.over in laws.CUTS and len(law.cuts) == 2
    questions = (*MOMENTS, "entropy", *(("kl", "score") if has_fixed_support else ()))
    twin = Spelling(twin) if isinstance(twin, str) else twin
    return Declaration(Spelling(source or typed(s, law)), oracle, questions, twin)


def any_law(s):
    return drawn(s, s.pick([SMOOTH, SMOOTH, SMOOTH, COUNTS, laws.IRREGULAR]))


def generator(s):
    law = laws.generated(s)
    ways = s.rng.sample(["pdf", "cdf"], 2) if law.cdf else ["pdf"]
    twin = typed(s, law, ways[1]) if law.cdf and s.chance(0.25) else None
    return of_law(s, law, typed(s, law, ways[0]), twin)


def mixture(s):
    weight, one = s.slot("unit"), drawn(s, s.pick([SMOOTH, COUNTS]))
    if one.is_discrete and (one.over != COUNT or s.chance(0.6)):
        other = f"KroneckerDelta(x, {s.pick('0 0 0 1')})"
    else:
        other = drawn(s, SMOOTH + COUNTS, one.over).pdf
    return of_law(s, laws.mixed(weight, one, other))


def bijection(s):
    law = laws.generated(s) if s.chance(0.15) else drawn(s, SMOOTH)
    return of_law(s, laws.mapped(s, law), twin=typed(s, law))


def with_growing_exponentials(pdf):
    """As exp(x)/(exp(x) + 1)^2 stands for exp(-x)/(1 + exp(-x))^2."""
    names = {e: sp.Dummy(positive=True) for e in pdf.atoms(sp.exp)}
    turned = sp.together(pdf.xreplace({e: 1 / name for e, name in names.items()}))
    return turned.xreplace({name: sp.exp(-e.exp) for e, name in names.items()})


RESPELLINGS = {
    "logpdf": lambda pdf: sp.expand_log(sp.log(pdf)),
    "exponentials": with_growing_exponentials,
}


def respelling(s):
    law = any_law(s)
    way = s.pick("logpdf expand together powsimp factor_terms normalize factor exponentials")
    if way == "normalize":
        factor = s.pick([s.constant("shape"), f"exp({s.pick(s.params)})"])
        source = typed(s, replace(law, pdf=f"{factor}*({law.pdf})"), normalize=True)
        return of_law(s, law, source, typed(s, law))
    held = s.params | s.given
    names = {n: sp.Dummy(n, real=True, positive=r.usual[0] > 0 or None) for n, r in held.items()}
    names["x"] = sp.Dummy("x", real=True, positive=law.over in (POSITIVE, UNIT) or None)
    text = NAME.sub(lambda m: f"_{m[0]}" if m[0] in names else m[0], law.pdf)
    known = {f"_{n}": symbol for n, symbol in names.items()} | {"Gamma": sp.gamma, "Beta": sp.beta}
    pdf = sp.sympify(text, known)
    spelt = RESPELLINGS.get(way, getattr(sp, way, None))(pdf)
    text = re.sub(r"\b(gamma|beta)\(", lambda m: m[0].title(), str(spelt))
    keywords = {"logpdf" if way == "logpdf" else "pdf": re.sub(r"\b_", "", text)}
    source = call("sf.Model", **keywords, over=law.over, **s.clauses())
    return of_law(s, law, source, typed(s, law))


def special_value(s):
    s.most = max(s.most, 2)
    is_removable = s.chance(0.3)
    law = drawn(s, laws.REMOVABLE) if is_removable else s.pick([laws.generated, any_law])(s)
    held = s.given | (s.params if len(s.params) > 1 else {})
    names = [name for name in held if held[name].special]
    if not names:
        return of_law(s, law)
    name = min(names, key=lambda n: is_removable and held[n].usual[0] > 0)
    number, whole = s.pick(held[name].special), typed(s, law)
    later = whole + call(".fix", name) if name in s.params else whole
    s.params.pop(name, None), s.given.pop(name, None)
    # Just beside a removable singularity, the oracle finds the limit.
    near = law.substituted(**{name: "10^(-20)" if number == "0" else number})
    twin = Spelling(later, {name: float(Fraction(number))})
    return of_law(s, near, whole + call(".fix", **{name: number}), twin)


def limit(s):
    law = drawn(s, s.pick([SMOOTH, SMOOTH, COUNTS[:-2]]))
    whole, method = typed(s, law), s.pick("truncated censored")
    lower, upper = {UNIT: ("1/4 1/3 1/10", "1/2 3/4 9/10"), COUNT: ("1 1 2", "4 5 7")}.get(
        law.over, ("1/2 1 1/4", "2 3 3/2")
    )
    both = {"lower": s.pick(lower), "upper": s.pick(upper)}
    limits = {side: both[side] for side in s.pick([["lower"], ["upper"], list(both)])}
    if len(limits) == 1 and not law.is_discrete and s.chance(0.5):
        limits = dict.fromkeys(limits, s.known("unit" if law.over == UNIT else "scale"))
    # A truncated count keeps its limits, and a censored one merges them with the tails.
    shifted = law.is_discrete and ("upper" if method == "truncated" else "lower")
    inner = [f"{at} + {int(side == shifted)}" for side, at in limits.items()]
    cuts, kept = (law.cuts[0], *inner, law.cuts[1]), int("lower" in limits)
    oracle = Density(law.pdf, cuts, tuple(s.params), law.is_discrete, kept, method == "censored")
    return Declaration(Spelling(whole + call(f".{method}", **limits)), oracle, MOMENTS)


def reparametrisation(s):
    law = any_law(s)
    whole, old = typed(s, law), s.pick(s.params)
    maps = {
        "{} > 0": [("exp(X)", "real"), ("1/X", "scale"), ("X^2", "scale"), ("sqrt(X)", "shape")],
        "{}": [("log(X)", "scale"), ("sinh(X)", "real"), ("1 - 2*X", "real")],
        "0 < {} < 1": [("1/(1 + exp(-X))", "real"), ("X/(1 + X)", "scale"), ("exp(-X)", "scale")],
    }
    clause = s.params.pop(old).clause
    text, kind = s.pick(maps[clause])
    others = [name for name, r in s.params.items() if r.clause == clause == "{} > 0"]
    new = s.param(kind)
    text = text.replace("X", new)
    if others and s.chance(0.5):
        text = f"({text}){s.pick('* /')}{s.pick(others)}"
    source = whole + call(".reparametrize", {old: text}, params=RANGES[kind].clause.format(new))
    law = law.substituted(**{old: text})
    return of_law(s, law, source, typed(s, law))


def segment(s):
    law = drawn(s, SMOOTH + COUNTS)
    whole, old, s.params = typed(s, law), s.params, {}
    base = [Fraction(s.pick(r.constants)) for r in old.values()]
    steps = [s.pick([1, -1, Fraction(1, 2), *[0] * bool(j)]) for j in range(len(old))]
    room = [min(b, 1 - b) if 0 < b < 1 else b or 1 for b in base]
    direction, name = [step * r for step, r in zip(steps, room, strict=True)], s.param("small")
    lines = {n: f"({d})*{name} + ({b})" for n, d, b in zip(old, direction, base, strict=True)}
    source = whole + call(".segment", [*map(str, direction)], [*map(str, base)], param=name)
    return of_law(s, law.substituted(**lines), source)


def pair(s):
    """Two independent observations, of which the second is recorded with the first mixed in."""
    s.most = min(s.most, 3)
    one, other = (drawn(s, BASELINES[:5] + DENSITIES[:4], POSITIVE) for _ in range(2))
    old, slope, over = s.pick(
        [("y", "1", "y > 0"), ("y/x", "1/x", "y > 0"), ("y - x", "1", "y > x")]
    )
    pdf = f"({one.pdf})*({substituted(other.pdf, x=old)})*{slope}"
    oracle = Independent(tuple(Density(w.pdf, w.cuts, tuple(s.params)) for w in (one, other)))
    return Declaration(Spelling(typed(s, replace(one, pdf=pdf, over=f"x > 0, {over}"))), oracle)


def regression(s):
    s.most = min(s.most, 2)
    law = drawn(s, SMOOTH + COUNTS[:-2])
    old = s.pick(s.params)
    clause, covariate = s.params.pop(old).clause, s.pick(["z[i]", "z[i]", "i/3"])
    line = f"{s.param('small')} + {s.slot('small') if s.chance(0.5) else 1}*{covariate}"
    link = {"{} > 0": f"exp({line})", "{}": line, "0 < {} < 1": f"1/(1 + exp(-({line})))"}[clause]
    law = law.substituted(**{old: link})
    sequences = {"z": RANGES["real"]} if "z[i]" in link else {}
    given = ", ".join(filter(None, [s.clauses()["given"], "z[i]" * len(sequences)]))
    source = typed(s, law, given=given, index="i in 0..N-1")
    one = Density(law.pdf.replace("[i]", ""), law.cuts, tuple(s.params), law.is_discrete)
    return Declaration(
        Spelling(source), Indexed(one), ("entropy", "kl"), sequences=sequences, sizes=(2, 3)
    )


def signal(s):
    terms = ["{real}", "{real}*i", "{real}*i^2", "{real}*z[i]", "{scale}*{unit}^i"]
    terms += ["{scale}*exp(-{scale2}*i)", "{scale}*cos({angle}*i + {real})", "sin({angle}*i)"]
    terms += ["{scale}*exp({small}*z[i])", "{scale}*i/({scale2} + i)", "{real}*{signed}^i"]
    is_complex = s.chance(0.2)
    if is_complex:
        size, phase = s.filled(s.pick(["{scale}", "{scale}*{unit}^i"]), "{angle}*i + {real}")
        mean, means = f"{size}*exp(I*({phase}))", (f"{size}*cos({phase})", f"{size}*sin({phase})")
    else:
        mean = " + ".join(s.filled(term)[0] for term in s.rng.sample(terms, s.pick([1, 2, 2])))
        means = (mean,)
    (cov,) = s.filled(s.pick(["{scale}", "{scale}^2", "{scale}*(1 + i)", "exp({small}*i)"]))
    sequences = {"z": RANGES["real"]} if "z[i]" in mean else {}
    keywords = s.clauses() | {"index": "i in 0..N-1"}
    keywords["given"] = ", ".join(filter(None, [keywords["given"], "z[i]" * len(sequences)]))
    source = call("sf.Gaussian", mean=mean, cov=cov, **keywords, complex=is_complex or "")
    pdf = f"exp(-(x - ({mean}))^2/(2*{cov}))/sqrt(2*pi*{cov})"
    twin = Spelling(call("sf.Model", pdf=pdf, over="x", **keywords))
    entry = f"KroneckerDelta(i, j)*{cov}/{len(means)}"
    oracle = Normal(tuple(m.replace("[i]", "") for m in means), entry, tuple(s.params))
    sizes = (1, 2, 4, 5, 7)
    if is_complex or s.chance(0.5):
        sizes = (s.pick(sizes),)
        twin = Spelling(source + call(".fix", N=sizes[0]), without=("N",))
    return Declaration(Spelling(source), oracle, ("entropy", "kl"), twin, sequences, sizes=sizes)


def gaussian_vector(s):
    same, next_to = "KroneckerDelta(i, j)", "KroneckerDelta(Abs(i - j), 1)"
    structures = [
        ("{scale}*identity(N)", f"{{scale}}*{same}"),
        ("{scale}*ar1(N, {signed})", "{scale}*{signed}^Abs(i - j)"),
        ("ar1(N, {signed})/(1 - {signed}^2)", "{signed}^Abs(i - j)/(1 - {signed}^2)"),
        ("{scale}*identity(N) + {scale2}*ones(N)", f"{{scale}}*{same} + {{scale2}}"),
        ("(1 - {signed})*identity(N) + {signed}*ones(N)", f"(1 - {{signed}})*{same} + {{signed}}"),
        ("tridiagonal(N, bands=({scale}, {small}))", f"{{scale}}*{same} + {{small}}*{next_to}"),
        ("ar1(N, {unit}) + {scale}*identity(N)", f"{{unit}}^Abs(i - j) + {{scale}}*{same}"),
    ]
    cov, entry = s.filled(*s.pick(structures))
    level, slope = s.filled(s.pick(["{real}", "exp({real})", "{scale}^2"]), s.pick("0 {real2}"))
    has_slope = slope in s.params | s.given
    mean = f"{level}*ones(N, 1) + {slope}*z" if has_slope else level
    keywords = s.clauses()
    keywords["given"] = ", ".join(filter(None, [keywords["given"], "z in R(N)" * has_slope]))
    source = call("sf.Gaussian", mean=mean, cov=cov, **keywords)
    oracle = Normal((f"{level} + {slope}*z" if has_slope else level,), entry, tuple(s.params))
    found = Declaration(Spelling(source), oracle, ("entropy", "kl"), sizes=(1, 2, 3, 5, 6))
    if has_slope:
        return replace(found, sequences={"z": RANGES["real"]})
    if s.chance(0.4):
        return found
    size = s.pick([1, 2, 3])
    rows = [[substituted(entry, i=i, j=j) for j in range(size)] for i in range(size)]
    written = rows[0][0] if size == 1 else str(rows).replace("'", "")
    if set(s.params) - set(NAME.findall(cov if size > 1 else "")) - set(NAME.findall(level)):
        return found  # A single observation may not depend on every parameter.
    twin = Spelling(call("sf.Gaussian", mean=level, cov=written, **keywords), without=("N",))
    return replace(found, twin=twin, sizes=(size,))


def free_covariance(s):
    """A symmetric matrix as the parameter, against its lower triangle written out."""
    size, matrix = s.pick([1, 2, 2]), s.unused.pop()
    names = [s.param(kind) for kind in ["diagonal", "small", "diagonal"][: 2 * size - 1]]
    rows = [[names[i + j] for j in range(size)] for i in range(size)]
    factor, noise = s.pick([s.constant, s.known])("scale"), s.pick([0, 0, 1, 2])
    cov = f"{factor}*X" + f" + {noise}*identity(N)" * bool(noise)
    keywords = s.clauses() | {"params": f"{matrix} in PD(N)", "mean": "0"}
    source = call("sf.Gaussian", cov=cov.replace("X", matrix), **keywords)
    picked = " + ".join(f"KroneckerDelta(i + j, {k})*{name}" for k, name in enumerate(names))
    oracle = Normal(("0",), f"{factor}*({picked}) + {noise}*KroneckerDelta(i, j)", tuple(names))
    written = cov.replace("X", str(rows).replace("'", "")).replace("(N)", f"({size})")
    twin = Spelling(call("sf.Gaussian", mean="0", cov=written, **s.clauses()), {}, (matrix, "N"))
    model = Spelling(source, without=tuple(names), coordinates="vech")
    return Declaration(model, oracle, ("entropy",), twin, packed={matrix: rows}, sizes=(size,))


def simplex(s):
    """A law on the simplex or on counts, whose vector is a function of another, entry by entry."""
    names, vector = [s.param("real") for _ in range(s.pick([2, 3, 4]))], s.unused.pop()
    weight = s.pick(["exp(X)", "exp(2*X)", "(1 + X^2)", "log(1 + exp(X))"])
    canonical = [f"t{k}" for k in range(len(names))]
    if s.chance(0.5):
        draws = s.pick([1, 2, 5, "n"])
        if draws == "n":
            s.given["n"] = RANGES["count"]
        family, old, entry = call("sf.families.multinomial", draws, "K"), "p", "W/Y"
        text = f"{draws}*log({' + '.join(f'exp({t})' for t in canonical)})"
    else:
        family, old = call("sf.families.dirichlet", "K"), "a"
        entry = s.pick(["W", f"{s.constant('shape')}*W/Y", "W + Y"])
        text = " + ".join(f"loggamma({t})" for t in canonical)
        text += f" - loggamma({' + '.join(canonical)})"
    total = " + ".join(weight.replace("X", name) for name in names)
    maps = [substituted(entry, W=weight.replace("X", name), Y=total) for name in names]
    maps = [f"log({m})" for m in maps] if old == "p" else maps
    vector, index = "z" if vector == old else vector, s.pick("i i j")
    total = f"Sum({weight.replace('X', f'{vector}[{index}]')}, ({index}, 0, K - 1))"
    general = substituted(entry, W=weight.replace("X", f"{vector}[j]"), Y=total)
    source = family + call(".reparametrize", {f"{old}[j]": general}, f"{vector} in R(K)")
    oracle = Cumulant(text, tuple(names), dict(zip(canonical, maps, strict=True)))
    return Declaration(Spelling(source, without=tuple(names)), oracle, packed={vector: names})


def cumulant(s):
    """A sum of cumulants over the entries of a vector, against the same in scalars."""
    size = s.pick([1, 2, 3])
    kind, terms = s.pick(
        [
            ("real", ["exp(X)", "log(1 + exp(X))", "X^2/2", "log(cosh(X))", "cosh(X)"]),
            ("negative", ["-log(-X)", "-log(1 - exp(X))", "-sqrt(-X)", "-1/X", "exp(X)"]),
        ]
    )
    weight = s.known("shape") if s.chance(0.5) else s.constant("shape")
    term, outer = f"{weight}*({s.pick(terms)})", s.pick(["", "log(1 + Y)", "Y^2", "exp(Y)"])
    names, vector = [s.param(kind) for _ in range(size)], s.unused.pop()

    def whole(total):
        return " + ".join([total(term), *[outer.replace("Y", total("exp(X)"))] * bool(outer)])

    text = whole(lambda t: f"({' + '.join(t.replace('X', name) for name in names)})")
    scalar = Spelling(call("sf.ExponentialFamily", cumulant=text, **s.clauses()), {}, (vector,))
    oracle = Cumulant(text, tuple(names))
    if kind == "negative":
        return Declaration(scalar, oracle, ("mean",))
    text = whole(lambda t: f"Sum({t.replace('X', f'{vector}[i]')}, (i, 0, K - 1))")
    keywords = s.clauses() | {"params": f"{vector} in R(K)"}
    model = Spelling(call("sf.ExponentialFamily", cumulant=text, **keywords), {}, tuple(names))
    return Declaration(model, oracle, ("mean",), scalar, packed={vector: names})


def matrix_segment(s):
    size, matrix = s.pick([1, 2, 2, 3]), s.unused.pop()
    terms = ["trace(inv(-X))", "trace(X*X)", "exp(trace(X))", "-log(-trace(X))", "-logdet(-X)"]
    weight = s.known("shape") if s.chance(0.5) else s.constant("shape")
    text = f"-{weight}*logdet(-X)" + s.pick(
        ["", *(f" + {s.constant('scale')}*({t})" for t in terms)]
    )
    direction, base = ([[0] * size for _ in range(size)] for _ in range(2))
    for i in range(size):
        for j in range(i + 1):
            direction[i][j] = direction[j][i] = s.pick([-1, 1] if i == 0 else [-1, 0, 1])
            base[i][j] = base[j][i] = -s.pick([5, 6, 7]) if i == j else s.pick([-1, 0, 1])
    keywords = s.clauses() | {"params": f"{matrix} in -PD({s.pick(['d', size])})"}
    family = call("sf.ExponentialFamily", cumulant=text.replace("X", matrix), **keywords)
    name = s.param("small")
    line = f"({name}*matrix({direction}) + matrix({base}))"
    model = Spelling(family + call(".segment", direction, base, param=name))
    found = Declaration(model, Cumulant(text.replace("X", line), (name,)))
    if size > 1:
        return found
    text = text.replace("trace", "").replace("logdet", "log").replace("inv", "1/")
    keywords["params"] = f"{matrix} < 0"
    family = call("sf.ExponentialFamily", cumulant=text.replace("X", matrix), **keywords)
    return replace(found, twin=Spelling(family + call(".segment", *direction, *base, param=name)))


def invalid(s):
    fault = s.pick("mass mass negative support jump count cdf concave asymmetric")
    law = drawn(s, COUNTS) if fault == "count" else drawn(s, BASELINES, POSITIVE)
    name, factor = s.pick(s.params), s.pick("2 1/2 11/10 99/100")
    if fault == "mass":
        source = typed(s, replace(law, pdf=f"{s.pick([factor, name])}*({law.pdf})"))
    elif fault == "negative":
        tilt = f"1 + {s.pick('2 3 3/2')}*(1 - 2*({law.cdf}))"
        source = typed(s, replace(law, pdf=f"({tilt})*({law.pdf})"))
    elif fault == "support":
        end = s.param("scale")
        pdf = f"({law.pdf})/({substituted(law.survival, x=end)})"
        source = typed(s, replace(law, pdf=pdf, over=f"x > {end}"))
    elif fault == "jump":
        at = s.param("scale")
        pdf = f"Piecewise((2, x < {at}), (1, True))*({law.pdf})/(1 + {substituted(law.cdf, x=at)})"
        source = typed(s, replace(law, pdf=pdf))
    elif fault == "count":
        source = typed(s, replace(law, over=law.over.replace("0..", "1..")))
    elif fault == "cdf":
        above = max(Fraction(factor), 1 / Fraction(factor))  # below 1, the rest would be cured
        source = typed(s, replace(law, cdf=f"{above}*({law.cdf})"), "cdf")
    elif fault == "concave":
        text = s.pick(["log(X)", "sqrt(X)", "-exp(X)", "-X^2"]).replace("X", name)
        source = call("sf.ExponentialFamily", cumulant=f"{factor}*({text})", params=f"{name} > 0")
    else:
        cov = f"[[1 + {name}, {factor}], [0, 3]]"
        source = call("sf.Gaussian", mean="[0, 0]", cov=cov, params=f"{name} > 0")
    return Declaration(Spelling(source))


KINDS = {
    generator: 16,
    mixture: 8,
    bijection: 9,
    respelling: 8,
    special_value: 10,
    limit: 9,
    reparametrisation: 5,
    segment: 3,
    pair: 2,
    regression: 4,
    signal: 6,
    gaussian_vector: 6,
    free_covariance: 1,
    simplex: 2,
    cumulant: 3,
    matrix_segment: 3,
    invalid: 5,
}


def declaration(seed):
    s = Symbols(seed)
    (kind,) = s.rng.choices(list(KINDS), list(KINDS.values()))
    found = kind(s)
    return replace(found, params=s.params, given=s.given, kind=kind.__name__, seed=seed)
