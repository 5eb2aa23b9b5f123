"""Score a pipeline on single texts, and on the same texts joined into documents.

    python -m benchmarks.run_together training/conll04/accurate/model-best assets/conll04/test.jsonl

Triples are matched by their offsets, so that both ways count the same ones.
"""

import argparse
from pathlib import Path

from spacy_odrte.data.records import Mention, Record
from spacy_odrte.evaluation.report import evaluate
from spacy_odrte.formats.corpus import example_of, read_records
from spacy_odrte.pipes.loading import load_pipeline


def join(records: list[Record]) -> Record:
    def moved(mention: Mention, shift: int) -> Mention:
        if mention.start is None:
            return mention
        return mention._replace(start=mention.start + shift, end=mention.end + shift)

    facts, shift = [], 0
    for record in records:
        facts += [
            f._replace(head=moved(f.head, shift), tail=moved(f.tail, shift)) for f in record.facts
        ]
        shift += len(record.text) + 1
    return Record(records[0].place, " ".join(record.text for record in records), facts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score texts alone and run together.")
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--texts", type=int, default=25, help="texts in a document")
    arguments = parser.parse_args()
    nlp = load_pipeline(arguments.model)
    records = [each for each in read_records(arguments.data, nlp.vocab) if each.facts is not None]
    for size in (1, arguments.texts):
        documents = [join(records[start : start + size]) for start in range(0, len(records), size)]
        report = evaluate(nlp, [example_of(each, nlp) for each in documents], match="span")
        scores = ", ".join(
            f"{key} {100 * report[key]:.1f}" for key in ("precision", "recall", "f1")
        )
        print(f"{size} to a document: {scores}")


if __name__ == "__main__":
    main()
