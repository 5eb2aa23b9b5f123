"""Scores as chances of being right."""

import math
import random

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_odrte.scoring.calibration import Calibration
from spacy_odrte.scoring.matching import Comparison

from .toys import FOUNDED


def sigmoid(logit):
    return 1 / (1 + math.exp(-logit))


def comparison(scores, right):
    return Comparison("", dict(enumerate(scores)), {i for i, ok in enumerate(right) if ok}, {})


def test_a_known_overconfidence_is_recovered():
    rng = random.Random(0)
    logits = [rng.uniform(-4, 8) for _ in range(20_000)]
    right = [rng.random() < sigmoid(0.4 * logit - 0.7) for logit in logits]
    fitted = Calibration.fit([comparison(map(sigmoid, logits), right)])
    assert fitted == pytest.approx((0.4, -0.7), abs=0.04)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), max_size=30))
def test_any_outcomes_keep_the_order_of_scores(outcomes):
    fitted = Calibration.fit([comparison([s for s, _ in outcomes], [ok for _, ok in outcomes])])
    low, middle, high = fitted.probabilities([0.0, 0.5, 1.0])
    assert 0 <= low < middle < high <= 1
    assert fitted.raw_score(middle) == pytest.approx(0.5)


def test_the_threshold_applies_to_the_calibrated_score(saved_model, tmp_path):
    nlp = spacy.load(saved_model)
    (before,) = nlp(FOUNDED)._.triples
    calibration = Calibration(0.2, -1.0)
    nlp.get_pipe("odrte").set_calibration(calibration)
    (chance,) = calibration.probabilities([before.score])
    nlp.to_disk(tmp_path)
    for threshold, expected in ((chance - 0.01, [chance]), (chance + 0.01, []), (1.0, [])):
        loaded = spacy.load(tmp_path, config={"components.odrte.threshold": threshold})
        assert [triple.score for triple in loaded(FOUNDED)._.triples] == pytest.approx(expected)
