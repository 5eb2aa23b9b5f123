from pathlib import Path
from typing import Annotated

import typer

from ..files.writing import locking
from ..formats.options import ReadOptions
from ..training import datasets
from .options import OUTPUT_HELP, Lang, file, reads_data


@reads_data
def convert(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="Annotated texts.")],
    output: Annotated[Path, typer.Argument(parser=file, help=OUTPUT_HELP)],
    lang: Lang = "en",
    *,
    options: ReadOptions,
) -> None:
    """Write annotated texts in the format that OUTPUT's extension names."""
    with locking(output):
        from ..extraction import conversion
        from ..pipes.loading import blank_pipeline

        conversion.convert(source, output, blank_pipeline(lang), options)


def fetch(
    name: Annotated[str, typer.Argument(help=", ".join(datasets.DATASETS))],
    split: Annotated[str, typer.Argument(help=", ".join(datasets.SPLITS))],
    output: Annotated[
        Path, typer.Argument(parser=file, help="The file to write, unless it exists.")
    ],
    source: Annotated[str, typer.Option(help="A local copy to use instead of downloading.")] = "",
) -> None:
    """Download and verify one file of a public benchmark."""
    datasets.fetch(name, split, output, source=Path(source) if source else None)
