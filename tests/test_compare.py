"""`odrte compare`: its statistics, its files of scores, and resuming."""

import json
import math
import sys
from importlib.resources import files

import pytest

from benchmarks import thesis
from spacy_odrte.errors import UserError
from spacy_odrte.formats.sheets.score_table import read_scores
from spacy_odrte.pipes.loading import create_pipeline, training_settings
from spacy_odrte.scoring.significance import summarize
from spacy_odrte.training import comparison
from spacy_odrte.training.presets import load_preset

from . import stories, toys

SCORES = {
    "f1": {"base": [0.5, 0.6], "anno": [0.7, 0.9]},
    "ign_f1": {"base": [0.4, 0.3], "anno": [0.2]},
}


def test_students_t_test_by_hand():
    """With two degrees of freedom, and with one, the t distribution has a closed form."""
    base, anno = summarize(SCORES)["f1"]
    error = math.sqrt((0.005 + 0.02) / 2)
    t, quantile = 0.25 / error, 0.95 * math.sqrt(2 / (1 - 0.95**2))
    assert anno["p"] == pytest.approx(1 - t / math.sqrt(2 + t * t))
    assert anno["difference_interval"] == pytest.approx(
        [0.25 - quantile * error, 0.25 + quantile * error]
    )
    margin = 0.05 * math.tan(0.475 * math.pi)
    assert base["interval"] == pytest.approx([0.55 - margin, 0.55 + margin]) and "p" not in base


@pytest.mark.parametrize("values", [[0.2], [0.0, 0.0]])
def test_scores_without_a_spread_give_no_p(values):
    assert summarize({"f1": {"a": [0.0, 0.0], "b": values}})["f1"][1]["p"] is None


@pytest.mark.parametrize(
    "content",
    [
        "base_f1,anno_f1,base_ign_f1,anno_ign_f1\n0.5,0.7,0.4,0.2\n0.6,0.9,0.3,\n",
        "\ufeffScores, by run\r\n\r\nSeed;base F1;anno F1;base IGN F1;anno IGN F1\r\n"
        "1;0,5;0,7;0,4;0,2\r\n;;;;\r\n2;0,6;0,9;0,3\r\nMean;0,55;0,8;0,35;0,2",
        "\tbase_f1\tanno_f1\tbase_ign_f1\tanno_ign_f1\n0\t50%\t70%\t40%\t20%\n1\t60%\t90%\t30%\n",
        "base_f1,anno_f1,base_ign_f1,anno_ign_f1,Notes\n,0.7,,0.2\n0.5,0.9,0.4,,ok\n0.6,,0.3\n",
    ],
)
def test_scores_as_people_save_them(tmp_path, content):
    (path := tmp_path / "scores.csv").write_text(content, "utf-8", newline="")
    assert json.dumps(read_scores(path)) == json.dumps(SCORES)  # in order


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,high", "line 2.*'high'"),
        ("a,a\n1,2", "of its own"),
        ("1,2", "no row names"),
        ("a,b", "no score"),
    ],
)
def test_bad_scores(tmp_path, content, message):
    (path := tmp_path / "scores.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        read_scores(path)


def test_measured_scores_give_a_table_and_a_plot(odrte, tmp_path):
    (path := tmp_path / "scores.csv").write_text("$old[/b],$new^$\n0.5,0.7\n0.6,0.9\n")
    out, _ = odrte("compare", path, "--plot", tmp_path / "plot.svg")
    assert all(part in out for part in ("$old[/b]", "55.00", "25.00", ".1548"))
    assert "$new^$" in (tmp_path / "plot.svg").read_text()


def test_a_stopped_comparison_goes_on_where_it_was(odrte, tmp_path, monkeypatch):
    data = toys.write_lines(tmp_path / "data.jsonl", toys.native_records())
    narrow = tmp_path / "narrow.cfg"
    narrow.write_text(
        (files("spacy_odrte.configs") / "cnn.cfg")
        .read_text()
        .replace("pair_width = 256", "pair_width = 8")
    )
    options = "--train", data, "--dev", data, "--test", data, "-o", tmp_path / "out", "--seeds", 2
    arguments = "compare", "cnn", narrow, *options, "--json", "--discard-models", "--epochs"
    started = []

    def train(config, _, folder, real=comparison.train, **options):
        started.append((folder.parent.name, config["system"]["seed"]))
        if len(started) == 3:
            raise OSError("The disk is full.")
        return real(config, data, folder, **options)

    monkeypatch.setattr(comparison, "train", train)
    odrte(*arguments, 1, status=1)
    report = json.loads(odrte(*arguments, 1)[0])
    assert started == [("cnn", 0), ("narrow", 0), ("cnn", 1), ("cnn", 1), ("narrow", 1)]
    assert [(row["config"], row["runs"]) for row in report["f1"]] == [("cnn", 2), ("narrow", 2)]
    assert json.loads(odrte("compare", tmp_path / "out/scores.csv", "--json")[0]) == report
    assert "other data or settings" in odrte(*arguments, 2, status=1)[1]
    assert not list(tmp_path.rglob("model-best"))


def test_every_variant_of_the_thesis_is_a_valid_config():
    variants = [each for own, _ in thesis.EXPERIMENTS.values() for each in own.values()]
    for preset, changes in variants[:8] + variants[8::3]:
        settings = training_settings(create_pipeline(load_preset(preset, settings=changes)))
        assert changes.get(thesis.DECAY, 0.01) == settings["optimizer"].L2


def test_the_small_experiment_runs(annotator, deeper_encoder, tmp_path, monkeypatch, capsys):
    data = toys.write_lines(tmp_path / "data.jsonl", stories.STORIES)
    arguments = (
        "ideas",
        data,
        data,
        tmp_path,
        "--encoder",
        deeper_encoder,
        "--seeds",
        1,
        "--epochs",
        1,
    )
    monkeypatch.setattr(sys, "argv", ["thesis", *map(str, arguments)])
    thesis.main()
    assert "auxiliary" in capsys.readouterr().out and (tmp_path / "ideas.png").exists()
    assert list(read_scores(tmp_path / "scores.csv")) == ["f1", "ign_f1", "thesis_ign_f1"]


def test_unlike_components_get_one_rule_and_their_own_seeds(odrte, deeper_encoder, tmp_path):
    data = toys.write_lines(tmp_path / "data.jsonl", stories.STORIES)
    options = "--train", data, "--dev", data, "--test", data, "-o", tmp_path, "--seeds", 1
    options += "--encoder", deeper_encoder, "--epochs", 1, "--set", "training.seed=7"
    assert "any-mention, from raw text" in odrte("compare", "fast", "document", *options)[1]
    assert "seed = 7" not in (tmp_path / "fast/seed-0/model-best/config.cfg").read_text()


def test_runs_share_annotations_and_end_as_they_would_alone(annotator, deeper_encoder, tmp_path):
    data = toys.write_lines(tmp_path / "data.jsonl", stories.STORIES)
    narrow = {f"{thesis.MODEL}.pair_width": 16}
    config = load_preset("etc-anno", encoder=str(deeper_encoder), settings=narrow)
    steps = []

    def track(items, name, total):
        steps.append(name)
        return items

    experiment = comparison.Experiment(data, data, tmp_path, dev=data, epochs=1, track=track)
    experiment.run({"first": config, "second": config}, 1)
    assert steps.count("Annotating") == 1 and steps.count("Training") == 2
    first, second = sorted(tmp_path.rglob("weights-0.safetensors"))
    assert first.read_bytes() == second.read_bytes()
