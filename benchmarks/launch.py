"""Starting an experiment with the options, notices and errors of the `odrte` command."""

import argparse
from collections.abc import Callable

import transformers

from spacy_odrte.cli.console import show_notices
from spacy_odrte.errors import UserError


def launch(run: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--size", choices=("small", "full"), default="small")
    parser.add_argument("--encoder", help="Use this instead of the size's own.")
    parser.add_argument("--epochs", type=int, default=0)
    parser.add_argument("--gpu-id", type=int, default=-1)
    show_notices()
    transformers.logging.set_verbosity_error()
    try:
        run(parser.parse_args())
    except UserError as error:
        raise SystemExit(f"Error: {error}") from error
