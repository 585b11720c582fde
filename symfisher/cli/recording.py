"""The options that say what is recorded of a model's observations."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import symfisher as sf
from symfisher.cli.arguments import UsageError, text

if TYPE_CHECKING:
    from symfisher.model import Model

_OPTIONS = (
    ("truncate-below", "LIMIT", "lower values are never seen"),
    ("truncate-above", "LIMIT", "higher values are never seen"),
    ("censor-below", "LIMIT", "a lower value is recorded as this limit"),
    ("censor-above", "LIMIT", "a higher value is recorded as this limit"),
    ("grouped", "CUTS", 'only the interval between cuts is recorded: "0,c"'),
    ("censor-by", "FAMILY", "censor at an independent time from this family of the catalogue"),
    ("censor-quantile", "P", "stop a large test when this share has failed; results are per item"),
    ("items", "N", "the size of the sample for --first or --ranks"),
    ("first", "R", "only the R smallest of the items are recorded"),
    ("ranks", "LIST", 'only these ranks are recorded: "1,5,10"'),
    ("removals", "LIST", 'the items that are taken out at each failure: "2,0,3"'),
)


def configure(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "what is recorded", "They apply in this order. A value is a number or a new name."
    )
    for option, metavar, meaning in _OPTIONS:
        group.add_argument(f"--{option}", type=text, metavar=metavar, help=meaning)


def applied(model: Model, given: Any, options: Namespace) -> tuple[Model, Any]:
    """The model of the record. It takes over the known symbols, since a limit may use them."""
    if all(getattr(options, name.replace("-", "_")) is None for name, _, _ in _OPTIONS):
        return model, given
    plan = {way: getattr(options, way) for way in ("first", "ranks", "removals")}
    ways = sum(value is not None for value in plan.values())
    if ways > 1 or (options.removals is None and bool(ways) != (options.items is not None)):
        raise UsageError("Give --items with one of --first and --ranks, or give --removals.")
    limit = options.censor_by and sf.families.named(options.censor_by)()
    for method, arguments in (
        ("truncated", {"lower": options.truncate_below, "upper": options.truncate_above}),
        ("censored", {"lower": options.censor_below, "upper": options.censor_above}),
        ("grouped", {"cuts": options.grouped}),
        ("censored", {"upper": limit}),
        ("censored", {"quantile": options.censor_quantile}),
        ("order_statistics", {"n": options.items, **plan}),
    ):
        if any(value is not None for value in arguments.values()):
            model, given = getattr(model, method)(**arguments, given=given), None
    return model, None
