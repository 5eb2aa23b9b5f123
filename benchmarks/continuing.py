"""What happens to a relation when part of the data is not annotated for it.

    python -m benchmarks.continuing assets/conll04/{train,test}.jsonl Kill training/continuing

`add` trains without the relation, and then continues on texts that are annotated for it alone.
`mix` trains on fully annotated texts, with and without as many that leave the relation out.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import srsly

from spacy_odrte.evaluation.report import evaluate
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.pipes.loading import load_pipeline
from spacy_odrte.training.loop import train
from spacy_odrte.training.presets import continue_from, load_preset

from .timing import print_table

COUNT = 200


def keeping(record: dict[str, Any], relations: set[str]) -> dict[str, Any]:
    """Return a record as annotators who looked only for `relations` would have left it."""
    triples = [triple for triple in record["triples"] if triple["relation"] in relations]
    return {"text": record["text"], "triples": triples}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure training on partly annotated data.")
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("relation")
    parser.add_argument("output", type=Path)
    parser.add_argument("--parts", nargs="+", choices=["add", "mix"], default=["add", "mix"])
    arguments = parser.parse_args()
    records, relation = list(srsly.read_jsonl(arguments.train)), arguments.relation
    random.Random(0).shuffle(records)
    others = {triple["relation"] for record in records for triple in record["triples"]} - {relation}
    arguments.output.mkdir(parents=True, exist_ok=True)
    rows = []

    def run(name: str, data: list[dict[str, Any]], start: Path | None = None) -> Path:
        srsly.write_jsonl(path := arguments.output / f"{name}.jsonl", data)
        config = load_preset("fast") if start is None else continue_from(str(start), None, {})
        model = train(config, path, arguments.output / name, resume=True)
        nlp = load_pipeline(str(model))
        scores = evaluate(nlp, read_examples(arguments.test, nlp))["per_relation"]
        correct, gold, predicted = (
            sum(scores[other][key] for other in others & scores.keys())
            for key in ("correct", "gold", "predicted")
        )
        figures = 100 * scores[relation]["f1"], 200 * correct / (gold + predicted)
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
        return model

    if "add" in arguments.parts:
        old = run(
            "before", [r | {"triples": keeping(r, others)["triples"]} for r in records[COUNT:]]
        )
        run("continued", [keeping(record, {relation}) for record in records[:COUNT]], old)
    if "mix" in arguments.parts:
        whole, partial = records[:COUNT], [keeping(r, others) for r in records[COUNT : 2 * COUNT]]
        run("alone", whole)
        run("mixed", whole + partial)
        run("declared", whole + [record | {"annotated_for": sorted(others)} for record in partial])
    print_table(["model", f"F1 of {relation}", "F1 of the others"], rows)


if __name__ == "__main__":
    main()
