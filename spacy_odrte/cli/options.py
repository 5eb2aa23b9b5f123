"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..choices import FORMATS, Match
from ..errors import UserError

OUTPUT_HELP = "A .jsonl, .json, .parquet, .spacy, .csv, .tsv, .ttl, .graphml or .html file, or -."

Format = Annotated[
    str | None,
    typer.Option("--from", help=f"The data's format, if not recognised: {', '.join(FORMATS)}."),
]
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
