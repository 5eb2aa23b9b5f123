"""Toy documents in DocRED's format, and a tiny `docre` pipeline for them."""

import spacy
from thinc.api import Adam, fix_random_seed

from spacy_odrte.formats.corpus import example_of
from spacy_odrte.formats.json_records import parse_annotated

RAW = "Mira Holt founded Norvik. Norvik is based in Oslo."
LONGER = "Mira Holt founded Norvik. It rained all day. Holt opened Bergen Museum in Voss."


def story(title, text, entities, facts):
    """`entities` are types with their names, and `facts` have a head's and a tail's index."""
    sentences = [[*sentence.split(), "."] for sentence in text.split(".")[:-1]]

    def mentions(label, names):
        taken = set()
        for name in map(str.split, names):
            for s, words in enumerate(sentences):
                for i in range(len(words)):
                    if words[i : i + len(name)] == name and (s, i) not in taken:
                        taken |= {(s, i + k) for k in range(len(name))}
                        place = {"sent_id": s, "pos": [i, i + len(name)]}
                        yield place | {"name": " ".join(name), "type": label}

    return {
        "title": title,
        "sents": sentences,
        "vertexSet": [list(mentions(label, names)) for label, *names in entities],
        "labels": [{"h": h, "r": r, "t": t, "evidence": e} for h, r, t, e in facts],
    }


STORIES = [
    story(
        "Norvik",
        RAW,
        [("PER", "Mira Holt"), ("ORG", "Norvik"), ("LOC", "Oslo")],
        [(1, "P112", 0, [0]), (1, "P159", 2, [1]), (0, "P937", 2, [0, 1])],
    ),
    story(
        "Holt",
        LONGER,
        [
            ("LOC", "Voss"),
            ("PER", "Mira Holt", "Holt"),
            ("ORG", "Norvik"),
            ("ORG", "Bergen Museum"),
        ],
        [(2, "P112", 1, [0]), (3, "P112", 1, [2]), (3, "P159", 0, [2])],
    ),
    story("Rain", "It rained all day. Nobody came.", [], []),
    story("Jon", "Jon saw rain. The sky was grey.", [("PER", "Jon")], []),
]
FACTS = [
    {
        ("Norvik", "founded by", "Mira Holt"),
        ("Norvik", "headquarters location", "Oslo"),
        ("Mira Holt", "work location", "Oslo"),
    },
    {
        ("Norvik", "founded by", "Mira Holt"),
        ("Bergen Museum", "founded by", "Mira Holt"),
        ("Bergen Museum", "headquarters location", "Voss"),
    },
    set(),
    set(),
]


def build(encoder, etc=None, model=None, **settings):
    fix_random_seed(0)
    etc = {"name": encoder, "dropout": 0.0, "learn_rate_scale": 1.0, "precision": "fp32"} | (
        etc or {}
    )
    model = {"encoder": etc, "pair_width": 32, "precision": "fp32"} | (model or {})
    nlp = spacy.blank("en")
    nlp.add_pipe("docre", config={"model": model, **settings})
    return nlp


def examples(nlp, records=STORIES):
    return [example_of(parse_annotated(record, ""), nlp) for record in records]


def train(nlp, examples, steps=100):
    optimizer = nlp.initialize(lambda: examples, sgd=Adam(0.004, use_averages=False))
    for _ in range(steps):
        nlp.update(examples, sgd=optimizer)
    return nlp
