"""Label Studio's full JSON export. Its JSON-MIN and CSV exports hold no relations."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from html.parser import HTMLParser
from typing import Any, Literal, NamedTuple

from pydantic import AliasChoices, AliasPath, Field

from ...data.records import Fact, Mention, Record, Task
from ..fields import FieldError, Schema, each_valid, field_errors, file_of, leaving_out, look_up
from ..offsets import Stretch, fit_offsets, mention_at
from ..options import Merge
from .annotators import vote

# A text that was imported by its address, which the export does not hold.
_ADDRESS = re.compile(r"(?:[a-z0-9]+://|/data/)\S+")
_HTML_LABELS = "hypertextlabels"
_BLOCK_TAG = re.compile("p|div|li|t[dhr]|h[1-6]|blockquote|pre|title")


class Region(Schema):
    """A labelled part of the text. In HTML, its offsets count the characters that are shown."""

    start: int = Field(validation_alias=AliasChoices(AliasPath("globalOffsets", "start"), "start"))
    end: int = Field(validation_alias=AliasChoices(AliasPath("globalOffsets", "end"), "end"))
    text: str | None = None
    labels: list[str] | None = Field(None, validation_alias=AliasChoices("labels", _HTML_LABELS))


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


class Submission(Schema):
    id: Any = None
    created_at: Any = None
    result: list[Any] | None = None
    was_cancelled: bool = Field(False, validation_alias=AliasChoices("was_cancelled", "skipped"))
    ground_truth: bool | None = False

    @property
    def relation_labels(self) -> list[Any]:
        results = (each for each in self.result or () if isinstance(each, dict))
        return [each.get("labels") for each in results if each.get("type") == "relation"]


class StudioTask(Schema):
    data: dict[str, Any]
    annotations: tuple[Submission, ...] = Field(
        (), validation_alias=AliasChoices("annotations", "completions")
    )
    # An export may give these by their ids alone.
    predictions: tuple[Submission | int, ...] = ()
    drafts: tuple[Submission | int, ...] = ()


class _Annotation(NamedTuple):
    """One submission's results, and the regions among them, by their fields in the file."""

    results: dict[str, Result]
    regions: dict[str, Region]
    is_ground_truth: bool


def parse(value: dict[str, Any], place: str) -> Record:
    return parse_all([(place, value)])[0]


def parse_all(objects: Iterable[tuple[str, dict[str, Any]]], rule: Merge = "vote") -> list[Record]:
    """Read tasks together, since only their regions show which field of `data` was labelled."""
    tasks = [_TaskReader(value, place) for place, value in objects]
    totals = Counter[str]()
    for task in tasks:
        totals.update(task.field_scores)
    is_html = any(task.is_html for task in tasks)
    return [task.read(totals, rule, is_html=is_html) for task in tasks]


class _TaskReader:
    def __init__(self, value: dict[str, Any], place: str) -> None:
        self.record = Record(place, "", fields={key: value.get(key) for key in ("id", "meta")})
        with field_errors(place):
            self.task = StudioTask.model_validate(value)
            self.annotations = [
                self._validate(each, f"annotations[{i}].result")
                for i, each in enumerate(self.task.annotations)
                if not each.was_cancelled
            ]
            labelled = [own.results[field] for own in self.annotations for field in own.regions]
            if len({result.to_name for result in labelled}) > 1:
                raise FieldError(
                    "annotations", "several texts are labelled in one task. Give each its own."
                )
        self.is_html = any(result.type == _HTML_LABELS for result in labelled)
        quoting = [each for own in self.annotations for each in own.regions.values() if each.text]
        # A field scores a point for holding a region's text, and another if that is in place.
        self.field_scores = {
            key: sum((text[r.start : r.end] == r.text) + (str(r.text) in text) for r in quoting)
            for key, text in self.task.data.items()
            if isinstance(text, str)
        }

    def _validate(self, submission: Submission, field: str) -> _Annotation:
        results = each_valid(self.record, "bad_relation", Result, submission.result or (), field)
        regions = {}
        for own, result in list(results.items()):
            if result.type in ("labels", _HTML_LABELS) and "start" in result.value:
                with leaving_out(self.record, "bad_entity", f"{own}.value"):
                    regions[own] = Region.model_validate(result.value)
                if own not in regions:
                    del results[own]
        return _Annotation(results, regions, bool(submission.ground_truth))

    def read(self, totals: Counter[str], rule: Merge, *, is_html: bool) -> Record:
        record, task = self.record, self.task
        with field_errors(record.place):
            key = self._text_field(totals)
        page = _Page(task.data[key]) if is_html else None
        record.text = page.text if page else task.data[key]
        others = {name: item for name, item in task.data.items() if name != key}
        fields = {"id": record.fields["id"], "data": others, "meta": record.fields["meta"]}
        record.fields = {name: item for name, item in fields.items() if item not in (None, {})}
        saved_ids = [
            repr((each.id, each.created_at)) for each in task.annotations if each.created_at
        ]
        record.task = Task(record.text, file_of(record.place), saved_ids=saved_ids)

        for cancelled in (each for each in task.annotations if each.was_cancelled):
            record.note("not_accepted", record.text)
            record.note_each("in_not_accepted", cancelled.relation_labels)
        if not self.annotations:
            for pending in task.predictions + task.drafts:
                record.note_each("unsubmitted", getattr(pending, "relation_labels", ()))
            return record
        versions = [(each.is_ground_truth, self._version(each, page)) for each in self.annotations]
        truths = [version for is_truth, version in versions if is_truth]
        vote(truths or [version for _, version in versions], rule, into=record)
        if truths:
            marked = {fact for _, version in versions for fact in version.facts or ()}
            record.note_each("overruled", (f.strings for f in marked - {*(record.facts or ())}))
        return record

    def _text_field(self, totals: Counter[str]) -> str:
        scores, data = self.field_scores, self.task.data
        if not scores:
            raise FieldError("data", "it holds no text. Export a project that labels text.")
        key = max(scores, key=lambda k: (scores[k], totals[k], k.lower() == "text", len(data[k])))
        if _ADDRESS.fullmatch(data[key]):
            raise FieldError(
                f"data.{key}", f"{data[key]!r:.80} is an address. Put the text itself there."
            )
        return key

    def _version(self, annotation: _Annotation, page: "_Page | None") -> Record:
        """Read one submission into a record of its own."""
        record, facts, entities = self.record, list[Fact](), list[Mention]()
        stretches = {f: Stretch(r.start, r.end, r.text) for f, r in annotation.regions.items()}
        if page:
            stretches = {field: page.locate(stretch) for field, stretch in stretches.items()}
        convert = fit_offsets(record.text, [*stretches.values()])
        by_id: dict[str | None, Mention | None] = {}
        for field, result in annotation.results.items():
            if field in stretches and not (result.id and by_id.get(result.id)):
                label, *further = annotation.regions[field].labels or [""]
                with leaving_out(record, "bad_entity"):
                    entities.append(self._mention(stretches[field], label, field, convert))
                    by_id[result.id] = entities[-1]
                    record.note_each("attribute", further)
            elif result.type != "relation":
                by_id.setdefault(result.id, None)
                record.note("attribute", result.value)
        by_id.pop(None, None)
        for field, result in annotation.results.items():
            if result.type == "relation":
                with leaving_out(record, "bad_relation"):
                    facts += self._facts(result, by_id, field)
        return Record(record.place, record.text, facts, entities)

    def _mention(
        self, stretch: Stretch, label: str, field: str, convert: Callable[[int], int]
    ) -> Mention:
        text = self.record.text
        # A selection that is dragged past the last character counts one more.
        if convert(stretch.end) > len(text) and text[convert(stretch.start) :] == stretch.quoted:
            self.record.note("past_end", stretch.quoted)
            return mention_at(text, Stretch(convert(stretch.start), len(text)), label, field)
        return mention_at(text, stretch, label, field, convert)

    def _facts(self, link: Result, by_id: dict[Any, Mention | None], field: str) -> list[Fact]:
        head = look_up(by_id, link.from_id, f"{field}.from_id")
        tail = look_up(by_id, link.to_id, f"{field}.to_id")
        if head is None or tail is None:
            self.record.note("not_text", link.labels)
            return []
        pairs = {
            "right": [(head, tail)],
            "left": [(tail, head)],
            "bi": [(head, tail), (tail, head)],
        }
        labels = [label.strip() for label in link.labels or [""]]
        return [Fact(one, label, other) for label in labels for one, other in pairs[link.direction]]


class _Page(HTMLParser):
    """The text that a piece of HTML shows, with a line break between its blocks."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.characters: list[str] = []
        # Where each character that Label Studio counts is in the text.
        self.positions: list[int] = []
        self.feed(html)
        self.close()
        self.text = "".join(self.characters).rstrip()

    def handle_data(self, data: str) -> None:
        self.positions += range(len(self.characters), len(self.characters) + len(data))
        self.characters += data

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag == "br":
            self.handle_data("\n")

    def handle_endtag(self, tag: str) -> None:
        if _BLOCK_TAG.fullmatch(tag):
            self.characters.append("\n")

    def locate(self, region: Stretch) -> Stretch:
        """Find a region in the text. Browsers differ a little, so its quotation counts most."""
        if not 0 <= region.start < min(region.end, len(self.positions)):
            return region
        start, last = self.positions[region.start], self.positions[: region.end][-1]
        if (quoted := region.quoted) and not self.text.startswith(quoted, start):
            found = [match.start() for match in re.finditer(re.escape(quoted), self.text)]
            start = min(found, key=lambda at: abs(at - start), default=start)
            last = start + len(quoted) - 1 if found else last
        return Stretch(start, last + 1, quoted)
