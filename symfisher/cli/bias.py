"""`symfisher bias`: the bias of the maximum likelihood estimator."""

from argparse import ArgumentParser, Namespace

from symfisher.cli import crlb, declaration, output

SUMMARY = "derive the term in 1/n of the bias of the maximum likelihood estimator"


def configure(parser: ArgumentParser) -> None:
    crlb.configure(parser)
    parser.set_defaults(n="n")


def run(options: Namespace) -> None:
    model, given = declaration.model_of(options)
    title = output.heading("Bias of the estimator of", options.target or model.params, options)
    output.show(model.mle_bias(crlb.target_of(options), options.n, given=given), title, options)
