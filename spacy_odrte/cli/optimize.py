import json
from pathlib import Path
from typing import Annotated

import typer

from ..errors import logger
from ..files.writing import locking
from ..formats.options import ReadOptions
from .options import AsJson, ModelArgument, reads_data


@reads_data
def optimize(
    model: ModelArgument,
    output: Annotated[Path, typer.Argument(help="The folder for the new pipeline.")],
    dev: Annotated[
        Path | None, typer.Option(help="Annotated texts on which to compare F1 and speed.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a pipeline in the output folder.")
    ] = False,
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Write a copy of a pipeline whose encoder runs in int8, for speed on a CPU."""
    with locking(output):
        from ..evaluation import optimization

        report = optimization.optimize(
            model, output, dev_path=dev, options=options, overwrite=overwrite
        )
    logger.info("Wrote %s.", output)
    if as_json:
        print(json.dumps(report))
    elif report:
        (f1, rate), (new_f1, new_rate) = (each.values() for each in report.values())
        print(f"F1: {100 * f1:.1f} to {100 * new_f1:.1f} ({100 * (new_f1 - f1):+.1f})")
        print(f"Texts a second: {rate:.0f} to {new_rate:.0f} ({new_rate / rate:.1f} times)")
