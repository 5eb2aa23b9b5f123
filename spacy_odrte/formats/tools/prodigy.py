"""Prodigy's `db-out` export of the relations interface. A relation runs from head to child."""

import re
from typing import Any, Literal

from ...data.records import Fact, Mention, Record, Task
from ..fields import Schema, look_up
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
    spans: tuple[ProdigySpan, ...] = ()
    relations: list[ProdigyRelation] | None = None


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = ProdigyRecord.model_validate(value)
    text = parsed.text
    # Keys with an underscore are Prodigy's bookkeeping.
    fields = {key: item for key, item in parsed.other_keys(value).items() if key[:1] != "_"}
    annotator = str(value.get("_annotator_id") or value.get("_session_id") or "")
    annotator = "" if _UNNAMED_SESSION.search(annotator) else annotator
    record = Record(place, text, fields=fields, task=Task(text, annotator))
    if parsed.answer != "accept":
        record.notes = [("not_accepted", text)]
        record.notes += [("in_not_accepted", each.label) for each in parsed.relations or ()]
        return record

    convert = fit_offsets(text, [span.stretch for span in parsed.spans if span.text])
    record.entities = [
        mention_at(text, span.stretch, span.label, f"spans[{i}]", convert)
        for i, span in enumerate(parsed.spans)
    ]
    labels = {(entity.start, entity.end): entity.label for entity in record.entities}
    # Without its spans, a relation names the last token of each.
    by_token = dict(enumerate(parsed.tokens))
    by_token |= {span.token_end: span for span in parsed.spans if span.token_end is not None}

    def mention(span: ProdigySpan | None, token: int | None, field: str) -> Mention:
        span = span or look_up(by_token, token, field)
        found = mention_at(text, span.stretch, span.label, field, convert)
        return found._replace(label=found.label or labels.get((found.start, found.end), ""))

    if parsed.relations is not None:
        record.facts = [
            Fact(
                mention(each.head_span, each.head, f"relations[{i}].head"),
                (each.label or "").strip(),
                mention(each.child_span, each.child, f"relations[{i}].child"),
            )
            for i, each in enumerate(parsed.relations)
        ]
    return record
