import sys
from pathlib import Path
from typing import Annotated

import typer

from ..formats.files import STDIN
from ..workflows.reporting import untracked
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
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at the first bad record.")] = False,
    threshold: Threshold = None,
    gpu_id: GpuId = -1,
) -> None:
    """Write each text with its triples."""
    from ..workflows import extraction
    from ..workflows.pipelines import load_pipeline
    from ..workflows.writing import check_output

    check_output(output)
    texts = extraction.Source(source, output, format, strict=strict)
    nlp = load_pipeline(model, gpu_id=gpu_id, threshold=threshold)
    # A bar would be drawn over results that go to the same terminal.
    tracker = untracked if output == STDIN and sys.stdout.isatty() else track
    extraction.run(nlp, texts, output, resume=resume, track=tracker)
