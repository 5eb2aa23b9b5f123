"""`docre` against a stock transformer component that only encodes the same documents.

python -m benchmarks.documents training/docred/document/model-best assets/docred/dev.jsonl
"""

import argparse
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import spacy
import transformers

from spacy_odrte.data.records import Record
from spacy_odrte.evaluation.optimization import optimize
from spacy_odrte.extraction.run import Extraction
from spacy_odrte.formats.reading import read_annotated

from .baselines import stock_pipeline
from .timing import WARM_UP, pipeline_rate, race, rate


def document_rate(model: str, records: list[Record], *, find_entities: bool) -> float:
    nlp = spacy.load(model)
    list(nlp.pipe(WARM_UP))
    return rate(Extraction(nlp, find_entities), records)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time docre against a stock transformer.")
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="documents with clusters")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    records = list(islice(read_annotated(arguments.data, spacy.vocab.Vocab()), arguments.count))
    timers = {"stock": lambda: pipeline_rate(stock_pipeline(), [each.text for each in records])}
    with tempfile.TemporaryDirectory() as rounded:
        optimize(arguments.model, Path(rounded))
        for suffix, model in (("", arguments.model), (", in int8", rounded)):
            for name, finds in (("gold entities", False), ("raw text", True)):
                timers[name + suffix] = partial(document_rate, model, records, find_entities=finds)
        race("`docre`", timers, ["stock"], arguments.rounds)


if __name__ == "__main__":
    main()
