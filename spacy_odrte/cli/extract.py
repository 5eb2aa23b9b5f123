import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import UserError
from ..files.paths import STDIN, kind_of
from ..files.writing import locking
from ..formats.options import ReadOptions
from ..progress import untracked
from .console import track
from .options import (
    OUTPUT_HELP,
    FindEntities,
    GpuId,
    ModelArgument,
    SchemaFile,
    Texts,
    Threshold,
    file,
    reads_data,
)


@reads_data
def extract(
    model: ModelArgument,
    source: Texts,
    output: Annotated[Path, typer.Option("--output", "-o", parser=file, help=OUTPUT_HELP)] = STDIN,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Refuse to start over if a stopped run cannot be continued."),
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Stop at the first bad record.")] = False,
    find_entities: FindEntities = False,
    submission: Annotated[
        bool, typer.Option("--submission", help="Write the result.json that DocRED is scored by.")
    ] = False,
    threshold: Threshold = None,
    schema_file: SchemaFile = None,
    gpu_id: GpuId = -1,
    ray: Annotated[
        bool, typer.Option("--ray", help="Use the Ray cluster at RAY_ADDRESS, or this machine.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The most workers for --ray. Default: one a CPU.")
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Write each text with its triples."""
    with locking(output):
        from ..extraction import run as extraction
        from ..extraction.ray_run import Workers
        from ..extraction.sources import Source
        from ..extraction.writing import output_type
        from ..formats.research.docred import write_submission
        from ..formats.schema_file import read_schema
        from ..pipes.loading import load_pipeline

        output_type(output)
        if submission and (find_entities or kind_of(output) not in ("", ".json")):
            raise UserError("A submission is a .json file, and is for DocRED's own entities.")
        texts = Source(source, output, options, strict=strict)
        if workers and not ray:
            raise UserError("--workers counts Ray's workers. Add --ray.")
        if ray and not texts.can_be_read_again:
            raise UserError("--ray needs a file or a folder as its input, not a pipe.")
        schema = None if schema_file is None else read_schema(schema_file)
        nlp = load_pipeline(model, gpu_id=-1 if ray else gpu_id, threshold=threshold, schema=schema)
        # A bar would be drawn over results that go to the same terminal.
        tracker = untracked if output == STDIN and sys.stdout.isatty() else track
        extraction.run(
            nlp,
            texts,
            output,
            resume=resume,
            find_entities=find_entities,
            writer=write_submission if submission else None,
            track=tracker,
            workers=Workers(model, workers, gpu_id >= 0, threshold, find_entities, schema)
            if ray
            else None,
        )
