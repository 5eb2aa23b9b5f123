"""Prodigy's `db-out` export of the relations interface. A relation runs from head to child."""

import re
from typing import Any, Literal

from ...data.records import Fact, Mention, Record, Task
from ..fields import Schema, each_valid, leaving_out, look_up
from ..native import NativeText
from ..offsets import Stretch, fit_offsets, mention_at

# Prodigy names a session that has no annotator by the time when it began.
_UNNAMED_SESSION = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


class ProdigySpan(Schema):
    start: int
    end: int
    text: str | None = None
    label: str | None = None
    token_end: int | None = None

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.start, self.end, self.text)


class ProdigyRelation(Schema):
    label: str | None = None
    head: int | None = None
    child: int | None = None
    head_span: ProdigySpan | None = None
    child_span: ProdigySpan | None = None


class ProdigyRecord(NativeText):
    answer: Literal["accept", "reject", "ignore"] = "accept"
    tokens: tuple[ProdigySpan, ...] = ()
    spans: tuple[Any, ...] = ()
    relations: list[Any] | None = None


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = ProdigyRecord.model_validate(value)
    text = parsed.text
    # Keys with an underscore are Prodigy's bookkeeping.
    fields = {key: item for key, item in parsed.other_keys(value).items() if key[:1] != "_"}
    annotator = str(value.get("_annotator_id") or value.get("_session_id") or "")
    annotator = "" if _UNNAMED_SESSION.search(annotator) else annotator
    record = Record(place, text, fields=fields, task=Task(text, annotator))
    if parsed.answer != "accept":
        record.note("not_accepted", text)
        record.note_each("in_not_accepted", parsed.relations or ())
        return record

    spans = each_valid(record, "bad_entity", ProdigySpan, parsed.spans, "spans")
    convert = fit_offsets(text, [span.stretch for span in spans.values() if span.text])
    for field, span in spans.items():
        with leaving_out(record, "bad_entity"):
            record.entities.append(mention_at(text, span.stretch, span.label, field, convert))
    labels = {(entity.start, entity.end): entity.label for entity in record.entities}
    # A relation without spans of its own names the last token of each end.
    by_token = dict(enumerate(parsed.tokens))
    by_token |= {span.token_end: span for span in spans.values() if span.token_end is not None}

    def mention(span: ProdigySpan | None, token: int | None, field: str) -> Mention:
        span = span or look_up(by_token, token, field)
        found = mention_at(text, span.stretch, span.label, field, convert)
        return found._replace(label=found.label or labels.get((found.start, found.end), ""))

    if parsed.relations is not None:
        record.facts = []
        links = each_valid(record, "bad_relation", ProdigyRelation, parsed.relations, "relations")
        for field, link in links.items():
            with leaving_out(record, "bad_relation"):
                head = mention(link.head_span, link.head, f"{field}.head")
                tail = mention(link.child_span, link.child, f"{field}.child")
                record.facts.append(Fact(head, (link.label or "").strip(), tail))
    return record
