import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.training import Example

from spacy_odrte import Triple
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.scoring.matching import Comparison
from spacy_odrte.scoring.scorer import score_triples
from spacy_odrte.scoring.threshold import best_threshold

english = spacy.blank("en")
TEXT = "Jon left New York for New Jersey , not Old York or New York"
JON, YORK, JERSEY, OLD_YORK, YORK_AGAIN = (0, 1), (2, 4), (5, 7), (9, 11), (12, 14)


def doc_with(triples):
    doc = english(TEXT)
    doc._.triples = [
        Triple(spacy.tokens.Span(doc, *head), relation, spacy.tokens.Span(doc, *tail))
        for head, relation, tail in triples
    ]
    return doc


def score(predicted, gold, **options):
    return score_triples([Example(doc_with(predicted), doc_with(gold))], **options)


@pytest.mark.parametrize(
    ("tail", "right_under"),
    [
        (YORK, {"exact", "span", "last-word", "first-word"}),
        (YORK_AGAIN, {"exact", "last-word", "first-word"}),
        (JERSEY, {"first-word"}),
        (OLD_YORK, {"last-word"}),
    ],
)
def test_match_rules(tail, right_under):
    predicted, gold = [(JON, "left", tail)], [(JON, "left", YORK)]
    for match in ("exact", "span", "last-word", "first-word"):
        assert score(predicted, gold, match=match)["triples_f"] == (match in right_under)
    assert score(predicted, gold)["triples_f"] == ("exact" in right_under)


def test_types_count_only_when_asked_for():
    predicted, gold = [((*JON, "ORG"), "left", YORK)], [((*JON, "PER"), "left", YORK)]
    assert score(predicted, gold)["triples_f"] == 1
    assert score(predicted, gold, typed=True)["triples_f"] == 0


def test_an_extra_pair_is_a_false_positive_and_an_unseen_relation_a_false_negative():
    shared = (JON, "left", YORK)
    scores = score([shared, (YORK, "left", JON)], [shared, (JON, "unseen", JERSEY)])
    assert (scores["triples_p"], scores["triples_r"]) == (0.5, 0.5)
    assert scores["triples_per_type"] == {
        "left": {"p": 0.5, "r": 1.0, "f": pytest.approx(2 / 3)},
        "unseen": {"p": 0.0, "r": 0.0, "f": 0.0},
    }


entities = st.sampled_from([JON, YORK, JERSEY])
triple_lists = st.lists(st.tuples(entities, st.sampled_from("ab"), entities), max_size=5)


@given(st.lists(st.tuples(triple_lists, triple_lists), min_size=1, max_size=4))
def test_f1_is_micro_over_distinct_triples(pairs):
    correct = sum(len(set(predicted) & set(gold)) for predicted, gold in pairs)
    total = sum(len(set(predicted)) + len(set(gold)) for predicted, gold in pairs)
    scores = score_triples(Example(doc_with(p), doc_with(g)) for p, g in pairs)
    assert scores["triples_f"] == pytest.approx(2 * correct / max(total, 1))


def test_unannotated_texts_are_not_scored():
    unannotated = Example(doc_with([(JON, "left", YORK)]), english(TEXT))
    right = Example(doc_with([(JON, "left", YORK)]), doc_with([(JON, "left", YORK)]))
    assert score_triples([unannotated])["triples_f"] is None
    assert score_triples([unannotated, right])["triples_f"] == 1


@pytest.mark.parametrize("match", ["exact", "span", "last-word", "first-word"])
def test_a_gold_entity_that_the_text_lacks_counts_against_recall(match):
    triples = [["Jon", "left", "New York"], ["Jon", "left", "Paris"]]
    gold = parse_annotated({"text": TEXT, "triple_list": triples}, "").annotate(english(TEXT))
    scores = score_triples([Example(doc_with([(JON, "left", YORK)]), gold)], match=match)
    assert (scores["triples_p"], scores["triples_r"]) == (1.0, 0.5)


@pytest.mark.parametrize(
    ("wrong", "right", "low", "high"), [(0.12, 0.42, 0.15, 0.4), (0.62, 0.99, 0.65, 0.9)]
)
def test_the_tuned_threshold_parts_right_from_wrong(wrong, right, low, high):
    assert low <= best_threshold([Comparison("", {"no": wrong, "yes": right}, {"yes"}, {})]) <= high


def test_no_threshold_is_chosen_below_the_lowest_score_that_was_looked_at():
    assert best_threshold([Comparison("", {"yes": 0.31}, {"yes", "missed"}, {})], 0.3) == 0.3
    assert best_threshold([Comparison("", {"yes": 0.99}, {"yes"}, {})], 0.95) == 0.95
