"""Arguments that several commands share."""

from typing import Annotated

import typer

from ..choices import FORMATS

OUTPUT_HELP = "A .jsonl, .json, .spacy, .csv, .tsv, .ttl, .graphml or .html file, or -."

Format = Annotated[
    str | None,
    typer.Option("--from", help=f"The data's format, if not recognised: {', '.join(FORMATS)}."),
]
ModelArgument = Annotated[str, typer.Argument(help="A trained pipeline: a folder or a package.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
GpuId = Annotated[int, typer.Option(help="The GPU to use, or -1 for the CPU.")]
Lang = Annotated[str, typer.Option(help="The texts' language, as a spaCy language code.")]
Threshold = Annotated[
    float | None, typer.Option(min=0, max=1, help="Use this instead of the pipeline's threshold.")
]
