from pathlib import Path
from typing import Annotated

import typer

from ..errors import UserError
from ..files.paths import STDIN
from .console import track
from .options import Format, Texts


def annotate(
    source: Texts,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .onf or .spacy file, a folder, or -.")
    ] = STDIN,
    format: Format = None,
    pipeline: Annotated[
        str | None, typer.Option(help="The spaCy pipeline for tags, parses and names.")
    ] = None,
) -> None:
    """Add OntoNotes-style layers to English texts."""
    from ..extraction import annotation

    annotation.annotate(source, output, format=format, pipeline=pipeline, track=track)


def download(
    source: Annotated[
        Path | None, typer.Option(help="A folder with the resources or their zip files.")
    ] = None,
) -> None:
    """Get what `annotate` lacks: an English pipeline, WordNet and PropBank's frames."""
    from ..ontonotes import resources

    if problems := resources.install(source):
        raise UserError("\n".join(problems))
