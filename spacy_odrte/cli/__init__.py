"""The `odrte` command. Each command imports its work flow when it runs, so that help is quick."""

import typer

from ..errors import UserError
from ..files.terminal import printable
from .annotate import annotate, download
from .compare import compare
from .console import notices, show_notices
from .data import convert, fetch
from .evaluate import evaluate
from .extract import extract
from .inspect import inspect
from .optimize import optimize
from .train import train

app = typer.Typer(
    help="Extract (head, relation, tail) triples from text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    train,
    extract,
    evaluate,
    convert,
    inspect,
    optimize,
    annotate,
    download,
    compare,
    fetch,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    show_notices()
    try:
        app(arguments, prog_name="odrte")
    except (UserError, OSError) as error:
        notices.print(printable(f"Error: {error}"), style="red")
        raise SystemExit(1) from error
