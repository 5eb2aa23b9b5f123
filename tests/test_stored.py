"""What earlier releases saved opens with the same results. Never remake the files in `stored/`."""

import shutil
from pathlib import Path

import pytest
import spacy

from spacy_odrte.errors import UserError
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


def test_a_newer_format_is_refused(saved_model, tmp_path):
    nlp = spacy.load(saved_model)
    nlp.get_pipe("odrte").cfg["format"] += 1
    nlp.to_disk(tmp_path)
    with pytest.raises(UserError, match="Upgrade"):
        spacy.load(tmp_path)
    with pytest.raises(UserError, match="Upgrade"):
        spacy.load(saved_model).from_bytes(nlp.to_bytes())


def test_weights_can_be_read_by_whoever_can_read_the_rest(saved_model):
    assert len({file.stat().st_mode for file in (saved_model / "odrte").iterdir()}) == 1


def test_a_pipeline_without_its_weights_does_not_load(saved_model, tmp_path):
    shutil.copytree(saved_model, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(OSError, match="weights-0"):
        spacy.load(tmp_path / "copy")
