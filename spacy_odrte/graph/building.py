"""Triples as a graph in which mentions of the same name are one node, and GraphML."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import networkx
from spacy.tokens import Doc, Span

from ..data.clusters import fullest
from ..data.records import Fact, Mention, Record
from ..formats.docbin import record_of

# The characters on each side of a triple that its edge quotes, and the most from its middle.
CONTEXT_LENGTH = 60
MAX_QUOTED_LENGTH = 400
# What XML cannot hold.
_UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def each_of(docs: Any) -> Iterator[Any]:
    """One document or span, or several."""
    for each in [docs] if isinstance(docs, Doc | Span | str) else docs:
        if not isinstance(each, Doc | Span):
            raise TypeError(f"This takes documents, such as nlp(text), not {each!r:.60}.")
        yield each


def to_graph(
    docs: Doc | Span | Iterable[Doc | Span], ids: Iterable[Any] | None = None
) -> networkx.MultiDiGraph:
    """The documents' triples. `ids` name the documents, which are otherwise numbered from 0."""
    records: Iterable[Record] = (record_of(doc, str(i)) for i, doc in enumerate(each_of(docs)))
    if ids is not None:
        pairs = zip(records, [ids] if isinstance(ids, str) else ids, strict=True)
        records = (
            Record(str(name), record.text, _with_full_names(record)) for record, name in pairs
        )
    return graph_of(records)


def graph_of(records: Iterable[Record]) -> networkx.MultiDiGraph:
    """One edge for each distinct triple of each text, from its mention with the best score."""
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
    """All the mentions of an entity are one node, so each takes its cluster's name."""
    facts, names = record.facts or [], dict[tuple, str]()
    for index, cluster in enumerate(record.clusters or ()):
        name = record.text[slice(*fullest(cluster)[:2])]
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
    """Spellings that differ only in whitespace or Unicode form are one name."""
    return _UNWRITABLE.sub("\ufffd", unicodedata.normalize("NFC", " ".join(text.split())))


def _provenance(fact: Fact, record: Record) -> dict[str, Any]:
    """An attribute named plainly "source" would clash with networkx's own exports."""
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


def write_graphml(records: Iterable[Record], stream: BinaryIO) -> None:
    graph = graph_of(records)
    # Graph tools show the attribute "label".
    for name, attributes in graph.nodes(data=True):
        attributes["label"] = name
    for _, _, attributes in graph.edges(data=True):
        attributes["label"] = attributes["relation"]
    networkx.write_graphml_xml(graph, stream)
