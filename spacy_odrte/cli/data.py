import json
from pathlib import Path
from typing import Annotated

import typer

from ..workflows import conversion, datasets, inspection
from ..workflows.pipelines import blank_pipeline
from .options import AsJson, Lang


def convert(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="Annotated texts.")],
    output: Annotated[Path, typer.Argument(help="A .jsonl, .json or .spacy file, or -.")],
    lang: Lang = "en",
) -> None:
    """Write annotated texts in the format that OUTPUT's extension names."""
    conversion.convert(source, output, blank_pipeline(lang))


def inspect(
    data: Annotated[Path, typer.Argument(help="Annotated texts.")],
    lang: Lang = "en",
    as_json: AsJson = False,
) -> None:
    """Count a data set's texts, relations and overlaps, and the entities that are hard to place."""
    report = inspection.inspect(data, blank_pipeline(lang))
    if as_json:
        print(json.dumps(report))
        return
    for section in ("texts", "relations", "patterns"):
        print(section.title())
        for name, number in report[section].items():
            print(f"{number:8}  {name}")
    print("Findings")
    for key, finding in report["findings"].items():
        example = f", such as {finding['example']}" if finding["count"] else ""
        print(f"{finding['count']:8}  {inspection.FINDINGS[key]}{example}")


def fetch(
    name: Annotated[str, typer.Argument(help=", ".join(datasets.DATASETS))],
    split: Annotated[str, typer.Argument(help=", ".join(datasets.SPLITS))],
    output: Annotated[Path, typer.Argument(help="The file to write, unless it exists.")],
    source: Annotated[str, typer.Option(help="A local copy to use instead of downloading.")] = "",
) -> None:
    """Download and verify one file of a public benchmark."""
    datasets.fetch(name, split, output, source=Path(source) if source else None)
