import sys
from pathlib import Path
from typing import Annotated

import typer

from ..formats.files import STDIN
from .console import track
from .options import OUTPUT_HELP, Format, GpuId, ModelArgument, Threshold


def extract(
    model: ModelArgument,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A text file, JSON Lines, CSV, a folder, or - for standard input."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help=OUTPUT_HELP)] = STDIN,
    format: Format = None,
    threshold: Threshold = None,
    gpu_id: GpuId = -1,
) -> None:
    """Write each text with its triples."""
    from ..workflows import extraction
    from ..workflows.pipelines import load_pipeline
    from ..workflows.writing import check_output, write_records

    check_output(output)
    texts = extraction.input_texts(source, output, format)
    nlp = load_pipeline(model, gpu_id=gpu_id, threshold=threshold)
    records = extraction.extract(nlp, texts)
    # A bar would be drawn over results that go to the same terminal.
    if not (output == STDIN and sys.stdout.isatty()):
        records = track(records, "Extracting", None)
    write_records(records, output, nlp)
