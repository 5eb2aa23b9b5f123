"""Counting what is wrong with a data set or is lost from it, each kind with an example."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..data.records import Record
from ..errors import UserError, logger

# The message for each kind of finding. A count goes in front of it.
KINDS = {
    # In reading.
    "negative": "relations are labelled as no relation, and are read as negatives",
    "unlabelled": "relations have no label, and are left out",
    "named_related": "relations have no label, as none in the data does, and are named 'related'",
    "not_accepted": "tasks were rejected or skipped, and do not count as annotation",
    "in_not_accepted": "relations are in rejected or skipped tasks, and are left out",
    "unsubmitted": "relations are predictions or drafts that nobody submitted, and are left out",
    "merged": "texts were annotated more than once, and their annotations are merged",
    "outvoted": "triples are from under half of a text's annotators, and are left out (if the "
    "files are one person's successive exports, pass --merge union)",
    "overruled": "triples are not in their task's ground truth, and are left out",
    "blank": "texts have no relation, and are read as negatives (if they are not annotated yet, "
    "pass --blank-texts unannotated)",
    "untouched": "texts have no relation, and are read as not annotated yet (if they are "
    "negatives, pass --blank-texts negative)",
    "bad_entity": "entities cannot be read, and are left out",
    "bad_relation": "relations are incomplete or cannot be read, and are left out",
    "bad_score": "scores are not numbers, and their triples are read without them",
    "past_end": "entities end past their text, and are cut at its end",
    "discontinuous": "entities are discontinuous, and are widened to take in their gaps",
    "misplaced": "entities are not at their offsets, and are placed by their strings",
    "not_text": "relations join something other than stretches of the text, and are left out",
    "event": "events are left out, since they are not triples",
    "qualifier": "qualifiers of a triple, such as a time or a place, are left out",
    "odd_clusters": "clusters keys do not hold mentions' [start, end] characters, and are not read",
    "odd_entities": "entities keys hold another tool's data, and are not read",
    "attribute": "attributes, notes and further labels are left out",
    "unknown_key": "keys of a triple or an entity are not read, or kept by convert",
    "differing_cell": "cells of other columns differ from their text's first row, and are left out",
    # In writing.
    "unwritten_text": "texts are not annotated, which a CSV file cannot show, and are not written",
    "unwritten_entity": "entities are in no triple, and are not written",
    "unwritten_key": "values have no column, since the first record lacks their key",
    "unwritten_detail": "entities are not in their text, so a DocBin keeps at most their string",
    # In inspecting.
    "repeated": "triples repeat the strings of another in their text, and are scored once",
    "ambiguous": "string entities occur more than once in their text",
    "respelled": "string entities are spelled differently in their text",
    "missing": "triples have an entity that their text lacks",
    "inside_token": "triples have an entity that begins or ends inside a token",
    "too_far": "triples have a head and a tail too far apart to be learned",
    "rare": "relations have too few triples to be learned well",
    "not_in_schema": "triples have a relation that the schema lacks, and are not learned",
    "wrong_types": "triples join types that the schema rules out, and are not learned",
    "partial": "relations stop at one end of the data or in one file, which may not be annotated "
    "for them (if so, say what it is annotated for with annotated_for)",
    "near_duplicate": "pairs of labels look like one label spelled in two ways",
    "conflicting": "texts are repeated with other triples",
    "shared": "dev texts are also in the training data, which flatters the dev score",
    "unseen": "dev triples have a relation that the training data lacks",
}
MAX_EXAMPLE_LENGTH = 120
# The subject of these is a message that says what is wrong.
_BAD = "bad_entity", "bad_relation"
# The user has to find each of those to correct it, so this many have their record named.
MAX_BAD_NAMED = 10


class Findings:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.examples: dict[str, str] = {}

    def add(self, kind: str, subject: object, place: str) -> None:
        if not self.counts[kind]:
            quoted = f"{subject!r:.{MAX_EXAMPLE_LENGTH}} in {place}"
            self.examples[kind] = f"{place}, {subject}".rstrip(".") if kind in _BAD else quoted
        elif kind in _BAD and self.counts[kind] < MAX_BAD_NAMED:
            self.examples[kind] += f"{'. Others are in' if self.counts[kind] == 1 else ';'} {place}"
        self.counts[kind] += 1

    def collect(self, records: Iterable[Record]) -> Iterator[Record]:
        """Count the records' notes as they pass, and refuse data that is mostly unreadable."""
        bad, triples, entities = [], 0, 0
        for record in records:
            for note in record.notes:
                self.add(*note)
            bad += [note for note in record.notes if note.kind in _BAD]
            triples, entities = triples + len(record.facts or ()), entities + len(record.entities)
            yield record
        if bad and (not triples or len(bad) > triples + entities):
            raise UserError(
                f"{bad[0].place}, {bad[0].subject} In all, {len(bad)} annotations cannot be read, "
                f"which leaves {triples} triples."
            )

    def check_triples(self, record: Record) -> None:
        """Count the triples that are repeated, or whose entities are not in the text."""
        seen = set()
        for fact in record.facts or ():
            if fact.strings in seen:
                self.add("repeated", fact.strings, record.place)
            elif None in (fact.head.start, fact.tail.start):
                self.add("missing", fact.strings, record.place)
            seen.add(fact.strings)

    def log(self, kinds: Iterable[str] = KINDS) -> None:
        for kind in filter(self.counts.__getitem__, kinds):
            logger.warning(
                "%d %s, such as %s.", self.counts[kind], KINDS[kind], self.examples[kind]
            )
