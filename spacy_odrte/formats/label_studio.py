"""Label Studio's full JSON export. Its JSON-MIN and CSV exports hold no relations."""

from typing import Any, Literal

from pydantic import AliasChoices, Field

from .annotators import vote
from .offsets import Stretch, fit_offsets, fits, mention_at
from .records import Fact, FieldError, Mention, Record, Schema, Task, look_up


class Result(Schema):
    """A region, a relation between two regions, or something else that was filled in."""

    type: str = "labels"
    id: str | None = None
    value: dict[str, Any] = Field(default_factory=dict)
    from_id: str | None = None
    to_id: str | None = None
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[str] | None = None

    @property
    def stretch(self) -> Stretch | None:
        start, end, text = map(self.value.get, ("start", "end", "text"))
        if self.type == "labels" and isinstance(start, int) and isinstance(end, int):
            return Stretch(start, end, text if isinstance(text, str) else None)
        return None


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


def parse(value: dict[str, Any], place: str) -> Record:
    task = StudioTask.model_validate(value)
    key = _text_key(task)
    text = task.data[key]
    data = {name: item for name, item in task.data.items() if name != key}
    fields = {"id": value.get("id"), "data": data, "meta": value.get("meta")}
    fields = {name: item for name, item in fields.items() if item not in (None, {})}
    record = Record(place, text, fields=fields, task=Task(place, ""))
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


def _text_key(task: StudioTask) -> str:
    """The export does not name it: it is where the regions fit, or else "text", or the longest."""
    strings = {key: item for key, item in task.data.items() if isinstance(item, str)}
    if not strings:
        raise FieldError("data", "it holds no text. Export a project that labels text.")
    results = (result for each in task.annotations for result in each.result or ())
    stretches = [stretch for result in results if (stretch := result.stretch)]

    def rank(key: str) -> tuple[int, bool, int]:
        text = strings[key]
        convert = fit_offsets(text, stretches)
        fitting = sum(fits(text, Stretch(convert(a), convert(b), q)) for a, b, q in stretches if q)
        return fitting, key.lower() == "text", len(text)

    return max(strings, key=rank)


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
