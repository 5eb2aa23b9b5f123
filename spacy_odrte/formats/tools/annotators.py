"""From the tasks of an annotation tool to one record for each text."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby

from ...data.records import Fact, Mention, Record

# Labels that mark a pair as having no relation, in lower case and without punctuation.
NEGATIVE_LABELS = {"norel", "norelation", "norelationship", "none", "na"}
DEFAULT_RELATION = "related"
# This many texts in a row without any label are work that nobody has reached yet.
UNTOUCHED_RUN = 10


def is_negative(label: str) -> bool:
    return re.sub(r"[\W_]", "", label).lower() in NEGATIVE_LABELS


def leave_out(record: Record, kind: str, facts: list[Fact]) -> None:
    """Their heads and tails stay as entities, so that the model learns the pairs as negatives."""
    if facts:
        gone = set(facts)
        record.facts = [fact for fact in record.facts or () if fact not in gone]
        ends = (mention for fact in facts for mention in (fact.head, fact.tail))
        record.entities = list(dict.fromkeys([*record.entities, *ends]))
        record.notes += [(kind, fact.strings) for fact in facts]


def leave_out_negatives(record: Record) -> Record:
    leave_out(record, "negative", [f for f in record.facts or () if is_negative(f.relation)])
    return record


def vote(versions: list[Record], into: Record) -> None:
    """Keep what at least half of the annotators marked. A stretch has its commonest type."""
    types: defaultdict[tuple, Counter[Mention]] = defaultdict(Counter)
    fact_votes, entity_votes = Counter[Fact](), Counter[Mention]()
    for entity in (entity for version in versions for entity in version.entities):
        types[entity[:3]][entity] += 1

    def agreed(mention: Mention) -> Mention:
        return types[mention[:3]].most_common(1)[0][0] if types[mention[:3]] else mention

    if len(versions) == 1:
        into.facts, into.entities = versions[0].facts, versions[0].entities
        return
    for version in versions:
        facts = (f._replace(head=agreed(f.head), tail=agreed(f.tail)) for f in version.facts or ())
        fact_votes.update(dict.fromkeys(facts, 1))
        entity_votes.update(dict.fromkeys(map(agreed, version.entities), 1))
    needed = len(versions) / 2
    into.facts = [fact for fact, votes in fact_votes.items() if votes >= needed]
    into.entities = [entity for entity, votes in entity_votes.items() if votes >= needed]
    into.notes.append(("merged", into.text))
    into.notes += [("outvoted", f.strings) for f, votes in fact_votes.items() if votes < needed]


def reconcile(records: Iterable[Record]) -> Iterator[Record]:
    """Records that are no tool's task pass straight through. The others wait for the rest."""
    by_annotator: defaultdict[str, list[Record]] = defaultdict(list)
    by_task: defaultdict[Hashable, list[Record]] = defaultdict(list)
    for record in records:
        if record.task is None:
            yield record
        else:
            by_annotator[record.task.annotator].append(record)
            by_task[record.task.key].append(record)
    for own in by_annotator.values():
        _mark_untouched(own)
    merged = list(map(_merge, by_task.values()))
    has_labels = any(fact.relation for record in merged for fact in record.facts or ())
    for record in merged:
        unlabelled = [fact for fact in record.facts or () if not fact.relation]
        if has_labels:
            leave_out(record, "unlabelled", unlabelled)
        elif unlabelled:
            record.facts = [fact._replace(relation=DEFAULT_RELATION) for fact in unlabelled]
            record.notes += [("named_related", fact.strings) for fact in unlabelled]
        if _is_blank(record):
            record.notes.append(("untouched" if record.facts is None else "blank", record.text))
        yield record


def _is_blank(record: Record) -> bool:
    """Whether the file cannot say if anyone has looked at this text."""
    return bool(record.task and record.task.lists_untouched and not record.entities)


def _mark_untouched(records: list[Record]) -> None:
    for is_blank, group in groupby(records, _is_blank):
        if is_blank and len(run := list(group)) >= UNTOUCHED_RUN:
            for record in run:
                record.facts = None


def _merge(records: list[Record]) -> Record:
    """One annotator's passes over a text add up, since each may have been for other labels."""
    first, *later = records
    if not later:
        return first
    annotated = [record for record in records if record.facts is not None]
    versions: dict[str, Record] = {}
    for record in [each for each in annotated if not _is_blank(each)] or annotated:
        annotator = record.task.annotator if record.task else ""
        version = versions.setdefault(annotator, Record(record.place, record.text))
        version.facts = list(dict.fromkeys([*(version.facts or ()), *(record.facts or ())]))
        version.entities = list(dict.fromkeys(version.entities + record.entities))
    for record in records:
        # A pass for the entities alone.
        if record.facts is None and record.task and record.task.annotator in versions:
            version = versions[record.task.annotator]
            version.entities = list(dict.fromkeys(version.entities + record.entities))
    first.notes += [(*note, record.place) for record in later for note in record.notes]
    if versions:
        vote(list(versions.values()), into=first)
    if len(versions) == 1 < sum(bool(record.facts) for record in annotated):
        first.notes.append(("merged", first.text))
    return first
