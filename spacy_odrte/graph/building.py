"""Building a graph of triples, in which the mentions of one name are one node."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import networkx
from spacy.tokens import Doc, Span

from ..data.clusters import longest_mention
from ..data.records import Fact, Mention, Record
from ..formats.docbin import record_of

# An edge quotes its triple with this many characters on each side, up to a limit on the whole.
CONTEXT_LENGTH = 60
MAX_QUOTED_LENGTH = 400
# The characters that XML cannot hold.
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def each_of(docs: Any) -> Iterator[Any]:
    """Iterate over one document or span, or over several."""
    for each in [docs] if isinstance(docs, Doc | Span | str) else docs:
        if not isinstance(each, Doc | Span):
            raise TypeError(f"This takes documents, such as nlp(text), not {each!r:.60}.")
        yield each


def to_graph(
    docs: Doc | Span | Iterable[Doc | Span], ids: Iterable[Any] | None = None
) -> networkx.MultiDiGraph:
    """Return a graph of the documents' triples. `ids` name the documents in place of 0, 1, 2."""
    records: Iterable[Record] = (record_of(doc, str(i)) for i, doc in enumerate(each_of(docs)))
    if ids is not None:
        pairs = zip(records, [ids] if isinstance(ids, str) else ids, strict=True)
        records = (
            Record(str(name), record.text, _with_full_names(record)) for record, name in pairs
        )
    return graph_of(records)


def graph_of(records: Iterable[Record]) -> networkx.MultiDiGraph:
    """Build a graph with an edge for each distinct triple of each text, at its best score."""
    graph: networkx.MultiDiGraph = networkx.MultiDiGraph()
    types: defaultdict[str, Counter[str]] = defaultdict(Counter)
    edge_count = 0
    for record in records:
        facts = _with_full_names(record)
        for mention in dict.fromkeys(end for fact in facts for end in (fact.head, fact.tail)):
            types[name_of(mention.text)][name_of(mention.label)] += 1
        best: dict[tuple[str, ...], Fact] = {}
        for fact in facts:
            names = tuple(map(name_of, fact.strings))
            if names not in best or (fact.score or 0) > (best[names].score or 0):
                best[names] = fact
        for (head, relation, tail), fact in best.items():
            # GraphML wants an edge's key to be unique in the whole graph.
            graph.add_edge(head, tail, edge_count, relation=relation, **_provenance(fact, record))
            edge_count += 1
    for name, counts in types.items():
        graph.nodes[name].update(name=name, mentions=counts.total())
        if label := next((label for label, _ in counts.most_common() if label), None):
            graph.nodes[name]["type"] = label
    return graph


def _with_full_names(record: Record) -> list[Fact]:
    """Return the triples with each end named after its cluster, so that an entity is one node."""
    facts, names = record.facts or [], dict[tuple, str]()
    for index, cluster in enumerate(record.clusters or ()):
        name = record.text[slice(*longest_mention(cluster)[:2])]
        for start, end, _ in cluster:
            names[start, end, index] = name
            names.setdefault((start, end, None), name)

    def named(mention: Mention, index: int | None) -> Mention:
        return mention._replace(text=names.get((mention.start, mention.end, index), mention.text))

    return [
        fact._replace(
            head=named(fact.head, fact.head_cluster), tail=named(fact.tail, fact.tail_cluster)
        )
        for fact in (facts if names else ())
    ] or facts


def name_of(text: str) -> str:
    """Normalize a name, so that differences in whitespace or Unicode form do not count."""
    return _UNWRITABLE.sub("\ufffd", unicodedata.normalize("NFC", " ".join(text.split())))


def _provenance(fact: Fact, record: Record) -> dict[str, Any]:
    """Return an edge's score and origin. networkx reserves the plain name "source"."""
    head, _, tail, score = fact[:4]
    source = record.fields.get("id", record.place)
    source = source if isinstance(source, str) else json.dumps(source)
    values = {"score": score, "source_id": name_of(source)}
    offsets = [at for at in (head.start, head.end, tail.start, tail.end) if at is not None]
    if len(offsets) == 4:
        values |= zip(("head_start", "head_end", "tail_start", "tail_end"), offsets, strict=True)
        values["source_text"] = name_of(_quote(record.text, min(offsets), max(offsets)))
    return {key: value for key, value in values.items() if value is not None}


def _quote(text: str, start: int, end: int) -> str:
    start, end, half = max(0, start - CONTEXT_LENGTH), end + CONTEXT_LENGTH, MAX_QUOTED_LENGTH // 2
    is_long = end - start > MAX_QUOTED_LENGTH
    quoted = (
        f"{text[start : start + half]}…{text[end - half : end]}" if is_long else text[start:end]
    )
    return "…" * (start > 0) + quoted + "…" * (end < len(text))
