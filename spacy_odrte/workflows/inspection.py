"""What is in a data set, and what is wrong with it."""

from collections import Counter
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..formats.reading import read_annotated
from ..scoring.analysis import overlap_patterns
from ..triples import PartialSpan, unplaced_triples

FINDINGS = {
    "ambiguous": "string entities occur more than once in their text",
    "respelled": "string entities are spelled differently in their text",
    "missing": "triples have an entity that their text lacks",
    "inside_token": "triples have an entity that begins or ends inside a token",
}


def inspect(path: Path, nlp: Language) -> dict[str, Any]:
    """Counts, and for each of `FINDINGS` its count and first example."""
    texts, relations, patterns = Counter[str](), Counter[str](), Counter[str]()
    findings: dict[str, dict[str, Any]] = {key: {"count": 0, "example": None} for key in FINDINGS}

    def note(key: str, place: str, subject: object) -> None:
        findings[key]["count"] += 1
        findings[key]["example"] = findings[key]["example"] or f"{subject!r} in {place}"

    for record in read_annotated(path, nlp.vocab):
        if record.facts is None:
            texts["not annotated"] += 1
            continue
        texts["with triples" if record.facts else "with no triple"] += 1
        triples = {(fact.head.text, fact.relation, fact.tail.text) for fact in record.facts}
        relations.update(relation for _, relation, _ in triples)
        patterns.update(overlap_patterns(triples))
        for string, places in record.occurrences.items():
            if len(places) > 1:
                note("ambiguous", record.place, string)
            if places and record.text[slice(*places[0])] != string:
                note("respelled", record.place, string)
        doc = record.annotate(record.tokenize(nlp))
        for strings in unplaced_triples(doc):
            note("missing", record.place, strings)
        for triple in doc._.triples:
            if isinstance(triple.head, PartialSpan) or isinstance(triple.tail, PartialSpan):
                note(
                    "inside_token",
                    record.place,
                    (triple.head.text, triple.relation, triple.tail.text),
                )
    return {
        "texts": dict(texts.most_common()),
        "relations": dict(relations.most_common()),
        "patterns": dict(patterns.most_common()),
        "findings": findings,
    }
