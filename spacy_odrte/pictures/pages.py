"""Drawing triples as one self-contained HTML page, with no scripts."""

from collections.abc import Iterable
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

import jinja2
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..choices import Match
from ..data.records import Fact, Record
from ..errors import UserError
from ..files.writing import writing
from ..formats.docbin import record_of
from ..graph.building import each_of, graph_of
from ..scoring.matching import TripleKey, compare, triple_keys
from ..scoring.scorer import count
from . import layout
from .passages import passages_of
from .tables import tables_of

Style = Literal["triples", "tables", "compare"]
COLOUR_COUNT = 8
# Hovering over a triple highlights its entities. Each row needs a CSS rule, so there is a limit.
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
    shown = list(each_of(docs))
    style = style or ("triples" if gold is None else "compare")
    if style not in get_args(Style):
        raise UserError(f"There is no style {style!r}. Choose triples, tables or compare.")
    if match not in get_args(Match):
        raise UserError(f"There is no rule {match!r}. Choose from {', '.join(get_args(Match))}.")
    if style == "tables":
        return _tables_page([text[:] for text in shown], nlp)
    if style == "triples":
        return triples_page([record_of(text, str(i)) for i, text in enumerate(shown)])
    golds = [] if gold is None else list(each_of(gold))
    are_docs = all(isinstance(doc, Doc) for doc in shown + golds)
    if not are_docs or [doc.text for doc in golds] != [doc.text for doc in shown]:
        raise UserError("To compare, pass whole documents, and gold= with the same texts in order.")
    return comparison_page(list(map(Example, shown, golds)), match, typed)


def _tables_page(spans: list[Span], nlp: Language | None) -> Page:
    records = [record_of(span, str(i)) for i, span in enumerate(spans)]
    views = [([token.text for token in span], tables_of(span, nlp)) for span in spans]
    return _fill("tables", records, views=zip(records, views, strict=True))


def triples_page(records: list[Record]) -> Page:
    graph = graph_of(records)
    drawings = list(layout.draw(graph))
    hidden = len(graph) - sum(len(drawing.nodes) for drawing in drawings)
    return _fill("triples", records, drawings=drawings, hidden=hidden)


def comparison_page(examples: list[Example], match: Match, typed: bool) -> Page:
    """Mark each distinct triple of the annotated texts as right, wrong or missed."""
    judged = []
    for index, example in enumerate(examples):
        if example.reference._.has_triple_annotation:
            record = record_of(example.reference, str(index))
            gold = _facts_by_key(example.reference, example.reference, match, typed)
            found = _facts_by_key(example.predicted, example.reference, match, typed)
            rows = gold | found
            verdicts = [
                "missed" if k not in found else "right" if k in gold else "wrong" for k in rows
            ]
            shown = Record(record.place, record.text, [*rows.values()], [], record.fields)
            judged.append((shown, verdicts))
    if not judged:
        raise UserError("None of the gold documents is annotated. Set their ._.triples.")
    scores = count(compare(examples, match, typed))
    return _fill("compare", [record for record, _ in judged], judged=judged, scores=scores)


def _facts_by_key(doc: Doc, gold: Doc, match: Match, typed: bool) -> dict[TripleKey, Fact]:
    facts = Record.of(doc, "", {}).facts or ()
    return dict(zip(triple_keys(doc, gold, match, typed), facts, strict=True))


def _fill(template: str, records: list[Record], **values: Any) -> Page:
    labels = sorted({mention.label for record in records for mention in record.mentions} - {""})
    colours = {label: i % COLOUR_COUNT for i, label in enumerate(labels)}
    linked_rows = min(MAX_LINKED_ROWS, max((len(r.facts or ()) for r in records), default=0))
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
