"""Telling "these have no relation" from "nobody has annotated this yet"."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ..data.records import Fact, Record
from .options import BlankTexts, ReadOptions
from .sheets.columns import plain

# Labels that mark a pair as having no relation, in lower case and without punctuation.
NEGATIVE_LABELS = ("norel", "norelation", "norelationship", "none", "na", "无关系", "無關係")
# A shorter run of texts without a relation is never taken for unfinished work.
MIN_UNTOUCHED_RUN = 10


def is_negative(label: str, negative_labels: Sequence[str] = NEGATIVE_LABELS) -> bool:
    return bool(label) and plain(label) in map(plain, negative_labels)


def leave_out(record: Record, kind: str, facts: list[Fact]) -> None:
    """Remove triples. Their ends stay as entities, so the model learns the pairs as negatives."""
    if facts:
        gone = set(facts)
        ends = (mention for fact in facts for mention in (fact.head, fact.tail))
        record.entities = list(dict.fromkeys([*record.entities, *ends]))
        record.set_facts([fact for fact in record.facts or () if fact not in gone])
        record.note_each(kind, (fact.strings for fact in facts))


def leave_out_negatives(record: Record, labels: Sequence[str] = NEGATIVE_LABELS) -> Record:
    negatives = {
        r for r in {fact.relation for fact in record.facts or ()} if is_negative(r, labels)
    }
    leave_out(record, "negative", [f for f in record.facts or () if f.relation in negatives])
    return record


def apply_user_rules(records: Iterable[Record], options: ReadOptions) -> Iterator[Record]:
    """Apply the options that hold for every format, the native file included."""
    for record in records:
        leave_out_negatives(record, options.negative_labels)
        if options.annotated_for and record.annotated_for is None:
            record.fields["annotated_for"] = list(options.annotated_for)
            record.set_facts(record.facts)
        if options.blank_texts == "unannotated" and record.task is None and _is_blank(record):
            record.set_facts(None)
            record.note("untouched", record.text)
        yield record


def _is_blank(record: Record) -> bool:
    return record.facts == [] and not record.has_note("negative")


def may_be_untouched(record: Record) -> bool:
    """Whether a text has no relation, and its file cannot say if anyone has looked for one."""
    return bool(record.task and record.task.lists_untouched) and _is_blank(record)


def mark_untouched(records: list[Record], rule: BlankTexts) -> None:
    """Mark the texts that one annotator has not reached yet as not annotated.

    By default these are the runs of blank texts that are too long to be there by chance, given
    the share of blank texts in the rest of the annotator's work.
    """
    runs = [list(run) for is_blank, run in groupby(records, may_be_untouched) if is_blank]
    blank_count = sum(map(len, runs))
    for run in runs:
        share = (blank_count - len(run)) / max(1, len(records) - len(run))
        expected_runs = (len(records) - blank_count) * share ** len(run)
        is_too_long = len(run) >= MIN_UNTOUCHED_RUN and expected_runs < 1
        if rule == "unannotated" or (rule == "auto" and is_too_long):
            for record in run:
                record.facts = None
