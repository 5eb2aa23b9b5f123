"""Merging the tasks of an annotation tool into one record for each text."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from ...data.records import Fact, Mention, Record
from ..negatives import leave_out, mark_untouched, may_be_untouched
from ..options import Merge, ReadOptions

DEFAULT_RELATION = "related"


def reconcile(records: Iterable[Record], options: ReadOptions) -> Iterator[Record]:
    """Yield one record for each text. Tools' tasks are held and merged, and others stream."""
    tasks = []
    by_annotator: defaultdict[str, list[Record]] = defaultdict(list)
    by_text: defaultdict[Hashable, list[Record]] = defaultdict(list)
    for record in records:
        if record.task is None:
            yield record
        else:
            tasks.append(record)
            by_annotator[record.task.annotator].append(record)
            by_text[record.task.key].append(record)
    _settle_unlabelled(tasks)
    for own in by_annotator.values():
        mark_untouched(own, options.blank_texts)
    for record in (_merge(own, options.merge) for own in by_text.values()):
        if not record.facts and record.has_note("bad_relation"):
            record.facts = None  # it has a fact that could not be read, so it is no negative
        elif may_be_untouched(record):
            record.note("blank", record.text)
        elif record.facts is None and record.task and record.task.lists_untouched:
            record.note("untouched", record.text)
        yield record


def _settle_unlabelled(records: list[Record]) -> None:
    """Leave out the relations without a label, or name them all if none has one."""
    has_labels = any(fact.relation for record in records for fact in record.facts or ())
    for record in records:
        unlabelled = [fact for fact in record.facts or () if not fact.relation]
        if has_labels:
            leave_out(record, "unlabelled", unlabelled)
        elif unlabelled:
            record.facts = [fact._replace(relation=DEFAULT_RELATION) for fact in unlabelled]
            record.note_each("named_related", (fact.strings for fact in unlabelled))


def _merge(records: list[Record], rule: Merge) -> Record:
    """Merge the records of one text. One annotator's passes add up, and annotators vote."""
    first, *later = records
    if not later:
        return first
    first.notes += [note for record in later for note in record.notes]
    annotated = [record for record in records if record.facts is not None]
    voters = [each for each in annotated if each.entities or not may_be_untouched(each)]
    if not annotated:
        return first
    passes = [records] if rule == "union" else _by_person(records)
    voting = set(map(id, voters or annotated))
    versions = [_union(own) for own in passes if not voting.isdisjoint(map(id, own))]
    vote(versions, rule, into=first)
    if len(versions) == 1 < sum(bool(record.facts) for record in annotated):
        first.note("merged", first.text)
    return first


def _by_person(records: list[Record]) -> list[list[Record]]:
    """Group one text's records by who made them.

    Each export is a file, and so passes for an annotator. But two records that hold the same
    saved annotation are successive exports of one person's work.
    """
    groups: list[tuple[set[Hashable], list[Record]]] = []
    for record in records:
        assert record.task is not None
        marks: set[Hashable] = {record.task.annotator, *record.task.saved_ids}
        same = [group for group in groups if group[0] & marks]
        groups = [group for group in groups if not group[0] & marks]
        members = [member for _, own in same for member in own]
        groups.append((marks.union(*(own for own, _ in same)), [*members, record]))
    return [members for _, members in groups]


def _union(records: list[Record]) -> Record:
    facts = dict.fromkeys(fact for record in records for fact in record.facts or ())
    entities = dict.fromkeys(entity for record in records for entity in record.entities)
    return Record(records[0].place, records[0].text, list(facts), list(entities))


def vote(versions: list[Record], rule: Merge, into: Record) -> None:
    """Keep what at least half of the annotators marked, or for "union" what any of them did.

    An entity gets the type that most of them gave it.
    """
    if len(versions) == 1:
        into.facts, into.entities = versions[0].facts, versions[0].entities
        return
    types: defaultdict[tuple, Counter[Mention]] = defaultdict(Counter)
    for entity in (entity for version in versions for entity in version.entities):
        types[entity[:3]][entity] += 1

    def agreed(mention: Mention) -> Mention:
        return types[mention[:3]].most_common(1)[0][0] if types[mention[:3]] else mention

    fact_votes, entity_votes = Counter[Fact](), Counter[Mention]()
    for version in versions:
        facts = (f._replace(head=agreed(f.head), tail=agreed(f.tail)) for f in version.facts or ())
        fact_votes.update(dict.fromkeys(facts, 1))
        entity_votes.update(dict.fromkeys(map(agreed, version.entities), 1))
    needed = 1 if rule == "union" else len(versions) / 2
    into.facts = [fact for fact, votes in fact_votes.items() if votes >= needed]
    into.entities = [entity for entity, votes in entity_votes.items() if votes >= needed]
    into.note("merged", into.text)
    into.note_each("outvoted", (f.strings for f, votes in fact_votes.items() if votes < needed))
