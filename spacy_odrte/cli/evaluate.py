import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table

from ..formats.corpus import read_examples
from ..scoring.matching import Match
from ..workflows import evaluation
from ..workflows.pipelines import load_pipeline
from .console import track
from .options import GpuId, ModelArgument, Threshold


def evaluate(
    model: ModelArgument,
    data: Annotated[Path, typer.Argument(help="Annotated texts.")],
    match: Annotated[Match, typer.Option(help="What of a head and tail must agree.")] = "exact",
    typed: Annotated[bool, typer.Option("--typed", help="Require the entity types too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    threshold: Threshold = None,
    gpu_id: GpuId = -1,
) -> None:
    """Score a pipeline: micro precision, recall and F1, overall and for each relation."""
    nlp = load_pipeline(model, gpu_id=gpu_id, threshold=threshold)
    report = evaluation.evaluate(
        nlp, read_examples(data, nlp), match=match, typed=typed, track=track
    )
    if as_json:
        print(json.dumps(report))
    else:
        console = Console(markup=False, highlight=False, emoji=False)
        console.print(_table("Relation", report["per_relation"]))
        console.print(_table(f"Match: {match}", {"All triples": report}))


def _table(heading: str, rows: dict[str, dict[str, Any]]) -> Table:
    numbers = (Column(name, justify="right") for name in ("Precision", "Recall", "F1", "Gold"))
    table = Table(Column(heading, overflow="fold"), *numbers)
    for name, scores in rows.items():
        percentages = (f"{100 * scores[key]:.1f}" for key in ("precision", "recall", "f1"))
        table.add_row(name, *percentages, str(scores["gold"]))
    return table
