"""What earlier releases saved opens with the same results. Never remake the files in `stored/`."""

from pathlib import Path

import pytest
import spacy

from spacy_odrte.formats.reading import read_annotated
from spacy_odrte.formats.records import Record

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["triples.jsonl", "triples.spacy"])
def test_a_stored_pipeline_still_predicts_its_stored_output(folder, name):
    nlp = spacy.load(folder / "pipeline")
    saved_again = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    records = list(read_annotated(folder / name, nlp.vocab))
    assert [record.fields["id"] for record in records] == list(range(11))
    for pipeline in (nlp, saved_again):
        for record in records:
            facts = Record.of(pipeline(record.text), "", {}).facts
            assert [fact[:3] for fact in facts] == [fact[:3] for fact in record.facts]
            scores = [fact.score for fact in record.facts]
            assert [fact.score for fact in facts] == pytest.approx(scores, abs=1e-4)
