import pytest

from spacy_odrte.scoring import analysis
from spacy_odrte.scoring.matching import Comparison, TripleKey


def triples(description):
    return [
        tuple(part.replace("_", " ") for part in each.split())
        for each in description.split(",")
        if each
    ]


def comparison(predicted, gold, score=0.9):
    predicted, gold = ([TripleKey(*each) for each in triples(side)] for side in (predicted, gold))
    strings = {key: tuple(key) for key in predicted + gold}
    return Comparison("text", dict.fromkeys(predicted, score), set(gold), strings)


@pytest.mark.parametrize(
    ("gold", "patterns"),
    [
        ("", set()),
        ("a r b, c r d", {"Normal"}),
        ("a r b, a r c", {"SEO"}),
        ("a r b, b s a", {"SEO"}),
        ("a r b, a s b", {"EPO"}),
        ("a_b r b", {"SOO"}),
        ("a r b, a s b, b r b_c", {"SEO", "EPO", "SOO"}),
    ],
)
def test_overlap_patterns(gold, patterns):
    assert analysis.overlap_patterns(triples(gold)) == patterns


def test_texts_are_grouped_by_their_distinct_gold_triples():
    many = ",".join(f"a r {n}" for n in range(7))
    groups = analysis.by_triple_count(
        [comparison("a r b", gold) for gold in ("", "a r b, a r b", many)]
    )
    assert {name: len(group) for name, group in groups.items() if group} == {
        "0": 1,
        "1": 1,
        "5+": 1,
    }


def test_subtasks_score_pairs_and_relations_alone():
    counts = analysis.by_subtask([comparison("a s b, c s d", "a r b, a s e")])
    assert {name: (c.tp, c.fp, c.fn) for name, c in counts.items()} == {
        "pair": (1, 1, 1),
        "relation": (1, 0, 1),
    }


def test_calibration_groups_by_rounded_score():
    scored = [("a r b", 0.46), ("a r c", 0.54), ("a r b", 0.91)]
    outcomes = analysis.calibration([comparison(each, "a r b", score) for each, score in scored])
    assert outcomes == {0.5: [True, False], 0.9: [True]}


@pytest.mark.parametrize(
    ("predicted", "kind"),
    [
        ("New_York in Jon", "direction"),
        ("Jon left New_York", "relation"),
        ("Jon in York", "boundary"),
        ("Jon in Oslo", "one entity"),
        ("Ada in Oslo", "whole"),
    ],
)
def test_mistakes_are_named_for_their_nearest_counterpart(predicted, kind):
    found = analysis.mistakes([comparison(f"{predicted}, x r y", "Jon in New_York, x r y")])
    assert [each[1:] for each in found] == [
        ("missed", kind, ("Jon", "in", "New York"), None),
        ("wrong", kind, triples(predicted)[0], 0.9),
    ]
