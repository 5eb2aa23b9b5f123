"""`render`: triples as one self-contained page, with no scripts."""

from collections.abc import Iterable
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, BinaryIO, Literal

import jinja2
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..errors import UserError
from ..formats.docbin import record_of
from ..formats.files import writing
from ..formats.graph import graph_of
from ..formats.records import Fact, Mention, Record
from ..scoring.matching import Match, compare, keys_of
from ..scoring.scorer import count
from . import layout
from .passages import passages_of
from .tables import tables_of

Style = Literal["triples", "tables", "compare"]
COLOUR_COUNT = 8
# Pointing at one of a passage's first so many triples marks its entities in the text.
MAX_LINKED_ROWS = 200
NOTEBOOK_HEIGHT = 600


class Page(str):
    """An HTML page. A notebook shows it as the value of a cell."""

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = f"width:100%;height:{NOTEBOOK_HEIGHT}px;border:0;resize:vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self)}"></iframe>'

    def write(self, stream: BinaryIO) -> None:
        stream.write(self.encode(errors="replace"))

    def save(self, path: str | Path) -> None:
        with writing(Path(path)) as stream:
            self.write(stream)


def render(
    docs: Doc | Span | Iterable[Doc | Span],
    style: Style | None = None,
    *,
    gold: Doc | Iterable[Doc] | None = None,
    nlp: Language | None = None,
    match: Match = "exact",
    typed: bool = False,
) -> Page:
    """Draw the texts with their triples, their vertex `"tables"`, or a comparison with `gold`."""
    shown = _as_list(docs)
    style = style or ("triples" if gold is None else "compare")
    if style not in ("triples", "tables", "compare"):
        raise UserError(f"There is no style {style!r}. Choose triples, tables or compare.")
    if style == "tables":
        sentences = [(_record(each[:], i), each[:]) for i, each in enumerate(shown)]
        views = [
            (record, [t.text for t in span], tables_of(span, nlp)) for record, span in sentences
        ]
        return _fill("tables", [record for record, _ in sentences], views=views)
    if style == "triples":
        return triples_page([_record(each, i) for i, each in enumerate(shown)])
    golds = [] if gold is None else _as_list(gold)
    if [each.text for each in golds] != [each.text for each in shown] or not all(
        isinstance(each, Doc) for each in shown + golds
    ):
        raise UserError("To compare, pass whole documents, and gold= with the same texts in order.")
    return comparison_page(list(map(Example, shown, golds)), match, typed)


def _as_list(docs: Any) -> list[Any]:
    listed = [docs] if isinstance(docs, Doc | Span | str) else list(docs)
    for each in listed:
        if not isinstance(each, Doc | Span):
            raise TypeError(f"render takes documents, such as nlp(text), not {each!r:.60}.")
    return listed


def _record(shown: Doc | Span, index: int) -> Record:
    if isinstance(shown, Doc):
        return record_of(shown, str(index))

    def moved(span: Span) -> Mention:
        start = span.start_char - shown.start_char
        return Mention(span.text, start, start + len(span.text), span.label_)

    facts = [Fact(moved(t.head), t.relation, moved(t.tail), t.score) for t in shown._.triples]
    return Record(str(index), shown.text, facts if shown.doc._.has_triple_annotation else None)


def triples_page(records: list[Record]) -> Page:
    graph = graph_of(records)
    drawings = list(layout.draw(graph))
    hidden = len(graph) - sum(len(drawing.nodes) for drawing in drawings)
    return _fill("triples", records, drawings=drawings, hidden=hidden)


def comparison_page(examples: list[Example], match: Match, typed: bool) -> Page:
    """Like the scorer, it leaves out texts that were never annotated, and repeated triples."""
    judged = []
    for index, example in enumerate(examples):
        if example.reference._.has_triple_annotation:
            record = record_of(example.reference, str(index))
            gold = dict(
                zip(keys_of(example.reference, match, typed), record.facts or (), strict=True)
            )
            facts = Record.of(example.predicted, "", {}).facts or ()
            found = dict(zip(keys_of(example.predicted, match, typed), facts, strict=True))
            rows = gold | found
            verdicts = [
                "missed" if k not in found else "right" if k in gold else "wrong" for k in rows
            ]
            judged.append(
                (Record(record.place, record.text, [*rows.values()], [], record.fields), verdicts)
            )
    if not judged:
        raise UserError("None of the gold documents is annotated. Set their ._.triples.")
    scores = count(compare(examples, match, typed))
    return _fill("compare", [record for record, _ in judged], judged=judged, scores=scores)


def _fill(template: str, records: list[Record], **values: Any) -> Page:
    labels = sorted({mention.label for each in records for mention in each.mentions} - {""})
    colours = {label: i % COLOUR_COUNT for i, label in enumerate(labels)}
    linked_rows = min(MAX_LINKED_ROWS, max((len(each.facts or ()) for each in records), default=0))
    values |= {"records": records, "colours": colours, "linked_rows": linked_rows}
    return Page(_environment().get_template(f"{template}.html").render(values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["passages_of"] = passages_of
    environment.filters |= {"shorten": layout.shorten, "width": layout.width_of}
    return environment
