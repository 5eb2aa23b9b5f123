"""Arguments that several commands share."""

import inspect
import json
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..choices import Match
from ..errors import UserError
from ..formats.options import BlankTexts, Merge, ReadOptions
from ..formats.registry import FORMATS, OUTPUT_SUFFIXES

OUTPUT_HELP = f"A {', '.join(OUTPUT_SUFFIXES)} file, or -."

ModelArgument = Annotated[str, typer.Argument(help="A trained pipeline: a folder or a package.")]
Texts = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="Text, JSON Lines, CSV, Parquet, a folder, or - for standard input."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
FindEntities = Annotated[
    bool, typer.Option("--find-entities", help="Have docre ignore the data's own clusters.")
]
GpuId = Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")]
Lang = Annotated[str, typer.Option(help="The texts' language, as a spaCy language code.")]
Threshold = Annotated[
    float | None, typer.Option(min=0, max=1, help="Use this instead of the pipeline's threshold.")
]
SchemaFile = Annotated[
    Path | None, typer.Option("--schema", help="A YAML or JSON file of the wanted relations.")
]
Encoder = Annotated[str | None, typer.Option(help="A Hugging Face model or folder.")]
Epochs = Annotated[int, typer.Option(min=0, help="0 suits the size of the data.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override the config: training.dropout=0.2."),
]
MatchRule = Annotated[
    Match | None,
    typer.Option(help="What of a head and tail must agree. Default: exact, or cluster for docre."),
]


def file(name: str | Path) -> Path:
    """Parse the name of an output file. Typer shows this function's name as the value's type."""
    if str(name).endswith(("/", os.sep)) or (str(name) != "-" and os.path.isdir(name)):
        raise typer.BadParameter(f"{name} is a folder. Add a file's name to it.")
    return Path(name)


def _read_options(
    format: Annotated[
        str | None,
        typer.Option("--from", help=f"The data's format, if not recognised: {', '.join(FORMATS)}."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=HEADING", help="Name a column: text=Sentence. Repeatable."),
    ] = None,
    negative_label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help='A label that means "no relation". Repeatable.'),
    ] = None,
    blank_texts: Annotated[
        BlankTexts,
        typer.Option(help="How to read texts without a relation. auto skips long runs of them."),
    ] = "auto",
    merge: Annotated[
        Merge, typer.Option(help="Keep what half of a text's annotators marked, or what any did.")
    ] = "vote",
    annotated_for: Annotated[
        list[str] | None,
        typer.Option(metavar="RELATION", help="The data marks only this relation. Repeatable."),
    ] = None,
) -> ReadOptions:
    columns = {
        role.strip().lower(): name for role, _, name in (c.partition("=") for c in column or ())
    }
    return ReadOptions.of(format, columns, negative_label, blank_texts, merge, annotated_for)


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `_read_options`, which it receives as one, `options`."""
    own = inspect.signature(command).parameters
    shared = inspect.signature(_read_options).parameters

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        options = _read_options(**{name: arguments.pop(name) for name in shared})
        command(**arguments, options=options)

    parameters = [each for each in (*own.values(), *shared.values()) if each.name != "options"]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    from ..training.loop import check_setting

    overrides = dict(map(_parse_setting, settings or ()))
    for key in overrides:
        check_setting(key)
    return overrides


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if not equals or "." not in key:
        raise UserError(f"--set takes SECTION.KEY=VALUE, such as system.seed=1, not {setting!r}.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value
