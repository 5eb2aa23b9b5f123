"""Label Studio's full JSON export. Its JSON-MIN and CSV exports hold no relations."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from pydantic import AliasChoices, Field

from ...data.records import Fact, Mention, Record, Task
from ..fields import FieldError, Schema, field_errors, look_up
from ..offsets import Stretch, fit_offsets, fits, mention_at
from .annotators import vote

# A text that was imported by its address, which the export does not hold.
_ADDRESS = re.compile(r"(?:[a-z0-9]+://|/data/)\S+")


class Region(Schema):
    start: int
    end: int
    text: str | None = None


class Result(Schema):
    """A region, a relation between two regions, or something else that was filled in."""

    type: str = "labels"
    id: str | None = None
    to_name: str | None = None
    value: dict[str, Any] = Field(default_factory=dict)
    from_id: str | None = None
    to_id: str | None = None
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[str] | None = None

    @cached_property
    def stretch(self) -> Stretch | None:
        if self.type != "labels" or "start" not in self.value:
            return None
        region = Region.model_validate(self.value)
        return Stretch(region.start, region.end, region.text)


class Submission(Schema):
    result: list[Result] | None = None
    was_cancelled: bool = Field(False, validation_alias=AliasChoices("was_cancelled", "skipped"))
    ground_truth: bool | None = False

    @property
    def relations(self) -> list[Result]:
        return [result for result in self.result or () if result.type == "relation"]


class StudioTask(Schema):
    data: dict[str, Any]
    annotations: tuple[Submission, ...] = Field(
        (), validation_alias=AliasChoices("annotations", "completions")
    )
    # An export may give these by their ids alone.
    predictions: tuple[Submission | int, ...] = ()
    drafts: tuple[Submission | int, ...] = ()


def parse_all(objects: list[tuple[str, dict[str, Any]]]) -> Iterator[Record]:
    """An export does not name the field that was labelled. Its regions show which one it was."""
    fitting = Counter[str]()
    for place, value in objects:
        with field_errors(place):
            fitting.update(_fitting(StudioTask.model_validate(value)))
    for place, value in objects:
        with field_errors(place):
            yield parse(value, place, fitting)


def parse(value: dict[str, Any], place: str, usual: Counter[str] | None = None) -> Record:
    task = StudioTask.model_validate(value)
    if not (fitting := _fitting(task)):
        raise FieldError("data", "it holds no text. Export a project that labels text.")
    totals = usual or Counter()
    key = max(
        fitting, key=lambda k: (fitting[k], totals[k], k.lower() == "text", len(task.data[k]))
    )
    text = task.data[key]
    if _ADDRESS.fullmatch(text):
        raise FieldError(f"data.{key}", f"{text!r:.80} is an address. Put the text itself there.")
    data = {name: item for name, item in task.data.items() if name != key}
    fields = {"id": value.get("id"), "data": data, "meta": value.get("meta")}
    fields = {name: item for name, item in fields.items() if item not in (None, {})}
    record = Record(place, text, fields=fields, task=Task.in_file(text, place))
    truths, others = list[Record](), list[Record]()
    for i, submission in enumerate(task.annotations):
        if submission.was_cancelled:
            record.notes += [("not_accepted", text)]
            record.notes += [("in_not_accepted", each.labels) for each in submission.relations]
        else:
            version = _read(submission, record, f"annotations[{i}].result")
            (truths if submission.ground_truth else others).append(version)
    if truths or others:
        vote(truths or others, into=record)
        overruled = {fact for each in others for fact in each.facts or ()} - {*(record.facts or ())}
        record.notes += [("overruled", fact.strings) for fact in overruled if truths]
    else:
        pending = [each for each in task.predictions + task.drafts if isinstance(each, Submission)]
        record.notes += [("unsubmitted", each.labels) for own in pending for each in own.relations]
    return record


def _fitting(task: StudioTask) -> dict[str, int]:
    """For each field with a string, how many of the regions quote it."""
    regions = [r for each in task.annotations for r in each.result or () if r.stretch]
    if len({region.to_name for region in regions}) > 1:
        raise FieldError(
            "annotations", "several texts are labelled in one task. Give each its own."
        )
    quoted = [region.stretch for region in regions if region.stretch and region.stretch.quoted]
    counts = {}
    for key, text in task.data.items():
        if isinstance(text, str):
            convert = fit_offsets(text, quoted)
            counts[key] = sum(fits(text, Stretch(convert(a), convert(b), q)) for a, b, q in quoted)
    return counts


def _read(submission: Submission, task: Record, field: str) -> Record:
    results, text, notes = list(enumerate(submission.result or ())), task.text, task.notes
    convert = fit_offsets(text, [stretch for _, result in results if (stretch := result.stretch)])
    regions: dict[str | None, Mention | None] = {}
    entities, facts = [], []
    for i, result in results:
        if result.stretch and not (result.id and regions.get(result.id)):
            given = result.value.get("labels")
            labels = list(map(str, given)) if isinstance(given, list) else []
            entities.append(
                mention_at(text, result.stretch, "".join(labels[:1]), f"{field}[{i}]", convert)
            )
            regions[result.id] = entities[-1]
            notes += [("attribute", label) for label in labels[1:]]
        elif result.type != "relation":
            regions.setdefault(result.id, None)
            notes.append(("attribute", result.value))
    regions.pop(None, None)
    for i, result in results:
        if result.type == "relation":
            head = look_up(regions, result.from_id, f"{field}[{i}].from_id")
            tail = look_up(regions, result.to_id, f"{field}[{i}].to_id")
            if head is None or tail is None:
                notes.append(("not_text", result.labels))
                continue
            for label in result.labels or [""]:
                if result.direction != "left":
                    facts.append(Fact(head, label.strip(), tail))
                if result.direction != "right":
                    facts.append(Fact(tail, label.strip(), head))
    return Record(task.place, text, facts, entities)
