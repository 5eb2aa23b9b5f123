import os
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UserError
from ..files.writing import locking
from ..formats.options import ReadOptions
from .console import track
from .options import Texts, reads_data


@reads_data
def annotate(
    source: Texts,
    output: Annotated[
        str, typer.Option("--output", "-o", help="A .onf or .spacy file, a folder, or -.")
    ] = "-",
    pipeline: Annotated[
        str | None, typer.Option(help="The spaCy pipeline for tags, parses and names.")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Add OntoNotes-style layers to English texts."""
    with locking(path := Path(output)):
        from ..extraction import annotation

        if output.endswith(("/", os.sep)):  # a folder, even if its name has a dot
            path.mkdir(exist_ok=True)
        annotation.annotate(source, path, options=options, pipeline=pipeline, track=track)


def download(
    source: Annotated[
        Path | None, typer.Option(help="A folder with the resources or their zip files.")
    ] = None,
) -> None:
    """Get what `annotate` lacks: an English pipeline, WordNet and PropBank's frames."""
    from ..ontonotes import resources

    if problems := resources.install(source):
        raise UserError("\n".join(problems))
