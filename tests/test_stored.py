"""What earlier releases saved opens with the same results. Never remake the files in `stored/`."""

import shutil
from pathlib import Path

import pytest
import spacy
import torch
from thinc.api import Adam

from spacy_odrte.data.records import Record
from spacy_odrte.errors import UserError
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.formats.reading import read_annotated
from spacy_odrte.networks.tables.tensors import Batch
from spacy_odrte.training.run_folder import RunFolder

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


def unscored(fact):
    return fact._replace(score=None, evidence=[*map(tuple, fact.evidence)])


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["triples.jsonl", "triples.spacy"])
def test_a_stored_pipeline_still_predicts_its_stored_output(folder, name):
    nlp = spacy.load(folder / "pipeline")
    saved_again = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    records = list(read_annotated(folder / name, nlp.vocab))
    assert [record.fields["id"] for record in records] == list(range(11))
    for pipeline in (nlp, saved_again):
        assert any(record.facts for record in records)
        for record in records:
            facts = Record.of(pipeline(record.text), "", {}).facts
            assert [*map(unscored, facts)] == [*map(unscored, record.facts)]
            scores = [fact.score for fact in record.facts]
            assert [fact.score for fact in facts] == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_pipeline_learns_on_and_is_saved_again(folder, tmp_path):
    nlp = spacy.load(folder / "pipeline")
    examples = read_examples(folder / "triples.jsonl", nlp)
    before, optimizer = nlp.evaluate(examples)["triples_f"], Adam(1e-5)
    assert sum(nlp.update(examples, sgd=optimizer).values()) > 0
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path).evaluate(examples)["triples_f"] == before == 1


def test_a_stored_pipeline_still_trusts_given_entities():
    nlp = spacy.load(VERSIONS[0].with_name("format-2") / "pipeline")
    batch = Batch(torch.zeros(3, 16), torch.tensor([3]), None, None, torch.tensor([[0, 2], [1, 1]]))
    candidates = nlp.get_pipe("odrte").network.find_candidates(batch, 0.5)
    assert candidates.probabilities.tolist() == [1, 1]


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


def test_damaged_weights_give_a_clear_error(saved_model, tmp_path):
    shutil.copytree(saved_model, tmp_path / "copy")
    (tmp_path / "copy/odrte/weights-0.safetensors").write_bytes(b"cut")
    with pytest.raises(UserError, match="damaged"):
        spacy.load(tmp_path / "copy")


def test_a_kill_between_the_moves_of_a_save_leaves_the_last_model(saved_model, tmp_path):
    shutil.copytree(saved_model, tmp_path / ".model-best.old")
    assert spacy.load(RunFolder(tmp_path, "").best).pipe_names == ["odrte"]
