import json
from collections import Counter
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import UserError
from ..files.paths import kind_of
from ..formats.options import ReadOptions
from .console import print_table, track
from .options import (
    AsJson,
    FindEntities,
    GpuId,
    MatchRule,
    ModelArgument,
    Threshold,
    file,
    reads_data,
)

SECTIONS = {
    "per_relation": "Relation",
    "per_reach": "Sentences",
    "per_pattern": "Overlap",
    "per_triple_count": "Triples in the text",
    "per_subtask": "Sub-task",
    "calibration": "Score near",
}
SHARES = ("precision", "recall", "f1")
COLUMNS = (*SHARES, "gold", "predicted", "texts")


@reads_data
def evaluate(
    model: ModelArgument,
    data: Annotated[Path, typer.Argument(help="Annotated texts.")],
    match: MatchRule = None,
    typed: Annotated[bool, typer.Option("--typed", help="Require the entity types too.")] = False,
    analyses: Annotated[
        bool,
        typer.Option("--analyses", help="Add scores by overlap, triple count, sub-task and score."),
    ] = False,
    errors: Annotated[
        bool, typer.Option("--errors", help="List each missed and each wrong triple.")
    ] = False,
    html: Annotated[
        Path | None,
        typer.Option(parser=file, help="Write a page that compares predictions with gold."),
    ] = None,
    train: Annotated[
        Path | None, typer.Option(help="The training data, whose facts Ign F1 leaves out.")
    ] = None,
    find_entities: FindEntities = False,
    as_json: AsJson = False,
    threshold: Threshold = None,
    gpu_id: GpuId = -1,
    *,
    options: ReadOptions,
) -> None:
    """Score a pipeline: micro precision, recall and F1, overall and for each relation."""
    from ..evaluation import report as evaluation
    from ..formats.corpus import read_examples
    from ..pipes.loading import load_pipeline

    if html is not None and kind_of(html) not in (".html", ".htm"):
        raise UserError(f"{html}: --html writes a page. Give a name that ends in .html.")
    nlp = load_pipeline(model, gpu_id=gpu_id, threshold=threshold)
    examples = read_examples(data, nlp, options)
    report = evaluation.evaluate(
        nlp,
        examples,
        match=match,
        typed=typed,
        analyses=analyses,
        errors=errors,
        page=html,
        find_entities=find_entities,
        train=None if train is None else read_examples(train, nlp, options),
        track=track,
    )
    if as_json:
        print(json.dumps(report))
        return
    _print_errors(report.get("errors", []))
    for key, heading in SECTIONS.items():
        if report.get(key):
            _print_scores(heading, report[key])
    totals = {"All triples": report}
    if report.get("gold_entities") is False:
        totals["Any mention"] = report["any_mention"] | {"texts": report["texts"]}
    given = ", with the gold entities" * report.get("gold_entities", False)
    _print_scores(f"Match: {report['match']}{given}", totals)
    if "ign_f1" in report:
        official, thesis = (100 * report[key] for key in ("ign_f1", "thesis_ign_f1"))
        print(f"Ign F1: {official:.1f}. The thesis's Ign F1: {thesis:.1f}.")


def _print_scores(heading: str, rows: dict[str, dict[str, Any]]) -> None:
    keys = [key for key in COLUMNS if key in next(iter(rows.values()))]
    lines = (
        [name, *(f"{100 * row[k]:.1f}" if k in SHARES else str(row[k]) for k in keys)]
        for name, row in rows.items()
    )
    print_table([heading, *map(str.title, keys)], lines)


def _print_errors(errors: list[dict[str, Any]]) -> None:
    for text, own in groupby(errors, key=itemgetter("text")):
        print(repr(text))
        for error in own:
            score = "" if error["score"] is None else f" {error['score']:.2f}"
            print(f"  {error['side']:6} {error['triple']}{score}  [{error['kind']}]")
    kinds = Counter((error["side"], error["kind"]) for error in errors)
    for (side, kind), number in kinds.most_common():
        print(f"{number:6} {side}: {kind}")
