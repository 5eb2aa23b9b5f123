"""The `odrte` command."""

import json
import subprocess
import sys

import pytest
import spacy

from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.training import datasets, presets, tuning

from .toys import FACTS, FOUNDED, native_records, strings, typed_records, write_lines


@pytest.fixture
def data(tmp_path):
    return write_lines(tmp_path / "train.jsonl", typed_records())


def test_train_then_evaluate(odrte, data, tmp_path):
    out, _ = odrte("train", data, "--dev", data, "-o", tmp_path, "--preset", "cnn", "--epochs", 150)
    assert out == f"{tmp_path / 'model-best'}\n"
    report = json.loads(odrte("evaluate", out.strip(), data, "--json")[0])
    assert [report[key] for key in ("precision", "recall", "f1", "gold")] == [1, 1, 1, 10]
    assert "rel/17 x" in odrte("evaluate", out.strip(), data, "--match", "last-word")[0]
    assert str(tmp_path) not in (tmp_path / "model-best" / "config.cfg").read_text()


@pytest.mark.parametrize("preset", ["fast", "accurate", "paper", "shared"])
def test_each_transformer_preset_trains_with_another_encoder(
    preset, odrte, data, tiny_encoder, tmp_path
):
    options = "--preset", preset, "--encoder", tiny_encoder, "--epochs", 1, "--lang", "de"
    out, err = odrte("train", data, "-o", tmp_path / "run", *options)
    assert "Holding out 1 of 10" in err
    nlp = spacy.load(out.strip())
    assert (nlp.lang, nlp(FOUNDED)._.has_triple_annotation) == ("de", True)


@pytest.mark.parametrize("preset", ["fast", "accurate", "paper"])
def test_another_language_gets_a_multilingual_encoder(preset):
    tok2vec = presets.load_preset(preset, lang="zh")["components"]["odrte"]["model"]["tok2vec"]
    assert "multilingual" in tok2vec["name"]


def test_more_data_gets_fewer_epochs_but_more_updates():
    config, sizes = presets.load_preset("fast"), [25 * n for n in (200, 1000, 5000, 50_000)]
    epochs = [presets.default_epochs(config, size) for size in sizes]
    seen = [count * size for count, size in zip(epochs, sizes, strict=True)]
    assert epochs == sorted(set(epochs), reverse=True)
    assert seen == sorted(set(seen))


@pytest.mark.parametrize("preset", ["cnn", "accurate", "shared"])
def test_a_resumed_run_ends_as_an_uninterrupted_one(
    preset, odrte, data, tiny_encoder, tmp_path, monkeypatch
):
    arguments = ["train", data, "--dev", data, "--preset", preset, "--epochs", 16]
    arguments += [] if preset == "cnn" else ["--encoder", tiny_encoder]
    odrte(*arguments, "-o", tmp_path / "whole")

    def interrupted(items, name, total):
        yield from items[:7]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["spacy_odrte.cli.train"], "track", interrupted)
        odrte(*arguments, "-o", tmp_path / "parts", status=130)
    assert "--resume" in odrte(*arguments, "-o", tmp_path / "parts", status=1)[1]
    assert "after step 6" in odrte(*arguments, "-o", tmp_path / "parts", "--resume")[1]
    whole, parts = (
        spacy.load(tmp_path / run / "model-best", config={"components.odrte.threshold": 0.0})
        for run in ("whole", "parts")
    )
    expected = [triple.score for triple in whole(FOUNDED)._.triples]
    assert [triple.score for triple in parts(FOUNDED)._.triples] == pytest.approx(expected)


def test_a_model_is_replaced_only_when_told_to(odrte, data, tmp_path):
    arguments = "train", data, "-o", tmp_path / "run", "--preset", "cnn", "--epochs"
    odrte(*arguments, 1)
    weights = tmp_path / "run" / "model-best" / "odrte" / "weights-0.safetensors"
    first = weights.read_bytes()
    assert "--overwrite" in odrte(*arguments, 1, status=1)[1]
    assert "already finished" in odrte(*arguments, 1, "--resume")[1]
    assert "other data or settings" in odrte(*arguments, 2, "--resume", status=1)[1]
    assert weights.read_bytes() == first
    odrte(*arguments, 2, "--overwrite")
    assert weights.read_bytes() != first


@pytest.mark.parametrize(("needed", "kept"), [(1, 0.9), (50, 0.2)])
def test_only_enough_dev_data_chooses_an_earlier_checkpoint(
    needed, kept, odrte, data, tmp_path, monkeypatch
):
    scores = iter([0.1, 0.9, 0.2])

    def tune(nlp, *_):
        nlp.meta["score"] = next(scores)
        return nlp.meta["score"], ""

    monkeypatch.setattr(tuning, "MIN_TRIPLES_TO_TUNE", needed)
    monkeypatch.setattr(tuning, "tune", tune)
    out, _ = odrte("train", data, "--dev", data, "-o", tmp_path, "--preset", "cnn", "--epochs", 3)
    assert spacy.load(out.strip()).meta["score"] == kept


def test_the_threshold_chosen_on_dev_is_saved(odrte, data, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MIN_TRIPLES_TO_TUNE", 1)
    monkeypatch.setattr(tuning, "best_threshold", lambda *_: 0.35)
    out, _ = odrte("train", data, "--dev", data, "-o", tmp_path, "--preset", "cnn", "--epochs", 30)
    nlp = spacy.load(out.strip())
    report = json.loads(odrte("evaluate", out.strip(), data, "--json")[0])
    assert nlp.get_pipe("odrte").threshold == 0.35
    assert nlp.get_pipe("odrte").calibration() not in (None, (1, 0))
    assert report["f1"] == pytest.approx(nlp.meta["performance"]["triples_f"])


def test_extract_passes_other_keys_through_and_its_output_trains(odrte, saved_model, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"id": "a1", "text": FOUNDED, "meta": [1, None]}])
    (record,) = map(json.loads, odrte("extract", saved_model, source)[0].splitlines())
    assert record["triples"][0].pop("score") > 0.9
    head = {"text": "Mira Holt", "start": 0, "end": 9, "label": "PER"}
    tail = {"text": "Norvik", "start": 18, "end": 24, "label": "ORG"}
    triples = [{"head": head, "relation": "founded", "tail": tail}]
    assert record == {"id": "a1", "text": FOUNDED, "meta": [1, None], "triples": triples}
    for name in ("out.jsonl", "out.spacy"):
        odrte("extract", saved_model, source, "--output", tmp_path / name)
        assert json.loads(odrte("evaluate", saved_model, tmp_path / name, "--json")[0])["f1"] == 1


def test_extract_reads_a_folder_in_order(odrte, saved_model, tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "a.txt").write_bytes(b"Nobody came.\r\n" + FOUNDED.encode())
    (tmp_path / "b" / "c.csv").write_text("id,text\nrow,Nobody came.\n")
    (tmp_path / "d.png").write_bytes(b"\xff")
    out, err = odrte("extract", saved_model, tmp_path)
    first, second = map(json.loads, out.splitlines())
    assert (first["id"], first["triples"][0]["head"]["start"]) == ("a.txt", 14)
    assert second == {"id": "row", "text": "Nobody came.", "triples": []}
    assert "d.png" in err


@pytest.mark.parametrize("given", [FOUNDED, json.dumps({"text": FOUNDED})])
def test_extract_reads_standard_input(given, saved_model):
    command = [sys.executable, "-m", "spacy_odrte", "extract", saved_model, "-"]
    record = json.loads(subprocess.check_output(command, input=given, text=True))
    assert (record["text"], len(record["triples"])) == (FOUNDED, 1)


def test_mistakes_give_one_message(odrte, saved_model, data, tmp_path):
    train = "train", data, "-o", tmp_path / "run"
    unrelated = write_lines(tmp_path / "dev.jsonl", native_records({"a b": {("a", "r", "b")}}))
    long = write_lines(tmp_path / "long.jsonl", [{"text": "a" * 20_000_001}])
    for arguments, message in [
        (("extract", saved_model, tmp_path / "absent.txt"), "no such file"),
        (("extract", tmp_path / "absent", data), "cannot load a pipeline"),
        (("extract", saved_model, data, "-o", data), "would replace an input"),
        (("extract", saved_model, data, "-o", tmp_path / "a.xyz"), "cannot write .xyz"),
        (("extract", saved_model, long), "line 1: the text has 20,000,001 characters"),
        (("convert", data, data), "would replace an input"),
        (
            (
                "evaluate",
                saved_model,
                write_lines(tmp_path / "untyped.jsonl", native_records()),
                "--typed",
            ),
            "no entity types",
        ),
        ((*train, "--dev", unrelated), "none of the relations"),
        ((*train, "--set", "training.max_steps=5"), "does not read"),
        ((*train, "--set", "system.seed=abc"), "seed"),
        ((*train, "--preset", "quick"), "accurate, cnn, document, "),
        ((*train, "--lang", "nolang"), "nolang"),
        ((*train, "--preset", "cnn", "--encoder", "x"), "has no encoder"),
        ((*train, "--preset", "cnn", "--gpu-id", 99), "Cannot use GPU 99"),
        ((*train, "--preset", "cnn", "--set", "components.odrte.nothing=1"), "nothing"),
        ((*train, "--preset", "cnn", "--set", "no.section=1"), "not a section"),
    ]:
        out, err = odrte(*arguments, status=1)
        assert out == ""
        assert message in err


def test_fetch_verifies_what_it_downloads_or_copies(odrte, tmp_path, monkeypatch):
    content = json.dumps([{"text": FOUNDED, "triple_list": sorted(FACTS[FOUNDED])}])
    (tmp_path / "toy").mkdir()
    remote = tmp_path / "toy" / "val_triples.json"
    remote.write_text(content)
    checksum = subprocess.check_output(["git", "hash-object", remote], text=True).strip()
    monkeypatch.setattr(datasets, "HOST", tmp_path.as_uri())
    monkeypatch.setitem(
        datasets.DATASETS, "toy", {"dev": datasets.File("toy/val_triples.json", checksum)}
    )
    for number, source in enumerate(["", remote.parent]):
        target = tmp_path / f"{number}.jsonl"
        remote.write_text(content + " ")
        assert "checksum" in odrte("fetch", "toy", "dev", target, "--source", source, status=1)[1]
        assert not target.exists()
        remote.write_text(content)
        odrte("fetch", "toy", "dev", target, "--source", source)
        (example,) = read_examples(target, spacy.blank("en"))
        assert strings(example.reference) == FACTS[FOUNDED]


def test_evaluate_gives_analyses_and_errors(odrte, saved_model, tmp_path):
    facts = FACTS | {FOUNDED: {("Mira Holt", "runs", "Norvik")}}
    data = write_lines(tmp_path / "data.jsonl", native_records(facts))
    arguments = "evaluate", saved_model, data, "--analyses", "--errors"
    report = json.loads(odrte(*arguments, "--json")[0])
    assert (report["f1"], report["per_subtask"]["pair"]["f1"]) == pytest.approx((0.9, 1))
    assert (report["per_pattern"]["Normal"]["f1"], report["per_triple_count"]["0"]["texts"]) == (
        0.5,
        5,
    )
    assert report["calibration"] == {"1.0": {"predicted": 10, "precision": 0.9}}
    assert "missed ('Mira Holt', 'runs', 'Norvik')  [relation]" in odrte(*arguments)[0]


def test_chinese_gets_its_own_tokenizer(odrte, tmp_path):
    facts = {"林岚住在成都。": {("林岚", "住在", "成都")}, "今天下雨。": set()}
    data = write_lines(tmp_path / "zh.jsonl", native_records(facts))
    options = "--preset", "cnn", "--lang", "zh", "--epochs", 40
    nlp = spacy.load(odrte("train", data, "--dev", data, "-o", tmp_path, *options)[0].strip())
    assert {text: strings(nlp(text)) for text in facts} == facts


def test_extract_does_not_read_its_own_output(saved_model, tmp_path):
    write_lines(tmp_path / "a.jsonl", [{"text": FOUNDED}] * 1100)
    with (tmp_path / "out.jsonl").open("w") as out:
        command = [sys.executable, "-m", "spacy_odrte", "extract", saved_model, tmp_path]
        subprocess.run(command, stdout=out, timeout=100, check=True)
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 1100
