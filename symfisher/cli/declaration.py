"""The options that declare a model, which every subcommand about a model shares."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import symfisher as sf
from symfisher.cli import recording, regression
from symfisher.cli.arguments import UsageError, text

if TYPE_CHECKING:
    from symfisher.model import Model

_LAWS = {
    "pdf": "the density, or the mass function of an integer observation (the default)",
    "logpdf": "the logarithm of the density",
    "cdf": "the distribution function",
    "survival": "the chance of a value above the observation",
    "hazard": "the hazard function of a lifetime",
    "probabilities": 'the chances of the outcomes 0, 1, ...: "[p, 1 - p]"',
    "loglik": "the log-likelihood, which may lack terms free of the parameters",
}
_EXPONENTIAL_FAMILIES = {
    "cumulant": "the cumulant function of an exponential family, in its canonical parameters",
    "variance": "the variance function of an exponential family, in its mean",
}
_PROCESSES = {"intensity": "the intensity of a Poisson process, over the window --index"}
_SERIES = {
    "spectrum": "the spectrum of a Gaussian series, in the frequency --over (default: w)",
    "transitions": 'the matrix of a Markov chain: "[[1 - a, a], [b, 1 - b]]"',
}
_WAYS = _LAWS | _EXPONENTIAL_FAMILIES | _PROCESSES | _SERIES
_NAME = re.compile(r"[^\W\d][\w .-]*")  # wide enough for slips such as "log-normal"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", type=text, help="a density, or a name from `symfisher families`"
    )
    ways = parser.add_argument_group(
        "ways to declare", "Each takes the expression, or says what the positional one is."
    ).add_mutually_exclusive_group()
    for way, meaning in _WAYS.items():
        ways.add_argument(f"--{way}", nargs="?", const="", type=text, metavar="EXPR", help=meaning)
    gaussian = parser.add_argument_group("a Gaussian", "These take the place of a density.")
    gaussian.add_argument("--mean", type=text, metavar="EXPR", help="its mean (default: 0)")
    gaussian.add_argument("--cov", type=text, metavar="EXPR", help="its variance or covariance")
    gaussian.add_argument(
        "--complex", action="store_true", help="circular noise, with I as the imaginary unit"
    )
    chain = parser.add_argument_group("a chain", "These make the density that of a Markov step.")
    chain.add_argument("--previous", type=text, metavar="DOMAIN", help="the value before the step")
    chain.add_argument("--stationary", type=text, metavar="EXPR", help="the density of that value")
    symbols = parser.add_argument_group("symbols", "These options may be repeated.")
    for option, metavar, meaning in (
        ("--over", "DOMAIN", 'the observation and its support: "x > 0", "x in 0..n"'),
        ("--params", "DOMAIN", 'the unknowns, in the order of the matrix: "mu, sigma > 0"'),
        ("--given", "DOMAIN", 'known symbols: "r > 0"'),
        ("--where", "NAME=EXPR", 'an abbreviation in the expression: "z=(x - mu)/sigma"'),
        ("--fix", "NAME[=VALUE]", "make a parameter known, or give it or a known symbol a value"),
    ):
        symbols.add_argument(option, action="append", type=text, metavar=metavar, help=meaning)
    parser.add_argument(
        "--index",
        type=text,
        metavar="RANGE",
        help='where the observations lie: "i in 0..N-1" with --given "z[i]", "0 < t < T", "x, y"',
    )
    parser.add_argument("--normalize", action="store_true", help="derive the missing constant")
    recording.configure(parser)
    regression.configure(parser)


def model_of(options: Namespace) -> tuple[Model, Any]:
    """The model, and the known symbols that it does not hold, to be passed to its methods."""
    model, given = _declared(options)
    model, given = recording.applied(model, given, options)
    return _fixed(regression.applied(model, options), options.fix), given


def _declared(options: Namespace) -> tuple[Model, Any]:
    way = next((way for way in _WAYS if getattr(options, way) is not None), None)
    given = _joined(options.given)
    is_gaussian = options.mean or options.cov or options.complex
    if (options.previous or options.stationary) and (is_gaussian or way not in (None, "pdf")):
        raise UsageError("--previous and --stationary go with the density of a step.")
    if is_gaussian:
        return _gaussian(options, given), None
    if way is None and _names_a_family(options):
        family = sf.families.named(options.model)
        _refuse(
            options,
            ("over", "params", "index", "normalize", "where", "previous", "stationary"),
            f"the family {family.name}",
        )
        return family(), given
    return _typed(way or "pdf", options, given), None


def _names_a_family(options: Namespace) -> bool:
    if options.params:
        return any(entry.name == options.model for entry in sf.families.search())
    return bool(_NAME.fullmatch(options.model or ""))


def _typed(way: str, options: Namespace, given: str | None) -> Model:
    expression = getattr(options, way) or options.model
    if not expression:
        raise UsageError("Give an expression, or the name of a family such as weibull_min.")
    if getattr(options, way) and options.model:
        raise UsageError(
            f'There are two expressions, "{expression}" and "{options.model}". '
            "Keep one, and put quotes round it if it has spaces."
        )
    declaration: dict[str, Any] = {way: expression, "params": _params(options), "given": given}
    declaration["where"] = _abbreviations(options)
    if way in _SERIES or options.previous or options.stationary:
        return _series(declaration, options)
    if way in _LAWS:
        over = _joined(options.over)
        return sf.Model(**declaration, over=over, index=options.index, normalize=options.normalize)
    if way in _PROCESSES:
        _refuse(options, ("over", "normalize"), f"--{way}")
        if not options.index:
            raise UsageError('Give the window of the points, as in --index "0 < t < T".')
        return sf.PoissonProcess(**declaration, index=options.index)
    _refuse(options, ("over", "index", "normalize"), f"--{way}")
    return sf.ExponentialFamily(**declaration)


def _series(declaration: dict[str, Any], options: Namespace) -> Model:
    _refuse(options, ("index", "normalize"), "a series")
    over = _joined(options.over)
    if "spectrum" in declaration:
        return sf.Stationary(**declaration, over=over or "w")
    step = {"previous": options.previous, "stationary": options.stationary}
    return sf.Markov(**declaration, over=over, **step)


def _gaussian(options: Namespace, given: str | None) -> Model:
    if options.model or any(getattr(options, way) is not None for way in _WAYS):
        raise UsageError("--mean and --cov declare a Gaussian, so give no other model or density.")
    _refuse(options, ("normalize",), "--mean and --cov")
    if not options.cov:
        raise UsageError('Give the variance or the covariance, as in --cov "sigma^2".')
    return sf.Gaussian(
        mean=options.mean or 0,
        cov=options.cov,
        params=_params(options),
        given=given,
        index=options.index,
        over=_joined(options.over),
        where=_abbreviations(options),
        complex=options.complex,
    )


def _params(options: Namespace) -> str | None:
    if not options.params and options.command == "law":
        return None
    if not options.params:
        raise UsageError('Name the parameters, as in --params "mu, sigma > 0".')
    return ", ".join(options.params)


def _abbreviations(options: Namespace) -> dict[str, str] | None:
    clauses = [clause.partition("=") for clause in options.where or ()]
    found = {name.strip(): meaning for name, _, meaning in clauses if meaning.strip()}
    if len(found) < len(clauses):
        raise UsageError('--where defines each name once, as in --where "z=(x - mu)/sigma".')
    return found or None


def _refuse(options: Namespace, names: tuple[str, ...], declared_by: str) -> None:
    for name in names:
        if getattr(options, name):
            remedy = "Use --fix to make a parameter known." if name == "params" else "Leave it out."
            raise UsageError(f"--{name} does not go with {declared_by}. {remedy}")


def _fixed(model: Model, arguments: list[str] | None) -> Model:
    if not arguments:
        return model
    # A comma inside brackets belongs to a value, as in a=beta(2, 3).
    clauses = [c.partition("=") for c in re.split(r",(?![^(]*\))", ",".join(arguments))]
    names = [name.strip() for name, _, _ in clauses]
    if "" in names or len(set(names)) < len(names):
        raise UsageError("--fix takes each name once, as in --fix loc,scale=1.")
    values = {name.strip(): value for name, equals, value in clauses if equals}
    return model.fix(*(name for name in names if name not in values), **values)


def _joined(clauses: list[str] | None) -> str | None:
    return ", ".join(clauses) if clauses else None
